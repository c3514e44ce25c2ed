"""Measure scouting: how often its interval holds the truth, its total from real photographs, and its memory.

python -m tools.benchmark_scouting intervals|coverage [--trials N]
python -m tools.benchmark_scouting totals MOSAIC MODEL SCRATCH [--boundary SHAPES] [--width 2400] [--overlaps 0 0.4 0.8]
python -m tools.benchmark_scouting memory MOSAIC MODEL SCRATCH [--photographs 10 1000]
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine

from msdetect.core.areas import Areas
from msdetect.core.count import Count, CountMap
from msdetect.core.grid import Grid, Window
from msdetect.field.scouting import Sample, Scouting, estimate
from msdetect.formats.vectors import read_areas, write_features
from msdetect.imagery.sources import open_scene
from msdetect.simulation.mission import Mission, fly, write_photograph
from tools.processes import msdetect

CRS, CORNER = "EPSG:32616", (500_000, 4_500_000)
FIELD_KINDS = ("even", "smooth", "patchy")


class SimulatedField:
    """A five-sided field of about 13 ha with bare ground around it, as plants per square metre."""

    def __init__(self, kind: str, rng: np.random.Generator, side: int = 400) -> None:
        def noise(metres: float) -> np.ndarray:
            count = math.ceil(side / metres) + 3
            values = cv2.resize(
                rng.normal(size=(count, count)), None, fx=metres, fy=metres, interpolation=cv2.INTER_CUBIC
            )
            return values[:side, :side]

        stand = 1 + 0.08 * noise(4)
        if kind != "even":
            stand += 0.1 * noise(120) + 0.06 * noise(30)
        if kind == "patchy":
            stand *= np.where(noise(20) > 1.1, 0.3, 1)
        self._outline = shapely.Polygon(
            side * np.array([(0.04, 0.04), (0.96, 0.06), (0.95, 0.7), (0.7, 0.96), (0.05, 0.95)])
        )
        self.density = 7 * stand.clip(0) * shapely.contains_xy(self._outline, *np.mgrid[0.5:side, 0.5:side][::-1])
        self.boundary = Areas.of([shapely.transform(self._outline, lambda xy: xy + CORNER)], CRS)
        self.total = float(self.density.sum())

    def views(self, mission: Mission, rng: np.random.Generator) -> Iterator[tuple[Affine, Affine]]:
        return mission.views(self._outline, 1, rng)

    def scouted(self, views: list[tuple[Affine, Affine]], size: tuple[int, int], rng: np.random.Generator) -> Scouting:
        """With a perfect count of each photograph, whose pixels are square metres."""
        samples = []
        for true, recorded in views:
            to_field = np.reshape((Affine.translation(-0.5, -0.5) @ true @ Affine.translation(0.5, 0.5))[:6], (2, 3))
            seen = cv2.warpAffine(self.density, to_field, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            # Cells of a quarter of a metre are finer than those of a sample.
            fine = cv2.resize(seen, None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST) / 16
            grid = Grid(*size, Affine.translation(*CORNER) @ recorded, CRS)
            count = Count(
                Path("photo"), grid, Areas.of([shapely.box(*grid.window)]), None, CountMap(fine, (0.25, 0.25))
            )
            samples.append(Sample.of(count))
        return estimate(samples, self.boundary)


def sampling_trial(kind: str, design: str, seed: int) -> tuple[bool, float, float]:
    """With a photograph an acre: whether the interval holds the truth, and the relative error and half interval."""
    rng = np.random.default_rng(seed)
    field, size = SimulatedField(kind, rng), (12, 9)
    views = list(field.views(Mission(size, overlap=-5.1, heading=rng.uniform(0, 360)), rng))
    if design == "random":
        moves = [Affine.translation(*(rng.uniform(0, 400, 2) - (true.c, true.f))) for true, _ in views + views[:8]]
        views = [(move @ true, move @ recorded) for move, (true, recorded) in zip(moves, views + views[:8])]
    found = field.scouted(views, size, rng)
    low, high = np.multiply(found.interval, found.area)
    return low <= field.total <= high, found.total / field.total - 1, (high - low) / 2 / field.total


def intervals(trials: int) -> None:
    cases = [(kind, design) for kind in FIELD_KINDS for design in ("grid", "random")]
    results = np.array([sampling_trial(*cases[seed % len(cases)], seed) for seed in range(trials)])
    for name, part in [*((" ".join(case), results[n :: len(cases)]) for n, case in enumerate(cases)), ("all", results)]:
        holds, errors, _ = part.T
        print(
            f"{name:14} {len(part):5} trials: {holds.mean():.1%} hold, bias {errors.mean():+.2%}, sd {errors.std():.2%}"
        )


def coverage(trials: int) -> None:
    """The error of the total that the estimate alone makes, with a perfect count of each photograph."""
    for overlap in (0, 0.3, 0.6, 0.8):
        errors = []
        for seed in range(trials):
            rng = np.random.default_rng(seed)
            field, size = SimulatedField(FIELD_KINDS[seed % 3], rng, side=100), (24, 18)
            views = list(field.views(Mission(size, overlap, rng.uniform(0, 360)), rng))
            errors.append(field.scouted(views, size, rng).total / field.total - 1)
        print(f"overlap {overlap:.0%}: mean error {np.mean(errors):+.2%}, largest {np.abs(errors).max():.2%}")


def totals(mosaic: Path, model: str, scratch: Path, boundary: Path | None, width: int, overlaps: list[float]) -> None:
    """The total from photographs cut out of a mosaic, beside the count of the mosaic itself."""
    scene = open_scene(mosaic)
    if boundary is None:
        outline = shapely.transform(shapely.box(*scene.grid.window), scene.grid.to_map)
        write_features(boundary := scratch / "field.gpkg", np.array([outline]), {}, scene.grid.crs)
    options = "--model", model, "--boundary", boundary, "--project", scratch
    whole = msdetect("count", mosaic, *options).json["count"]
    for seed, overlap in enumerate(overlaps):
        mission = Mission((width, width * 3 // 4), overlap, heading=20 + 47 * seed)
        folder = scratch / f"overlap-{seed}"
        photographs = fly(scene, read_areas(boundary).on_map(scene.grid).union(), mission, folder, seed)
        total = msdetect("count", folder, *options).json["scouting"]["total"]
        print(f"overlap {overlap:.0%}, {len(photographs)} photographs: {total} of {whole}, {total / whole - 1:+.1%}")


def memory(mosaic: Path, model: str, scratch: Path, counts: list[int]) -> None:
    """Peak memory for flights of 20-megapixel photographs, which repeat the mosaic's corner."""
    scene, (width, height) = open_scene(mosaic), (5472, 3648)
    corner = scene.read(Window(0, 0, width, height).intersection(scene.grid.window), "RGB").data.transpose(1, 2, 0)
    pixels = np.pad(corner, ((0, height - len(corner)), (0, width - corner.shape[1]), (0, 0)), "symmetric")
    (folder := scratch / "large").mkdir(parents=True)
    for count in sorted(counts):
        for number in range(len(list(folder.iterdir())), count):
            step = Affine.translation(number % 32 * width / 2, number // 32 * height / 2)
            grid = Grid(width, height, scene.grid.transform @ step, scene.grid.crs)
            write_photograph(folder / f"{number:04}.JPG", np.roll(pixels, 64 * number, axis=1), grid)
        run = msdetect("count", folder, "--model", model, "--project", scratch)
        print(f"{count} photographs: {run.megabytes:.0f} MB, {run.seconds:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("intervals", "coverage", "totals", "memory"))
    for name, kind in (("mosaic", Path), ("model", str), ("scratch", Path)):
        parser.add_argument(name, type=kind, nargs="?")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--boundary", type=Path)
    parser.add_argument("--width", type=int, default=2400)
    parser.add_argument("--overlaps", type=float, nargs="+", default=[0, 0.4, 0.8])
    parser.add_argument("--photographs", type=int, nargs="+", default=[10, 1000])
    given = parser.parse_args()
    if given.what == "intervals":
        intervals(given.trials or 1000)
    elif given.what == "coverage":
        coverage(given.trials or 30)
    elif given.what == "totals":
        totals(given.mosaic, given.model, given.scratch, given.boundary, given.width, given.overlaps)
    else:
        memory(given.mosaic, given.model, given.scratch, given.photographs)


if __name__ == "__main__":
    main()
