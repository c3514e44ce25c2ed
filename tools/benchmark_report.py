"""Measure `msdetect report` on simulated plant positions: rows and gaps, matching, the error bar, and scale.

python tools/benchmark_report.py [rows] [dates] [interval] [scale] [--maize FOLDER --picture OUT.png]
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
from PIL import Image, ImageDraw
from point_patterns import CROPS, LAYOUTS, as_count, flown_again, found_missing, miscounted, planted, right_row_share

from msdetect.field.gaps import find_gaps
from msdetect.field.interval import corrected_total
from msdetect.field.layout import plot_grid
from msdetect.field.plane import as_points
from msdetect.field.rows import find_rows
from msdetect.field.survival import follow, pair
from msdetect.formats.vectors import write_features
from msdetect.reporting.inputs import read_result
from msdetect.reporting.results import write_count

FIRST_SEED = 1000  # The method was developed, and is tested, on seeds below 100.


def rows() -> None:
    """Each line pools three crops, two kinds of spacing noise and four seeds."""
    print("layout    missing  right row (worst field)  precision  recall")
    seeds = itertools.count(FIRST_SEED)
    for layout, missing in itertools.product(LAYOUTS, (0.02, 0.1, 0.2)):
        shares, right, marked, true = [], 0, 0, 0
        for crop, drifting, _ in itertools.product(CROPS.values(), (False, True), range(4)):
            pattern = planted(next(seeds), layout, crop, missing, drifting=drifting)
            found = find_rows(pattern.points)
            replant = find_gaps(found).replant
            shares.append(right_row_share(pattern.row, found.of_each(len(pattern.row))))
            right, marked, true = (
                right + found_missing(pattern, replant),
                marked + len(replant),
                true + len(pattern.missing),
            )
        print(
            f"{layout:9} {missing:7.0%}  {np.mean(shares):9.2%} ({min(shares):.2%})      "
            f"{right / marked:9.3f}  {right / true:6.3f}"
        )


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


def maize(folder: Path, picture: Path) -> None:
    """Draw the rows found among each plot's labelled points on its photograph, to be judged by eye."""
    files = sorted(folder.glob("*.txt"))
    sheet = Image.new("RGB", (2100, 250 * -(-len(files) // 2)))
    for number, path in enumerate(files):
        count = read_result(path)
        found, photograph = find_rows(count.plants.centres), Image.open(count.source).convert("RGB")
        pen = ImageDraw.Draw(photograph)
        for row in range(len(found) if found else 0):
            pen.line(
                as_points(found.centre[found.row == row]).ravel().tolist(), ("yellow", "cyan", "magenta")[row % 3], 3
            )
        weeds = np.delete(count.plants.centres, found.plant, axis=0) if found else count.plants.centres
        for weed in weeds.tolist():
            pen.circle(weed, 14, outline="red", width=4)
        sheet.paste(photograph.reduce(2), (1050 * (number % 2), 250 * (number // 2)))
        print(f"{path.stem}: {len(found) if found else 0} rows, {len(weeds)} of {count.total} plants off them")
    sheet.save(picture)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rows, dates, interval, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(parts)}; by default all.")
    parser.add_argument("--maize", type=Path, help="A folder of plot photographs, each with its points in a .txt.")
    parser.add_argument("--picture", type=Path, default=Path("rows.png"))
    arguments = parser.parse_args()
    if arguments.maize:
        maize(arguments.maize, arguments.picture)
    for name in arguments.parts or ([] if arguments.maize else parts):
        parts[name]()
