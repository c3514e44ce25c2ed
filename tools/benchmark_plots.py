"""Measure `plots`: the plots found in simulated trials and in real imagery, and its time beside that of `count`.

python tools/benchmark_plots.py ../shared/data SCRATCH [--only simulated|real|speed] [--trials 100] [--model M.msd]
"""

import argparse
from pathlib import Path

import numpy as np
from processes import msdetect
from trial_images import CROPS, draw_trial

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.formats.vectors import read_areas
from msdetect.imagery.sources import open_scene
from msdetect.trials.finding import find_plots

FIRST_SEED = 1000  # The method was developed, and is tested, on seeds below this.
REAL_TRIALS = {"lettuce.tif": (2, 3), "closed-rows.tif": (9, 3), "soy_ortho.tif": (7, 3)}
WITHOUT_PLOTS = ("mosaics/eucalyptus/*.tif", "olive/val/*.tif", "maize/val/*.jpg", "seedlings/val/images/*.jpg")


def plots_in(path: Path, *numbers: int) -> Areas:
    try:
        return find_plots(open_scene(path), *numbers)
    except InputError:
        return Areas.of([])


def simulated(scratch: Path, trials: int) -> None:
    totals = {"without the numbers": np.zeros(5, int), "with them": np.zeros(5, int)}
    for seed in range(FIRST_SEED, FIRST_SEED + trials):
        crop = list(CROPS)[seed % len(CROPS)]
        rows, columns = np.random.default_rng([seed, 1]).integers((2, 3), (9, 17)).tolist()
        trial = draw_trial(scratch / "trial.tif", seed, crop, rows, columns, pixel=0.03, verge=seed % 3 == 0)
        for name, numbers in zip(totals, [(), (rows, columns)]):
            plots = plots_in(trial.path, *numbers)
            found, right = trial.score(plots) if len(plots) else (0, 0)
            totals[name] += found, rows * columns, len(plots) - found, right, len(trial.plants)
            if not found == len(plots) == rows * columns:
                print(f"Seed {seed}, {crop}, {name}: {found} of {rows * columns} plots found in {len(plots)} shapes")
    for name, (found, plots, extra, right, plants) in totals.items():
        print(
            f"{trials} simulated trials {name}: {found:,} of {plots:,} plots found ({found / plots:.2%}), "
            f"{extra} other shapes, {right / plants:.2%} of {plants:,} plants in the right plot"
        )


def real(data: Path) -> None:
    for name, (rows, columns) in REAL_TRIALS.items():
        without, told = (len(plots_in(data / "mosaics/pliman" / name, *numbers)) for numbers in [(), (rows, columns)])
        print(f"{name}, {rows} rows of {columns}: {without} plots without the numbers, {told} with them")
    for pattern in WITHOUT_PLOTS:
        paths = sorted(data.glob(pattern))
        print(f"{pattern}: {sum(not len(plots_in(path)) for path in paths)} of {len(paths)} are said to have no plots")


def speed(scratch: Path, model: str) -> None:
    trial = draw_trial(scratch / "large.tif", FIRST_SEED, "single plants", 50, 100, angle=20)
    finding = msdetect("plots", trial.path, "-o", scratch / "large.gpkg", "--force")
    found, right = trial.score(read_areas(scratch / "large.gpkg"))
    print(f"{trial.grid.width} × {trial.grid.height} px: {found:,} plots, {right / len(trial.plants):.2%} of plants")
    counting = msdetect(
        "count", trial.path, "--plots", scratch / "large.gpkg", "--model", model, "-o", scratch / "counts"
    )
    for name, run in {"plots": finding, "count": counting}.items():
        print(f"{name}: {run.seconds:.1f} s, {run.megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--only", choices=("simulated", "real", "speed"))
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--model", default="starter")
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    if given.only in (None, "simulated"):
        simulated(given.scratch, given.trials)
    if given.only in (None, "real"):
        real(given.data)
    if given.only in (None, "speed"):
        speed(given.scratch, given.model)


if __name__ == "__main__":
    main()
