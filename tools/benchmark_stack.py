"""Measure `stack`: how well real captures align, how well a known warp is undone, and its time beside GDAL's.

python tools/benchmark_stack.py ../shared/data SCRATCH [--only captures|warps|speed] [--captures 50] [--side 10000]
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import rasterio
from affine import Affine
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from msdetect.core.grid import Window
from msdetect.imagery.sources import open_scene
from msdetect.imagery.stacking import storage_options
from msdetect.rasters.datasets import span
from msdetect.rasters.warp import lattice
from msdetect.workflows.stack import stack

OUTDOORS = ("p4m-grass", "p4m-rgb", "rededge-orchard", "rededge-rows")
TRANSFORM = Affine(0.02, 0, 500000, 0, -0.02, 4000000)
ROW_SPACING = 50
# Reflectance of soil and of leaves. Leaves are darker than soil in red and brighter in near infrared.
SPECTRA = {
    "R": (0.24, 0.07),
    "G": (0.19, 0.14),
    "B": (0.14, 0.05),
    "Green": (0.17, 0.12),
    "Red": (0.22, 0.05),
    "RedEdge": (0.26, 0.33),
    "NIR": (0.29, 0.55),
}


def tile_offsets(first: np.ndarray, second: np.ndarray, valid: np.ndarray, tile: int = 128) -> np.ndarray:
    """The distance between two bands in every whole, valid tile. No tile is left out for matching badly.

    It shares neither code nor method with the aligner: it slides the strength of edges over ±20 px in the image,
    where the aligner correlates their directions by Fourier transform.
    """
    reach = 20
    blurred = (cv2.GaussianBlur(band.astype(np.float32), (0, 0), 1) for band in (first, second))
    edges = [np.sqrt(np.hypot(*np.gradient(band))) for band in blurred]
    distances = []
    for top in range(reach, len(first) - tile - reach, tile):
        for left in range(reach, first.shape[1] - tile - reach, tile):
            around = np.s_[top - reach : top + tile + reach, left - reach : left + tile + reach]
            if valid[around].all():
                template = edges[0][top : top + tile, left : left + tile]
                scores = np.pad(cv2.matchTemplate(edges[1][around], template, cv2.TM_CCOEFF_NORMED), 1, "edge")
                y, x = np.add(np.unravel_index(scores[1:-1, 1:-1].argmax(), (2 * reach + 1,) * 2), 1)
                triples = scores[y, x - 1 : x + 2], scores[y - 1 : y + 2, x]
                parts = [(c - a) / (2 * (2 * b - a - c) + 1e-9) for a, b, c in triples]
                distances.append(np.hypot(x - 1 - reach + parts[0], y - 1 - reach + parts[1]))
    return np.array(distances)


def residuals_against_green(path: Path) -> dict[str, float]:
    scene = open_scene(path)
    pixels = scene.read(scene.grid.window)
    valid = np.ones(pixels.data.shape[1:], bool) if pixels.valid is None else pixels.valid
    bands = dict(zip(scene.bands, pixels.data))
    green = bands.pop("NG")
    return {name: round(float(np.median(tile_offsets(green, band, valid))), 2) for name, band in bands.items()}


def known_warp(points: np.ndarray, seed: int, reach: float = 40, wavelength: float = 1500) -> np.ndarray:
    """A smooth displacement of (..., 2) points: waves in x and in y, which together reach `reach` pixels."""
    rng = np.random.default_rng(seed)
    angles, phases = rng.uniform(0, 2 * np.pi, (2, 2))
    waves = np.sin(points @ np.array([np.cos(angles), np.sin(angles)]) * 2 * np.pi / wavelength + phases)
    return waves * [0.45 * reach, 0.6 * reach] + [0.15 * reach, 0.2 * reach]


def warped(image: np.ndarray, window: Window, seed: int, reach: float = 40, wavelength: float = 1500) -> np.ndarray:
    """What `known_warp` makes of a window of an image that repeats in both directions."""
    points = lattice(np.arange(window.left, window.right), np.arange(window.top, window.bottom))
    places = points + known_warp(points + 0.5, seed, reach, wavelength)
    return cv2.remap(image, places.astype(np.float32), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)


def row_crop(side: int, seed: int) -> dict[str, np.ndarray]:
    """Simulated reflectance: straight rows of evenly spaced, similar plants on cloddy soil, with a few gaps."""
    rng = np.random.default_rng(seed)
    cover = np.zeros((side, side), np.uint8)
    for centre in lattice(np.arange(12, side, 25), np.arange(25, side, ROW_SPACING)).reshape(-1, 2):
        if rng.random() > 0.04:
            middle = centre + rng.normal(0, 1, 2)
            for angle in rng.uniform(0, 180, 3):
                cv2.ellipse(cover, (tuple(middle), (rng.uniform(18, 24), 8), angle), 255, -1, cv2.LINE_AA)
    leaf = cv2.GaussianBlur(cover.astype(np.float32) / 255, (0, 0), 0.8)
    clods = 1 + cv2.GaussianBlur(rng.standard_normal((side, side), np.float32), (0, 0), 2) * 0.3
    return {band: (soil * clods * (1 - leaf) + green * leaf) for band, (soil, green) in SPECTRA.items()}


def write_flight(folder: Path, ground: dict[str, np.ndarray], side: int, **warp: float) -> None:
    """An RGB mosaic where it belongs, and noisy band mosaics under `known_warp`, each a few pixels off the others."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    files = {"result": list("RGB")} | {f"result_{band}": [band] for band in ground if len(band) > 1}
    for number, (name, bands) in enumerate(files.items()):
        dtype, scale = (np.dtype("uint16"), 60000) if number else (np.dtype("uint8"), 700)
        place = {"crs": "EPSG:32617", "transform": TRANSFORM @ Affine.translation(0.7 * number, -0.4 * number)}
        profile = storage_options(dtype) | place | {"width": side, "height": side, "count": len(bands), "dtype": dtype}
        with rasterio.open(folder / f"{name}.tif", "w", **profile) as file:
            for block in Window(0, 0, side, side).blocks(1024, 1024):
                data = np.stack(
                    [warped(ground[band], block, 0, **(warp if number else {"reach": 0})) for band in bands]
                )
                data += 0.003 * rng.standard_normal(data.shape, np.float32)
                file.write((data * scale).clip(1, np.iinfo(dtype).max).astype(dtype), window=span(block))


def recovery_errors(folder: Path, green: np.ndarray, other: np.ndarray, seed: int, **warp: float) -> np.ndarray:
    """How far from its true place each point of `other` lands, after being warped and then aligned to `green`."""
    folder.mkdir(parents=True, exist_ok=True)
    height, width = green.shape
    bordered = cv2.copyMakeBorder(other, 0, 64, 0, 64, cv2.BORDER_CONSTANT, value=np.nan)
    moved = warped(bordered, Window(0, 0, width, height), seed, **warp)
    profile = {"width": width, "height": height, "count": 1, "dtype": "float32", "crs": "EPSG:32617"}
    for name, band in (("Green", green), ("NIR", moved)):
        with rasterio.open(folder / f"result_{name}.tif", "w", transform=TRANSFORM, **profile) as file:
            file.write(band, 1)
    scene = open_scene(folder)
    points = lattice(np.arange(4, width, 8), np.arange(4, height, 8)).reshape(-1, 2)
    valid = scene.read(scene.grid.window).valid
    points = (points if valid is None else points[valid[points[:, 1], points[:, 0]]]) + 0.5
    shifts = scene.layers[1].fit().shifts
    found = shifts.at(points) if shifts else np.zeros_like(points)
    return np.linalg.norm(found + known_warp(points + found, seed, **warp), axis=1)


def gdal_stack(folder: Path, target: Path) -> None:
    """GDAL's bilinear warp of every file to one grid, merged into one file, on all cores."""
    with ExitStack() as files, rasterio.Env(GDAL_CACHEMAX=256 << 20):
        sources = [files.enter_context(rasterio.open(path)) for path in sorted(folder.glob("result*.tif"))]
        grid = {key: getattr(sources[0], key) for key in ("crs", "transform", "width", "height")}
        options = {"resampling": Resampling.bilinear, "num_threads": "all_cpus"}
        views = [files.enter_context(WarpedVRT(source, **grid, **options)) for source in sources]
        profile = storage_options(np.dtype("uint16")) | grid | {"dtype": "uint16", "num_threads": "all_cpus"}
        merged = files.enter_context(rasterio.open(target, "w", count=sum(view.count for view in views), **profile))
        for block in Window(0, 0, merged.width, merged.height).blocks(1024, 1024):
            merged.write(np.concatenate([view.read(window=span(block)) for view in views]), window=span(block))


def measure_captures(data: Path, scratch: Path, count: int) -> dict[str, object]:
    figures: dict[str, object] = {}
    for name in OUTDOORS:
        result = stack([data / "captures" / name], output=scratch / "stacks" / name, force=True)
        for made in result.get("stacks", [result]):
            figures[f"{name}/{Path(made['path']).stem} median px"] = residuals_against_green(Path(made["path"]))
    for name in ("p4m-grass", "p4m-rgb"):  # The largest frames that we have: five bands, and seven.
        originals = sorted((data / "captures" / name).glob("DJI_*"))
        prefixes = sorted({file.name[:7] for file in originals})
        flight = scratch / f"{name}-{count}"
        flight.mkdir(exist_ok=True)
        for number in range(count):
            for file in (file for file in originals if file.name.startswith(prefixes[number % len(prefixes)])):
                if not (copy := flight / f"DJI_{number:03}{file.name[7:]}").exists():
                    shutil.copyfile(file, copy)
        cost = run_alone(["-m", "msdetect", "stack", flight, "-o", "stacks"], scratch)
        figures[f"{name} a capture"] = cost | {key: round(cost[key] / count, 2) for key in ("seconds", "cpu_seconds")}
    return figures


def measure_warps(data: Path, scratch: Path) -> dict[str, object]:
    """A real pair comes from an aligned capture, so its figures include what that alignment left."""
    ground = row_crop(2000, 0)
    pairs = {f"simulated rows {band}": (ground["Green"], ground[band]) for band in ("Red", "NIR")}
    noise = np.random.default_rng(0).normal(0, 0.003, (2, 2000, 2000)).astype(np.float32)
    pairs = {name: tuple(np.stack(pair) + noise) for name, pair in pairs.items()}
    for name in OUTDOORS:
        scene = open_scene(stack([*sorted((data / "captures" / name).glob("*_*"))[:5]], output=scratch / name)["path"])
        pixels = scene.read(scene.grid.window, ["NG", "NR", "NIR"])
        green, red, infrared = pixels.data if pixels.valid is None else np.where(pixels.valid, pixels.data, np.nan)
        pairs |= {f"{name} Red": (green, red), f"{name} NIR": (green, infrared)}
    figures: dict[str, object] = {}
    for seed, (name, pair) in enumerate(pairs.items()):
        errors = recovery_errors(scratch / "warps" / name, *pair, seed)
        figures[name] = dict(
            zip(("median px", "95th percentile px"), np.percentile(errors, [50, 95]).round(2).tolist())
        )
    return figures


def measure_speed(scratch: Path, side: int) -> dict[str, object]:
    flight = scratch / f"flight-{side}"
    if not flight.exists():
        write_flight(flight.with_suffix(".unfinished"), row_crop(2500, 1), side, wavelength=3000)
        flight.with_suffix(".unfinished").rename(flight)
    gdal = run_alone([Path(__file__).resolve(), flight, ".", "--only", "gdal"], scratch)
    ours = run_alone(["-m", "msdetect", "stack", flight, "-o", "stack.tif"], scratch)
    ratios = {f"ratio of {key}": round(ours[key] / gdal[key], 2) for key in ("seconds", "cpu_seconds")}
    return {"gdal": gdal, "msdetect": ours, **ratios}


def run_alone(arguments: list[object], scratch: Path) -> dict[str, float]:
    """The time and peak memory of a Python process in an empty folder, with an empty cache."""
    from processes import timed  # Beside this script, and so not there for the tests that import its generators.

    with tempfile.TemporaryDirectory(dir=scratch) as folder, patch.dict(os.environ, MSDETECT_CACHE=folder):
        started = os.times()
        run = timed(sys.executable, *arguments, cwd=Path(folder))
        cpu = sum(os.times()[2:4]) - sum(started[2:4])
    return {"seconds": round(run.seconds, 1), "cpu_seconds": round(cpu, 1), "peak_mb": round(run.megabytes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds captures/")
    parser.add_argument("scratch", type=Path, help="generated inputs are kept here for the next run")
    parser.add_argument("--only", choices=["captures", "warps", "speed", "gdal"], help="gdal: the baseline on DATA")
    parser.add_argument("--captures", type=int, default=50)
    parser.add_argument("--side", type=int, default=10000)
    options = parser.parse_args()
    data, scratch = options.data.resolve(), options.scratch.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    if options.only == "gdal":
        gdal_stack(data, scratch / "gdal.tif")
        return
    parts = {
        "speed": lambda: measure_speed(scratch, options.side),
        "captures": lambda: measure_captures(data, scratch, options.captures),
        "warps": lambda: measure_warps(data, scratch),
    }
    with tempfile.TemporaryDirectory() as cache:
        os.environ["MSDETECT_CACHE"] = cache
        for name in [options.only] if options.only else parts:
            for key, value in parts[name]().items():
                print(f"{name}: {key}: {json.dumps(value)}", flush=True)


if __name__ == "__main__":
    main()
