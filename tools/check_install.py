"""Install msdetect as a stranger would, from a wheel and from a git URL, and run `demo` and `serve`.

    python tools/check_install.py DIR

Each install gets a fresh environment outside the checkout, in a folder whose name has a space and Chinese characters.
Both take the last commit. On Linux libGL is made unloadable, as on a server. It needs only Python and git.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command: object, cwd: Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != status or "Traceback" in done.stderr:
        sys.exit(f"{' '.join(map(str, command))} gave status {done.returncode}:\n{done.stderr[-3000:]}")
    return done


def hide_libgl(folder: Path) -> None:
    """The loader takes these empty files for the library, and fails."""
    folder.mkdir(exist_ok=True)
    for name in ("libGL.so", "libGL.so.1"):
        (folder / name).touch()
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(folder), os.getenv("LD_LIBRARY_PATH")]))


def check(kind: str, home: Path, minutes: float) -> None:
    venv.create(home / "env", with_pip=True)
    scripts, source = home / "env" / ("Scripts" if os.name == "nt" else "bin"), f"git+{ROOT.as_uri()}"
    os.environ["MSDETECT_CACHE"] = str(home / "cache")
    if kind == "wheel":
        run(scripts / "python", "-m", "pip", "wheel", "--no-deps", "-w", home, source, cwd=home)
        source = str(next(home.glob("msdetect-*.whl")))
    run(scripts / "python", "-m", "pip", "install", source, cwd=home)
    msdetect = scripts / "msdetect"
    demo = json.loads(run(msdetect, "demo", "烟田 1", "--minutes", minutes, "--json", cwd=home).stdout)
    if abs(demo["count"] / demo["truth"] - 1) > 0.03:
        sys.exit(f"The demo counted {demo['count']} of {demo['truth']}.")
    project = home / demo["directory"]
    run(msdetect, "label", "plot.tif", "--model", "starter", "--no-open", cwd=project)
    run(msdetect, "report", "counts/plot", cwd=project)
    if "pip install" not in run(msdetect, "count", "plot.tif", "--scheduler", "x", cwd=project, status=2).stderr:
        sys.exit("A missing extra does not name its install command.")
    files = served_files(msdetect, project)
    print(f"{kind}: the demo counted {demo['count']} of {demo['truth']} (simulated); serve gave {files} files")


def served_files(msdetect: Path, project: Path) -> int:
    """Fetch the page, and everything that it or its scripts refer to."""
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with subprocess.Popen([msdetect, "serve", "--port", "0", "--json"], cwd=project, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            names = ["", "api/project", "api/tiles/0/0/0?scene=plot.tif"]
            for name in names:
                text = fetch(url + name, timeout=120).read().decode(errors="replace")
                found = re.findall(r'(?:src|href)="/?((?:static|leaflet)/[^"]+)"', text)
                found += [f"static/{module}" for module in re.findall(r'from "\./([\w.-]+)"', text)]
                names += set(found) - set(names)
        finally:
            server.terminate()
    return len(names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=["wheel", "git"], default=["wheel", "git"])
    parser.add_argument("--minutes", type=float, default=0.6, help="of the demo's training")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    hide_libgl(options.folder.resolve() / "no-gl")
    for kind in options.kinds:
        home, started = options.folder.resolve() / f"安装 {kind}", time.monotonic()
        home.mkdir()
        check(kind, home, options.minutes)
        shutil.rmtree(home)
        print(f"{kind}: passed in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
