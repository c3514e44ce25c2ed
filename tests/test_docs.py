"""Every `msdetect` command in the manual runs, in its page's order, on a small simulated project.

To keep that quick, training stops after a few steps and `compare` after its checks. `tools/check_install.py` runs the
install commands, and CI the test command.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx2
import numpy as np
import pytest
import rasterio
from typer.testing import CliRunner

import msdetect
from msdetect.cli import application
from msdetect.core.bands import COLOUR
from msdetect.core.model import Card, write_model
from msdetect.field.layout import plot_grid
from msdetect.formats.tables import write_table
from msdetect.formats.vectors import write_features
from msdetect.networks.export import to_model
from msdetect.networks.weights import build
from msdetect.training.recipe import Recipe
from tests.imagery.test_captures import write_mavic
from tests.rasters import dotted, write_points, write_raster
from tools.benchmark_stack import row_crop
from tools.trial_images import draw_trial

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ADDED = {"compare": "--dry-run", "simulate": "--size 15", "label": "--no-open --patches 2"}
# What a page's commands read: copies of the parts that `parts` makes, by the names that the page gives them.
READS = {
    "README.md": {".": "flight"},
    "first-field.md": {".": "flight"},
    "cameras.md": {".": "flight", "rgb.tif": "flight/result.tif", "ms.tif": "ms.tif", "DCIM/100MEDIA": "captures"},
    "labelling.md": {"field.tif": "flight/plot.tif", "field.geojson": "flight/truth/plot.geojson", "photos": "plots"},
    "training.md": {".": "plots", "may": "flight", "june": "flight", "plots": "plots", "labelled": "plots"}
    | {"plots.csv": "plots.csv", "best.pt": "best.pt", "models/RGB-yolov8n-slim-1.msd": "model.msd"},
    "counting.md": {f"{name}.tif": "flight/plot.tif" for name in ("plot", "trial", "farm")}
    | {"flight": "flight", "photos": "plots", "field.gpkg": "plots.gpkg", "plots.gpkg": "plots.gpkg"}
    | {"models/RGN-yolov8n-slim-1.msd": "model.msd"},
    "reports.md": {"flight": "flight", "trial.gpkg": "plots.gpkg", "sown.xlsx": "sown.xlsx"}
    | {"photos": "plots", "photos.csv": "photos.csv"}
    | {f"counts/{name}": "counts/plot" for name in ("north", "may", "june")},
    "papers.md": dict.fromkeys(("val", "trees", "plot-images", "plots", "trial/train"), "plots")
    | {"trial/test": "more", "flights/may": "flight", "flights/june": "flight", "trial.tif": "flight/plot.tif"}
    | {"plots.gpkg": "plots.gpkg", "plots.csv": "plots.csv", "counts.csv": "counts.csv", "yolov8n.pt": "best.pt"}
    | {"models/RGB-yolov8n-slim-1.msd": "model.msd"},
    "benchmarks.md": {"trees/train": "plots", "trees/val": "more", "stage4": "flight"},
    "plots.md": {"trial.tif": "trial.tif", "june.tif": "trial.tif", "map.csv": "map.csv"},
    "simulation.md": {},
    "scouting.md": {},
    "web.md": {"plot.tif": "flight/plot.tif"},
}


def commands_in(page):
    """Those in code blocks, and in a table's column of commands."""
    text = page.read_text("utf-8")
    lines = re.findall(r"^(?: {4})?((?:msdetect|curl|dask) [a-z-]+(?: .*)?)$|\| `(msdetect .*?)` \|", text, re.M)
    blocks = "".join(re.findall(r"```.*?```|^ {4}[^\n]*|^\|[^\n]*", text, re.M | re.S))
    return [line for line in map("".join, lines) if line in blocks]


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    msdetect.simulate(folder / "flight", size=18)
    msdetect.stack(folder / "flight", bands="NG,NR,RE,NIR", output=folder / "ms.tif")
    for seed in range(12):
        data, points = dotted(seed, 200, 150)
        path = folder / ("plots" if seed < 10 else "more") / f"plot{seed}.tif"
        place = {"corner": (500_000 + 20 * seed, 2_770_000), "names": (*COLOUR, "NIR"), "photometric": "minisblack"}
        write_points(write_raster(path, data[[0, 1, 2, 1]], **place), points)
    draw_trial(folder / "trial.tif", 1, "closed rows", 3, 5, angle=10, pixel=0.05)
    (folder / "map.csv").write_text("row,column,entry\n1,1,a\n")
    ground = row_crop(800, 0)
    for number in (1, 2):
        write_mavic(folder / "captures", ground, number)
    rows = "".join(f"plot{n},{'ab'[n % 2]},{2 + n % 2},{n % 3}\n" for n in range(10))
    (folder / "plots.csv").write_text(f"plot,variety,seeds_per_hole,density\n{rows}")
    (folder / "photos.csv").write_text("image,seeds\n" + "".join(f"plot{n},40\n" for n in range(10)))
    (folder / "counts.csv").write_text("plot,count\nplot0,25\n1,40\n")
    with rasterio.open(folder / "flight/plot.tif") as plot:
        corners = np.array(plot.bounds)[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    grid = plot_grid(corners, plot.crs.to_string(), 2, 1)
    attributes = grid.attributes | {"entry": ["a", "b"]}
    write_features(folder / "plots.gpkg", grid.shapes, attributes, grid.crs)
    write_table(folder / "sown.xlsx", {"plot": ["1", "2"], "seeds": [90, 90]})
    msdetect.train(folder / "flight", bands="RGB", epochs=40, batch=8, output=folder / "model.msd")
    msdetect.count(folder / "flight/plot.tif", model=folder / "model.msd", output=folder / "counts")
    card = Card(arch="yolov8n", bands=COLOUR, levels=3)
    write_model(to_model("best", card, build(card)), folder / "best.msd")
    msdetect.convert(folder / "best.msd", output=folder / "best.pt")
    return folder


class Terminal(ExitStack):
    """Runs a page's commands. Servers go on in the background, on free loopback ports in place of the usual ones."""

    def __init__(self):
        super().__init__()
        self.addresses = {}

    def type(self, line):
        for usual, actual in self.addresses.items():
            line = line.replace(usual, actual)
        program, *words = shlex.split(line, comments=True)
        getattr(self, program)(*words)

    def start(self, *words, **options):
        process = self.enter_context(subprocess.Popen([sys.executable, "-m", *words], text=True, **options))
        self.callback(process.terminate)
        return process

    def msdetect(self, command, *words):
        if command == "serve":
            server = self.start("msdetect", "serve", *words, "--port", "0", "--json", stdout=subprocess.PIPE)
            self.addresses["http://127.0.0.1:8000/"] = url = json.loads(server.stdout.readline())["url"]
            assert "msdetect" in httpx2.get(url, trust_env=False, timeout=60).text
            return
        added = "--plots 5" if "soybean" in words else "--force" if command == "plots" else ADDED.get(command, "")
        result = CliRunner().invoke(application(), [command, *words, *added.split()], catch_exceptions=False)
        assert result.exit_code == 0, (command, words, result.output)

    def curl(self, *words):
        if not shutil.which("curl"):
            pytest.skip("needs curl")
        answer = subprocess.run(["curl", "--noproxy", "*", *words], capture_output=True, check=True).stdout
        assert json.loads(answer)["count"] > 0

    def dask(self, role, *words):
        if role == "worker":
            self.start("dask", role, *words, "--no-dashboard")
            return
        words = [word.replace(":8787", ":0") for word in words]
        scheduler = self.start("dask", role, *words, "--port", "0", stderr=subprocess.PIPE)
        self.addresses["tcp://127.0.0.1:8786"] = next(x for x in scheduler.stderr if "Scheduler at" in x).split()[-1]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.name)
def test_a_pages_commands_run(page, parts, tmp_path, monkeypatch):
    (project := tmp_path / "NAME").mkdir()
    monkeypatch.chdir(project)
    monkeypatch.setattr(Recipe, "steps_for", lambda *_: 2)
    for name, part in READS[page.name].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if (parts / part).is_dir():
            shutil.copytree(parts / part, name, dirs_exist_ok=True)
        else:
            shutil.copy(parts / part, name)
    with Terminal() as terminal:
        for line in commands_in(page):
            terminal.type(line)
    if page.name == "labelling.md":
        exec(python_in(page), {})
        assert Path("coco-labels/annotations.json").is_file()


def python_in(page):
    return "".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(python_in(ROOT / "docs/api.md"), names := {"image": dotted(7, 600, 450)[0].transpose(1, 2, 0)})
    assert len(names["on_the_map"]) == names["result"]["count"] > 0


def test_the_tools_that_the_manual_names_start_and_take_its_options():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    options = {}
    for tool, words in re.findall(r"python (tools/\w+\.py)([^`\n]*)", text):
        options.setdefault(tool, set()).update(re.findall(r"--[\w-]+", words))
    assert options
    for tool, named in options.items():
        usage = subprocess.run([sys.executable, ROOT / tool, "--help"], capture_output=True, text=True, check=True)
        assert named <= set(re.findall(r"--[\w-]+", usage.stdout)), tool


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
