"""Measure `msdetect report` on simulated plant positions: matching, the error bar, and scale.

python tools/benchmark_report.py [dates] [interval] [scale]
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import shapely
from point_patterns import CROPS, LAYOUTS, as_count, flown_again, miscounted, planted

from msdetect.field.interval import corrected_total
from msdetect.field.layout import plot_grid
from msdetect.field.survival import follow, pair
from msdetect.formats.vectors import write_features
from msdetect.reporting.results import write_count

FIRST_SEED = 1000  # The method was developed, and is tested, on seeds below 100.


def dates() -> None:
    """Flights 1 m and 0.5° apart, with 2 cm of detector noise, 10% of plants lost and 2% new."""
    seeds = itertools.count(FIRST_SEED)
    for name, crop in CROPS.items():
        shares, found, refused = [], [], 0
        for layout, missing, _ in itertools.product(LAYOUTS, (0.02, 0.2), range(2)):
            seed = next(seeds)
            points = planted(seed, layout, crop, missing).points
            later, origin = flown_again(points, seed)
            if (fates := follow(pair(as_count(points), as_count(later)))) is None:
                refused += 1
                continue
            is_right = origin[fates.survived[:, 1]] == fates.survived[:, 0]
            shares.append(is_right.mean())
            found.append(is_right.sum() / np.sum(origin >= 0))
        print(
            f"{name}: {np.mean(shares):.2%} of matches right (worst field {min(shares):.2%}), "
            f"{np.mean(found):.2%} of survivors found, {refused} of {refused + len(shares)} fields refused"
        )
    refused = 0
    for seed in itertools.islice(seeds, 10):  # The middle of a flawless field, so that no edge gives the shift away.
        points = planted(seed, missing=0, noise=0, weeds=0, shape=(60, 120)).points
        flights = [points, flown_again(points, seed)[0]]
        middle = points.mean(axis=0)
        counts = [as_count(p[(np.abs(p - middle) < 15).all(axis=1)], margin=0) for p in flights]
        refused += pair(*counts).alignment is None
    print(f"perfect grids: {refused} of 10 called too regular")


def interval() -> None:
    """A detector that misses 3 to 20% of plants, more where they are crowded, and adds a few."""
    for patches in (10, 20, 40):
        rng, covered = np.random.default_rng(FIRST_SEED + patches), 0
        for _ in range(1000):
            detected, true = miscounted(rng)
            drawn = rng.choice(len(true), patches, replace=False)
            found = corrected_total(detected[drawn], true[drawn], detected.sum(), len(true))
            covered += found.low <= true.sum() <= found.high
        print(f"{patches} patches: the interval held the truth in {covered} of 1,000 trials")


def scale() -> None:
    """The whole command, in its own process, on a count whose imagery is not at hand."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        points = planted(FIRST_SEED, shape=(720, 1500)).points
        count = as_count(points)
        write_count(count, folder / "count")
        outline = shapely.oriented_envelope(shapely.linestrings(count.plants.centres).convex_hull)
        plots = plot_grid(count.grid.to_map(shapely.get_coordinates(outline)[:4]), count.grid.crs, 50, 100, [1], [1])
        write_features(folder / "plots.gpkg", plots.shapes, plots.attributes, plots.crs)
        command = [sys.executable, "-m", "msdetect", "report", "count", "--plots", "plots.gpkg", "-o", "report"]
        started, peak, cpu = time.perf_counter(), 0, 0.0
        with subprocess.Popen(command, cwd=folder) as child:
            process = psutil.Process(child.pid)
            while child.poll() is None:
                peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
                time.sleep(0.02)
        print(
            f"{len(points):,} plants, {len(plots):,} plots: {time.perf_counter() - started:.1f} s ({cpu:.1f} s CPU), "
            f"{peak / 1e9:.2f} GB, HTML {(folder / 'report' / 'report.html').stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dates, interval, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(parts)}; by default all.")
    for name in parser.parse_args().parts or parts:
        parts[name]()
