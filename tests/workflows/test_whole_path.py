import os
import subprocess
import sys
from pathlib import Path

import pytest

# Python's audit hook sees every socket, name look-up and child process, whichever library asks.
WATCHED = """
import sys
calls = []
def watch(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname", "os.fork"):
        calls.append((event, details))
        raise OSError("no network")
    if event == "subprocess.Popen" and "install" in str(details[1]):
        calls.append((event, details))
        raise OSError("no installs")
sys.addaudithook(watch)
import msdetect
{}
assert not calls, calls
"""


def run_watched(code, folder):
    """In a process that looks like a user's: some libraries keep quiet under CI or pytest anyway."""
    plain = {k: v for k, v in os.environ.items() if k not in ("CI", "PYTEST_CURRENT_TEST") and "OPTOUT" not in k}
    plain = {k: v for k, v in plain.items() if not k.startswith(("YOLO", "NNCF", "ORT_"))}
    command = [sys.executable, "-c", WATCHED.format(code)]
    done = subprocess.run(command, cwd=folder, env=plain, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_training_stays_offline_and_leaves_the_process_as_it_was(plots, tmp_path):
    run_watched(
        f"""
import os, cv2, numpy, torch, PIL.Image
state = lambda: (torch.save, PIL.Image.open, cv2.getNumThreads(), torch.get_num_threads(), numpy.get_printoptions(),
                 os.environ.get("OMP_NUM_THREADS"))
before = state()
from msdetect.training import int8
int8._FEWEST_PLANTS = 0
msdetect.convert(msdetect.train({str(plots)!r}, epochs=1)["model"], output="out.pt")
assert state() == before and "nncf" in sys.modules
""",
        tmp_path,
    )


def test_counting_stays_offline_and_needs_neither_torch_nor_scipy(plots, model, tmp_path):
    code = f"msdetect.count({str(plots / 'plot0.tif')!r}, model={model!r})\n"
    run_watched(code + "assert not {'torch', 'scipy', 'matplotlib'} & set(sys.modules)", tmp_path)


def test_the_demo_leaves_a_folder_in_which_the_papers_commands_work(cli, tmp_path):
    demo = cli("demo", "--minutes", 0.4)
    folder = tmp_path / demo["directory"]
    assert demo["simulated"]
    assert demo["count"] == pytest.approx(demo["truth"], rel=0.03)
    assert cli("stack", "--bands", "RGN", cwd=folder)["bands"] == ["R", "G", "NIR"]
    trained = cli("train", "--channels", 7, "--epochs", 3, cwd=folder)
    counted = cli("count", "plot.tif", "--overlap", 60, cwd=folder)
    assert (len(trained["bands"]), counted["model"]) == (7, Path(trained["model"]).name)
    assert counted["count"] == pytest.approx(demo["truth"], rel=0.03)
    assert [scene["path"] for scene in cli("count", ".", cwd=folder)["scenes"]] == [".", "plot.tif"]
