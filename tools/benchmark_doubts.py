"""Count imagery that is unlike a model's own. Each count should be right, or come with a warning.

    python tools/benchmark_doubts.py --maize MAIZE.msd REGRESSOR.msd --tobacco STAGE2.msd --scratch DIR

The tobacco model is the demo's, and the tobacco is simulated.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from benchmark_count import mosaic, resized
from benchmark_simulated import simulated

import msdetect

RIGHT = 0.1
Case = tuple[str, Path, int]


def maize_cases(shared: Path, scratch: Path) -> Iterator[Case]:
    field, truth = mosaic(shared, scratch, 1800)
    with rasterio.open(field) as source:
        rgb, place = source.read(), source.transform
    changes = {
        "as it is": rgb,
        "blue and red swapped": rgb[::-1],
        "green and red swapped": rgb[[1, 0, 2]],
        "grey": rgb[[1, 1, 1]],
        **{f"resampled by {factor}": resized(rgb, factor) for factor in (0.25, 0.5, 0.7, 1.4, 2)},
    }
    for name, data in changes.items():
        path, size = scratch / "variant.tif", data.shape[:0:-1]
        with rasterio.open(path, "w", "GTiff", *size, 3, "EPSG:32616", place, data.dtype) as raster:
            raster.write(data)
        yield f"maize, {name}", path, truth
    for name, pattern in (("seedlings", "*.jpg"), ("trees-rgbn", "*.tif")):
        for image in sorted((shared / "data" / name / "val").rglob(pattern))[:2]:
            labels = next((shared / "data" / name / "val").rglob(f"{image.stem}.[tjg][xse]*"))
            yield name, image, msdetect.info(labels)["count"]
    yield from tobacco_cases(scratch, stages=(2, 4))


def tobacco_cases(scratch: Path, stages: tuple[int, ...] = (1, 2, 3, 4, 5)) -> Iterator[Case]:
    for stage in stages:
        folder = simulated(scratch / f"stage{stage}", stage=stage)
        yield f"tobacco, stage {stage}", folder / "plot.tif", msdetect.info(folder / "truth/plot.geojson")["count"]


def misread_tobacco(scratch: Path) -> Iterator[Case]:
    ((_, plot, truth),) = tobacco_cases(scratch, (2,))
    with rasterio.open(plot) as source:
        data, profile, names = source.read(), source.profile, source.descriptions
    changes = {"red and NIR swapped": (np.array([0, 1, 2, 3, 6, 5, 4]), 1), "bands reversed": (np.arange(7)[::-1], 1)}
    changes |= {f"pixels said to be {size} times their size": (np.arange(7), size) for size in (0.33, 0.5, 2)}
    for name, (order, size) in changes.items():
        path, place = scratch / "variant.tif", {"transform": profile["transform"] @ Affine.scale(size)}
        with rasterio.open(path, "w", **profile | place) as raster:
            raster.write(data[order])
            raster.descriptions = names
        yield f"tobacco, {name}", path, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--maize", type=Path, nargs="*", default=[])
    parser.add_argument("--tobacco", type=Path, nargs="*", default=[])
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    options = parser.parse_args()
    scratch = options.scratch
    trials = [(model, maize_cases(options.shared, scratch)) for model in options.maize]
    trials += [(model, cases(scratch)) for model in options.tobacco for cases in (tobacco_cases, misread_tobacco)]
    for model, cases in trials:
        for name, path, truth in cases:
            (scene,) = msdetect.count(path, model=model, output=scratch / "doubts")["scenes"]
            error, doubt = scene["count"] / truth - 1, "".join(scene["doubts"]).partition(": ")[2].partition(", so")[0]
            verdict = f"warned: {doubt}" if doubt else "right" if abs(error) <= RIGHT else "QUIETLY WRONG"
            print(f"{model.stem[:24]:24} {name:50} {error:+6.0%}  {verdict}")


if __name__ == "__main__":
    main()
