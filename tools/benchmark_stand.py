"""Measure rows, gaps and replant points, on simulated fields and on real labels.

python tools/benchmark_stand.py [layouts] [failures] [speed] [--labels FOLDER...]
"""

import argparse
import itertools
import logging
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from point_patterns import CROPS, FAILURES, LAYOUTS, as_count, failed, found_missing, planted, right_row_share, stand_of
from scipy.spatial import KDTree

from msdetect.core.count import Count
from msdetect.core.metrics import match_points
from msdetect.field.ground import pixel_size
from msdetect.field.stand import find_stand
from msdetect.reporting.inputs import read_result

FIRST_SEED = 1000  # The method was developed, and is tested, on seeds below 500.


def layouts(first_seed: int = FIRST_SEED, repeats: int = 4) -> None:
    """Without plots. Each line pools three crops, two kinds of spacing noise and some seeds."""
    print("layout    missing  right row (worst field)  precision  recall")
    seeds = itertools.count(first_seed)
    for layout, missing in itertools.product(LAYOUTS, (0.02, 0.1, 0.2)):
        shares, totals = [], np.zeros(3)
        for crop, drifting, _ in itertools.product(CROPS.values(), (False, True), range(repeats)):
            pattern = planted(next(seeds), layout, crop, missing, drifting=drifting)
            stand, replant = stand_of(pattern)
            shares.append(right_row_share(pattern.row, stand.row_of_plant))
            totals += found_missing(pattern, replant), len(replant), len(pattern.missing)
        precision, recall = totals[0] / totals[1:]
        worst = f"({min(shares):.2%})"
        print(f"{layout:9} {missing:7.0%}  {np.mean(shares):9.2%} {worst:13} {precision:10.3f}  {recall:6.3f}")


def failures(first_seed: int = FIRST_SEED) -> None:
    """Given the plots. Each line pools three crops, each as a field and as a trial."""
    print("failure   missing  error of the total (worst field)  precision  recall")
    seeds = itertools.count(first_seed)
    for failure, missing in itertools.product(FAILURES, (0.02, 0.1, 0.3, 0.5, 0.7)):
        errors, totals = [], np.zeros(3)
        for crop, trial in itertools.product(CROPS.values(), (False, True)):
            pattern = failed(next(seeds), failure, missing, crop, trial)
            replant = stand_of(pattern)[1]
            errors.append(len(replant) / len(pattern.missing) - 1)
            totals += found_missing(pattern, replant), len(replant), len(pattern.missing)
        error, (precision, recall) = totals[1] / totals[2] - 1, totals[0] / totals[1:]
        worst = f"({max(errors, key=abs):+.1%})"
        print(f"{failure:9} {missing:7.0%}  {error:+18.1%} {worst:13} {precision:10.3f}  {recall:6.3f}")


def speed() -> None:
    """A million plants, without plots and then in 5,000."""
    count = as_count(planted(FIRST_SEED, shape=(720, 1500)).points)
    frame = shapely.oriented_envelope(shapely.linestrings(count.plants.centres))
    corner, across, _, along = shapely.get_coordinates(frame)[:4]
    square = 0.01 + 0.98 * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    cells = np.indices((50, 100)).reshape(2, -1).T[:, None] + square
    for plots in (None, shapely.polygons(corner + cells @ np.array([(across - corner) / 50, (along - corner) / 100]))):
        started = time.process_time()
        stand = find_stand(count, plots)
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        task = f"{count.total:,} plants, {0 if plots is None else len(plots):,} plots"
        print(f"{task}: {seconds:.1f} s CPU, {peak:.2f} GB, {stand.missing:,} missing")


def thinned(counts: list[Count], repeats: int = 10) -> None:
    """Take out one labelled plant in twelve. The imagery still shows them, so it is not read."""
    rng, totals, off_row = np.random.default_rng(0), np.zeros(4), []
    for count in counts:
        whole, scale = find_stand(count, imagery=False), pixel_size(count.grid)
        off_row.append(whole.off_row)
        for _ in range(repeats):
            is_taken = rng.permutation(len(count.plants)) < round(len(count.plants) / 12)
            living, taken = count.plants[~is_taken], count.plants.centres[is_taken] * scale
            replant = find_stand(replace(count, plants=living), imagery=False).replant * scale
            spacing = whole.plant_spacing or 0
            distances, near = KDTree(living.centres * scale).query(replant, 3)
            on_plant = (distances < np.maximum((living.sizes @ scale / 4)[near], spacing / 4)).any(axis=1)
            totals += len(match_points(taken, replant, spacing / 2)), len(taken), on_plant.sum(), len(replant)
    shares = np.array(off_row) / [len(count.plants) for count in counts]
    print(
        f"{totals[0] / totals[1]:.1%} of {totals[1]:.0f} removed plants get a point; {totals[2] / totals[3]:.1%} of "
        f"{totals[3]:.0f} points are on a living plant. Rows in {np.sum(shares < 1)} of {len(counts)} images; "
        f"{sum(off_row) / sum(len(count.plants) for count in counts):.1%} of plants off-row, over 2% in "
        f"{np.sum(shares > 0.02)} images, at worst {shares.max():.1%}."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (layouts, failures, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(parts)}; by default all.")
    parser.add_argument(
        "--labels", type=Path, nargs="+", default=[], help="Folders of images, each with a .txt of labels."
    )
    arguments = parser.parse_args()
    logging.getLogger("msdetect").setLevel(logging.ERROR)
    for folder in arguments.labels:
        print(folder, end=": ")
        thinned([read_result(path) for path in sorted(folder.glob("*.txt"))])
    for name in arguments.parts or ([] if arguments.labels else parts):
        parts[name]()
