"""Run every command on damaged and unsuitable input, kill it at random moments, and fill its disk.

    python tools/stress.py damage kills full --scratch DIR

Each run is a fork of this process, under a memory cap, so this needs Linux. It exits with 1 if anything went wrong.
"""

import argparse
import importlib
import json
import os
import resource
import shlex
import shutil
import signal
import sys
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import rasterio
from damage import KINDS, damaged
from PIL import Image
from processes import msdetect

from msdetect.cli import main as command_line
from msdetect.core.files import atomic
from msdetect.formats.vectors import read_features

MEMORY_CAP = 3 << 30
HANG_SECONDS = 90
CORNERS = "10,10 500,10 500,900 10,900"
TRAIN = "--epochs 1 --batch 64"

# A file to damage, and a command that reads it. `count` must then fail, warn, or count what it did before.
READERS = [
    ("flight/plot.tif", "count flight/plot.tif"),
    ("flight/result.tif", "count flight"),
    ("flight/result_NIR.tif", "stack flight -o new.tif"),
    ("flight/plot.tif", "label flight/plot.tif"),
    ("flight/plot.tif", "slice flight/plot.tif -o cut"),
    ("flight/plot.tif", "info flight/plot.tif"),
    ("photo.jpg", "count photo.jpg"),
    ("other.png", "count other.png"),
    ("models/m.msd", "count flight/plot.tif"),
    ("models/m.msd", "convert models/m.msd -o m.onnx"),
    ("m.pt", "convert m.pt -o new.msd"),
    ("flight/labels/field.geojson", f"train flight {TRAIN}"),
    ("flight/labels/field.geojson", "compare flight --dry-run"),
    ("photo.txt", "evaluate photo.jpg"),
    ("counts.csv", "evaluate photo.jpg --truth counts.csv"),
    ("plots.gpkg", "count flight/plot.tif --plots plots.gpkg"),
    ("plots.geojson", "report counts/plot --plots plots.geojson"),
    ("sown.csv", "report counts/plot --plots plots.gpkg --sowing sown.csv"),
    ("counts/plot/result.json", "report counts/plot"),
    ("counts/plot/arrays.npz", "report counts/plot"),
    ("counts/plot/plants.csv", "report counts/plot/plants.csv"),
    ("corners.geojson", "plots --corners corners.geojson --rows 2 --columns 2 -o new.gpkg"),
]
# Sound files in the wrong place, and options out of range. Each must be refused.
UNSUITABLE = [
    *(f"count {path}" for path in ("sown.csv", "models/m.msd", "absent.tif", "models", "flight/result_NIR.tif")),
    *(f"count photo.jpg {option}" for option in ("--model photo.jpg", "--model m.pt", "--tile 7", "--overlap 9999")),
    *(f"count photo.jpg {option}" for option in ("--plots sown.csv", "--source-bands R,G", "-o other.png")),
    *(f"train {path}" for path in ("models", "other.png", "sown.csv", "flight --weights sown.csv", "flight --bands X")),
    *(f"report {path}" for path in ("photo.jpg", "models", "sown.csv", "counts/plot --row-spacing 900")),
    *(f"stack {path}" for path in ("sown.csv", "models", "flight --resolution 0.0000001", "photo.jpg --bands NIR")),
    *("evaluate other.png", "evaluate photo.jpg --radius 6m", "compare models", "compare flight --tables x"),
    *("label sown.csv", "label photo.jpg --patches 0", "slice photo.jpg --tile 1", "info absent", "info m.pt"),
    *("convert photo.jpg -o a.msd", "convert m.pt -o a.txt", "simulate photo.jpg", "simulate new --size 9999"),
    *("demo photo.jpg", "demo new --minutes 0", "serve --assistant-url nowhere"),
    "plots --corners 1,2 --rows 1 --columns 1",
]  # fmt: skip
# Each rewrites something that `prepare` left.
WRITERS = [
    "count flight/plot.tif --plots plots.gpkg",
    "report counts/plot --plots plots.gpkg",
    "stack flight --bands RGN -o RGN.tif --resolution 0.025",
    "slice flight/plot.tif -o slices --tile 100 --force",
    "evaluate photo.jpg --conf 0.5",
    "label flight/plot.tif --patches 2",
    f"plots --corners '{CORNERS}' --rows 90 --columns 90 -o grid.shp --force",
    f"train flight {TRAIN} --seed 1 -o models/m.msd --force",
    "convert starter -o m.pt --force",
    "simulate flight --size 15 --seed 1 --force",
]


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None after a hang; negative after a signal.
    output: str
    errors: str
    seconds: float

    @property
    def fault(self) -> str | None:
        if self.status is None or "Traceback" in self.errors:
            return "hang" if self.status is None else f"traceback: {self.errors.strip().splitlines()[-1]}"
        if self.status not in (0, 2) or (self.status == 2 and "Error: " not in self.errors):
            return f"status {self.status}: {self.errors[-200:]}"
        return None


@dataclass(frozen=True)
class Content:
    size: int = field(compare=False)
    digest: int


def prepare(folder: Path) -> None:
    """A small project that holds every kind of input and output."""

    def do(command: str) -> dict:
        return msdetect(*shlex.split(command), cwd=folder).json

    do("simulate flight --size 24")
    do("train flight --bands RGB --minutes 0.6 -o models/m.msd")
    do("count flight/plot.tif")
    with rasterio.open(folder / "flight/plot.tif") as plot:
        photo, bounds = Image.fromarray(np.dstack(plot.read([1, 2, 3])).astype(np.uint8)), plot.bounds
        corners = " ".join(f"{bounds[x]},{bounds[y]}" for x, y in ((0, 1), (2, 1), (2, 3), (0, 3)))
    photo.save(folder / "photo.jpg", quality=95)
    photo.save(folder / "other.png")
    for name, rows in (("plots.gpkg", 2), ("plots.geojson", 2), ("corners.geojson", 1)):
        do(f"plots --corners '{corners}' --crs '{plot.crs}' --rows {rows} --columns 1 -o {name}")
    points = np.loadtxt(folder / "counts/plot/plants.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    np.savetxt(folder / "photo.txt", points, "%.1f", ",")
    (folder / "counts.csv").write_text(f"image,count\nphoto,{len(points)}\n", encoding="ascii")
    (folder / "sown.csv").write_text("plot,seeds\n1,120\n2,130\n", encoding="ascii")
    for command in (
        *("report counts/plot", "stack flight --bands RGN -o RGN.tif", "slice flight/plot.tif -o slices --tile 128"),
        *("evaluate photo.jpg", "convert models/m.msd -o m.pt"),
        f"plots --corners '{CORNERS}' --rows 2 --columns 2 -o grid.shp",
    ):  # fmt: skip
        do(command)


class Bench:
    def __init__(self, scratch: Path, seed: int) -> None:
        self.clean, self.project, self.rng = scratch / "clean", scratch / "田 project", np.random.default_rng(seed)
        os.environ["MSDETECT_CACHE"] = str(scratch / "cache")
        if not self.clean.exists():
            with atomic(self.clean) as draft:
                draft.mkdir()
                prepare(draft)

    def reset(self) -> None:
        shutil.rmtree(self.project, ignore_errors=True)
        shutil.copytree(self.clean, self.project)

    def run(self, command: str, stop: tuple[float, int] | None = None, disk: int | None = None) -> Outcome:
        """`stop` is a time and a signal, and `disk` the size past which no file can grow."""
        output, errors = os.memfd_create("output"), os.memfd_create("errors")
        sys.stdout.flush()
        started = time.monotonic()
        if not (child := os.fork()):
            os.dup2(output, 1)
            os.dup2(errors, 2)
            os._exit(self._in_child(command, disk))
        seconds, ending = stop or (HANG_SECONDS, signal.SIGKILL)
        has_hung = False
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            if time.monotonic() - started > seconds:
                os.kill(child, ending)
                has_hung, seconds, ending = seconds >= HANG_SECONDS, seconds + HANG_SECONDS, signal.SIGKILL
            time.sleep(0.002)
        texts = [os.pread(file, 1 << 24, 0).decode(errors="replace") for file in (output, errors)]
        for file in (output, errors):
            os.close(file)
        return Outcome(None if has_hung else os.waitstatus_to_exitcode(ended[1]), *texts, time.monotonic() - started)

    def _in_child(self, command: str, disk: int | None) -> int:
        os.chdir(self.project)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        if disk:
            resource.setrlimit(resource.RLIMIT_FSIZE, (disk, disk))
        sys.argv = ["msdetect", *shlex.split(command), "--json"]
        try:
            command_line()
        except SystemExit as ending:
            sys.stdout.flush()
            return int(ending.code or 0)
        except KeyboardInterrupt:
            return 130
        except BaseException:
            traceback.print_exc()
        return 1

    def damage(self) -> Iterator[tuple[str, str | None]]:
        for path, command in READERS:
            self.reset()
            usual = self.run(command) if command.startswith("count") else None
            for kind in KINDS:
                self.reset()
                file = self.project / path
                file.write_bytes(damaged(file.read_bytes(), kind, self.rng))
                outcome = self.run(command)
                yield f"{path} {kind}: {command}", outcome.fault or (usual and _silently_wrong(usual, outcome))
        for command in UNSUITABLE:
            self.reset()
            outcome = self.run(command)
            yield command, outcome.fault or ("accepted" if outcome.status == 0 else None)

    def kills(self) -> Iterator[tuple[str, str | None]]:
        for command, finished, usual in self._finished():
            for ending in (signal.SIGKILL,) * 5 + (signal.SIGINT,):
                self.reset()
                # Files are written late, so late moments are likelier.
                moment = usual.seconds * self.rng.random() ** 0.5
                outcome = self.run(command, stop=(moment, ending))
                has_fault = outcome.status is None or "Traceback" in outcome.errors
                fault = outcome.fault if has_fault else self._loss(finished)
                yield f"{ending.name} at {moment:.2f} s: {command}", fault

    def full(self) -> Iterator[tuple[str, str | None]]:
        for command, finished, _ in self._finished():
            before = _contents(self.clean)
            largest = max(finished[name].size for name in finished if finished[name] != before.get(name))
            for share in (0.999, *self.rng.uniform(0.02, 1, 2)):
                self.reset()
                outcome = self.run(command, disk=int(share * largest))
                yield f"{share:.1%} of the space: {command}", outcome.fault or self._loss(finished)

    def _finished(self) -> Iterator[tuple[str, dict[Path, Content], Outcome]]:
        for command in WRITERS:
            self.reset()
            outcome = self.run(command)
            if outcome.status:
                sys.exit(f"{command} failed:\n{outcome.errors}")
            yield command, _contents(self.project), outcome

    def _loss(self, finished: dict[Path, Content]) -> str | None:
        """Every file in sight is as it was before, or every one is as a finished run leaves it. Patches add up."""
        before, now = _contents(self.clean), _contents(self.project)
        if any(name.parts[0] == "labels" and content != finished.get(name) for name, content in now.items()):
            return "a patch is half written"
        before, now, after = (
            {n: c for n, c in part.items() if n.parts[0] != "labels"} for part in (before, now, finished)
        )
        if now in (before, after):
            return None
        if set(before.values()) <= set(now.values()) and any("earlier" in name.parts for name in now):
            return None  # Killed while the files changed places: the earlier ones stand aside, whole.
        return (
            f"a mixture: {[str(name) for name in now.keys() | before.keys() if now.get(name) != before.get(name)][:4]}"
        )


def _contents(folder: Path) -> dict[Path, Content]:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = [name for name in files if not any(part.startswith(".") for part in name.parts)]
    return {name: Content((folder / name).stat().st_size, hash(_without_times(folder / name))) for name in shown}


def _without_times(path: Path) -> object:
    """What a file holds, less the time of writing that some formats record."""
    try:
        if path.suffix == ".gpkg":
            return tuple(shape.wkb for shape in read_features(path).shapes)
        if path.suffix in (".xlsx", ".msd", ".npz", ".pt"):
            with zipfile.ZipFile(path) as archive:
                dated = ("core.xml", "card.json", "data.pkl", "serialization_id")
                return tuple(archive.read(name) for name in sorted(archive.namelist()) if not name.endswith(dated))
    except (ValueError, zipfile.BadZipFile) as error:
        return str(error)
    return path.read_bytes()


def _silently_wrong(usual: Outcome, outcome: Outcome) -> str | None:
    if outcome.status or "Warning" in outcome.errors:
        return None
    before, now = (json.loads(one.output)["count"] for one in (usual, outcome))
    return f"counted {now}, not {before}" if abs(now - before) > 0.01 * before else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["damage", "kills", "full"])
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    bench, faults = Bench(options.scratch.absolute(), options.seed), 0
    for module in ("training.trainer", "networks.detector", "workflows.compare", "workflows.report", "web.server"):
        importlib.import_module(f"msdetect.{module}")  # Once, not in every run.
    for part in options.parts:
        tally = Counter[bool]()
        for case, fault in getattr(bench, part)():
            tally[bool(fault)] += 1
            if fault:
                print(f"{case}\n    {fault}", flush=True)
        print(f"{part}: {tally.total()} runs, {tally[True]} faults", flush=True)
        faults += tally[True]
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
