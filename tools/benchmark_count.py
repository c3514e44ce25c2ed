"""Measure `msdetect count` on a mosaic of real maize plots: speed beside the peers, and what must not move the count.

    python tools/benchmark_count.py speed tiles values light geometry large layouts --model MAIZE.msd --scratch DIR

`--shared` holds the plots, the peers' scripts and their weights. The peers need an interpreter of their own.
"""

import argparse
import compileall
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine
from processes import MSDETECT, Timed, msdetect, timed

import msdetect as library
from msdetect.core.areas import Areas
from msdetect.core.bands import band_set
from msdetect.core.model import Model, load_model, write_model
from msdetect.core.parallel import ordered_map
from msdetect.counting.counter import OVERLAP, TILE
from msdetect.counting.runtime import open_runtime
from msdetect.counting.scale import working_image
from msdetect.counting.tiles import Tiling
from msdetect.imagery.sources import open_scene

CRS = "EPSG:32616"
LAYOUT_SIDE, LIGHT_SIDE = 12288, 3072
SURROUNDINGS = {
    "dark forest": ((28, 42, 24), 0.3),
    "dark water": ((15, 25, 40), 0.1),
    "bright sand": ((235, 228, 210), 0.05),
}


def mosaic(shared: Path, scratch: Path, side: int) -> tuple[Path, int]:
    """The test plots packed into a GeoTIFF, and how many plants it holds."""
    path = scratch / f"field-{side}.tif"
    if not path.with_suffix(".csv").exists():
        scratch.mkdir(parents=True, exist_ok=True)
        timed(sys.executable, shared / "peers/make_mosaic.py", shared / "data/maize/val", path, "--side", side)
    return path, len(path.with_suffix(".csv").read_text().split()) - 1


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.scratch, self.model = options, options.scratch, options.model
        self.field, self.truth = self.mosaic(8192)
        compileall.compile_dir(Path(library.__file__).parent, quiet=1)  # As pip does, and did for the peers.

    def mosaic(self, side: int) -> tuple[Path, int]:
        return mosaic(self.options.shared, self.scratch, side)

    def command(self, scene: Path, model: Path, repeats: int) -> Timed:
        return msdetect("count", scene, "--model", model, "-o", self.scratch / "counts", repeats=repeats)

    def count(self, scene: Path, **options: Any) -> int:
        return library.count(scene, model=self.model, output=self.scratch / "counts", **options)["count"]

    def speed(self) -> None:
        shared, runs = self.options.shared, {}
        weights = shared / "weights/maize-yolov8n.pt"
        models = {"msdetect": self.model}
        for name, extra in (("converted", ()), ("converted with --val", ("--val", shared / "data/maize/train"))):
            models[name] = self.scratch / f"{name}.msd"
            if not models[name].exists():
                msdetect("convert", weights, "-o", models[name], *extra)
        peer = (self.options.peer_python, shared / "peers/count_peer.py")
        small, _ = self.mosaic(1800)
        timed(*peer, "tuned", small, weights)  # Exports the model.
        for name in self.options.peers:
            runs[name] = timed(*peer, name, self.field, weights)
        for name, model in models.items():
            self.command(small, model, 1)  # Fills the cache.
            runs[name] = self.command(self.field, model, 3)
        for name, run in runs.items():
            found = run.json["count"] if name in models else int(run.output.split()[-1])
            ratios = ", ".join(f"{runs[other].seconds / run.seconds:.1f}x {other}" for other in self.options.peers)
            print(
                f"{name:22} {found} ({found / self.truth - 1:+.1%}) {run.seconds:.2f} s {run.megabytes:.0f} MB {ratios}"
            )
        print(f"One 1800 px plot: {self.command(small, self.model, 5).seconds:.2f} s")
        print(f"--help: {timed(*MSDETECT, '--help', repeats=5).seconds:.2f} s")

    def tiles(self) -> None:
        settings = list(itertools.product((384, 640, 1024), (40, 100, 160)))
        counts = np.array([self.count(self.field, tile=tile, overlap=overlap) for tile, overlap in settings])
        print(
            dict(zip(settings, counts.tolist())), f"furthest from the mean: {abs(counts / counts.mean() - 1).max():.2%}"
        )

    def values(self) -> None:
        self._variants({
            "12-bit": lambda data, place: ((data * np.float32(4095 / 255)).round().astype("uint16"), place),
            "16-bit": lambda data, place: (data.astype("uint16") * 257, place),
            "float": lambda data, place: (data / np.float32(255), place),
            "nodata border": lambda data, place: (np.pad(data, ((0, 0), (1501, 900), (1203, 1700))), place),
            "one stop darker": lambda data, place: (data // 2, place),
            "one stop brighter": lambda data, place: (np.minimum(data, 127) * 2, place),
            "all nodata": lambda data, place: (np.zeros_like(data), place),
        })  # fmt: skip
        print(f"bare soil: {self.count(self._bare_soil())} plants")

    def light(self) -> None:
        """Simulated shadows and surroundings on real maize, and other ways to store it."""
        with rasterio.open(self.field) as source:
            data, place = source.read(window=((0, LIGHT_SIDE), (0, LIGHT_SIDE))), source.transform
        usual = self.count(self._write(data, place))
        print(f"as it is: {usual}")

        def show(name: str, scene: Path, **options: Any) -> None:
            found = self.count(scene, **options)
            print(f"{name}: {found} ({found / usual - 1:+.2%})", flush=True)

        for size, edge in ((1200, 150), (600, 40), (300, 20), (600, 1)):
            shaded = (data * _clouds(size, edge)).astype(np.uint8)
            show(f"half in shadows of 0.25, {size} px wide, blurred by {edge} px", self._write(shaded, place))
        field = shapely.box(*place @ (0, LIGHT_SIDE), *place @ (LIGHT_SIDE, 0))
        for name, (colour, roughness) in SURROUNDINGS.items():
            around = _blotches(LIGHT_SIDE + 2000, 24) * roughness + 1
            around = (around * np.float32(colour)[:, None, None]).clip(1, 254).astype(np.uint8)
            around[:, 1000:-1000, 1000:-1000] = data
            scene = self._write(around, place @ Affine.translation(-1000, -1000))
            show(f"{name} on all sides, with a boundary", scene, boundary=Areas.of([field], CRS))
        bordered = np.pad(data, ((0, 0), (1000, 1000), (1000, 1000)), constant_values=255)
        show("an unmarked white border", self._write(bordered, place))
        show("in strips", self._write(data, place, tiled=False))
        with rasterio.open(scene := self._write(data, place), "r+") as raster:
            raster.build_overviews([2, 4, 8])
        show("with overviews", scene)

    def geometry(self) -> None:
        self._variants({
            "turned 90 degrees": lambda data, place: (np.rot90(data, axes=(1, 2)), place),
            "turned 37 degrees": lambda data, place: (_turned(data, 37), place),
            "resampled by 0.7": lambda data, place: (resized(data, 0.7), place @ Affine.scale(1 / 0.7)),
            "resampled by 2": lambda data, place: (resized(data, 2), place @ Affine.scale(1 / 2)),
        })  # fmt: skip

    def large(self) -> None:
        usual = self.command(self.field, self.model, 2)
        path, truth = self.mosaic(32768)
        run = self.command(path, self.model, 1)
        print(
            f"32768 px: {run.json['count'] / truth - 1:+.1%}, {run.seconds:.1f} s, "
            f"{run.seconds / usual.seconds:.1f}x the time of 8192 px, {run.megabytes:.0f} MB"
        )

    def layouts(self) -> None:
        """Each count beside the time that only decoding it, and only running the network over its tiles, take."""
        seven = self.scratch / "seven.msd"
        library.convert(self.model, bands="Band-7", output=seven, force=True)
        # As calibrated as one trained on these bands would be, and so spared the search for an unknown crop's scale.
        write_model(load_model(seven).with_changes(validation=load_model(self.model).card.validation), seven)
        for name, scene in self._layouts().items():
            model = seven if name.startswith("seven") else self.model
            self.command(next(scene.iterdir()) if scene.is_dir() else scene, model, 1)  # Fills the caches.
            run, files = self.command(scene, model, 1), sorted(scene.iterdir()) if scene.is_dir() else [scene]
            decoding, network = _decoding_seconds(files), _network_seconds(files, load_model(model))
            print(
                f"{name:20} {run.seconds:.1f} s, {run.megabytes:.0f} MB; decoding {decoding:.1f} s, network "
                f"{network:.1f} s; {run.seconds / max(decoding, network):.2f}x the larger"
            )

    def _layouts(self) -> dict[str, Path]:
        kinds = {
            "seven 16-bit bands": {"count": 7, "dtype": "uint16", "photometric": "minisblack"},
            "striped": {"tiled": False, "blockysize": 1},
            "JPEG-compressed": {"compress": "jpeg", "photometric": "ycbcr", "predictor": 1},
        }
        paths = {name: self.scratch / f"{name}.tif" for name in kinds} | {"500 photographs": self.scratch / "photos"}
        if paths["500 photographs"].exists():
            return paths
        with rasterio.open(self.mosaic(LAYOUT_SIDE)[0]) as source:
            rgb, profile = source.read(), source.profile | {"predictor": 2, "zlevel": 1, "num_threads": "all_cpus"}
        for name, changes in kinds.items():
            with rasterio.open(paths[name], "w", **profile | changes) as raster:
                raster.write(rgb if raster.count == 3 else rgb[[0, 1, 2, 1, 0, 0, 1]] * np.uint16(200))
                raster.descriptions = band_set("Band-7")[: raster.count]
        paths["500 photographs"].mkdir()
        for number, (x, y) in enumerate(np.random.default_rng(0).integers(0, LAYOUT_SIDE - 1280, (500, 2))):
            photo = np.dstack(rgb[::-1, y : y + 960, x : x + 1280])
            cv2.imwrite(str(paths["500 photographs"] / f"{number}.jpg"), photo)
        return paths

    def _variants(self, changes: dict[str, Callable[[np.ndarray, Affine], tuple[np.ndarray, Affine]]]) -> None:
        usual = self.count(self.field)
        print(f"as it is: {usual}, of {self.truth}")
        with rasterio.open(self.field) as source:
            data, place = source.read(), source.transform
        for name, change in changes.items():
            found = self.count(self._write(*change(data, place)))
            print(f"{name}: {found} ({found / usual - 1:+.2%})")

    def _write(self, data: np.ndarray, place: Affine, tiled: bool = True) -> Path:
        path, size = self.scratch / "variant.tif", data.shape[:0:-1]
        with rasterio.open(path, "w", "GTiff", *size, 3, CRS, place, data.dtype, 0, tiled=tiled) as raster:
            raster.write(data)
        return path

    def _bare_soil(self) -> Path:
        """A mosaic of the 64 px squares that have no labelled plant within 50 px."""
        points = np.loadtxt(self.field.with_suffix(".csv"), delimiter=",", skiprows=1)
        with rasterio.open(self.field) as source:
            data, place = source.read(window=((0, 4096), (0, 8192))), source.transform
        corners = itertools.product(range(0, 4096, 64), range(0, 8192, 64))
        bare = [
            data[:, y : y + 64, x : x + 64] for y, x in corners if abs(points - (x + 32, y + 32)).max(axis=1).min() > 82
        ]
        side = int(len(bare) ** 0.5)
        return self._write(np.block([bare[row * side : (row + 1) * side] for row in range(side)]), place)


def _decoding_seconds(files: list[Path]) -> float:
    """On every core, with the libraries that msdetect uses."""

    def decode(job: tuple[Path, int]) -> None:
        file, top = job
        if file.suffix == ".jpg":
            cv2.imread(str(file))
            return
        with rasterio.Env(GDAL_CACHEMAX=8 << 20), rasterio.open(file) as raster:
            raster.read(window=((top, top + 256), (0, raster.width)))

    tops = [0] if len(files) > 1 else range(0, LAYOUT_SIDE, 256)
    started = time.perf_counter()
    list(ordered_map(decode, itertools.product(files, tops)))
    return time.perf_counter() - started


def _network_seconds(files: list[Path], model: Model) -> float:
    image, runtime = working_image(open_scene(files[0]), model.card)[0], open_runtime(model, "cpu")
    tiling = Tiling.of(image.window, TILE, OVERLAP)
    tiles = [image.read(tiling.window(index)).data for index in range(len(tiling))] * len(files)
    started = time.perf_counter()
    list(ordered_map(lambda tile: runtime.infer([tile]) and None, tiles))
    return time.perf_counter() - started


def _blotches(side: int, size: int) -> np.ndarray:
    """Smooth noise with a deviation of about 1, whose features have this size."""
    noise = np.random.default_rng(0).normal(size=(side // size + 1,) * 2).astype(np.float32)
    return cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)


def _clouds(size: int, edge: int) -> np.ndarray:
    """The share of the light that reaches the ground."""
    noise = _blotches(LIGHT_SIDE, size)
    shadow = (noise > np.median(noise)).astype(np.float32)
    return 1 - 0.75 * cv2.stackBlur(shadow, (2 * round(2.45 * edge) + 1,) * 2)  # Nearly a Gaussian, and far faster.


def resized(data: np.ndarray, factor: float) -> np.ndarray:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return np.stack([cv2.resize(plane, None, fx=factor, fy=factor, interpolation=method) for plane in data])


def _turned(data: np.ndarray, degrees: float) -> np.ndarray:
    side = data.shape[1]
    wider = round(side * (np.cos(np.radians(degrees)) + np.sin(np.radians(degrees))))
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), degrees, 1)
    turn[:, 2] += (wider - side) / 2
    return np.stack([cv2.warpAffine(plane, turn, (wider, wider)) for plane in data])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "parts", nargs="+", choices=["speed", "tiles", "values", "light", "geometry", "large", "layouts"]
    )
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--peers", nargs="*", default=["tuned", "sahi", "supervision"])
    bench = Bench(parser.parse_args())
    for part in bench.options.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
