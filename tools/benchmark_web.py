"""Time the web app on a simulated gigapixel mosaic with 100,000 plants.

    python tools/benchmark_web.py FOLDER

FOLDER keeps the mosaic (about 400 MB) for the next run. It needs chromium on the PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
import numpy as np
import rasterio
import shapely
from playwright.sync_api import Page, sync_playwright
from rasterio.enums import Resampling

import msdetect
from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.files import atomic
from msdetect.core.plants import Plants
from msdetect.formats.vectors import read_areas
from msdetect.imagery.sources import open_scene
from msdetect.reporting.results import write_count

SIDE, PLANTS, PIECE = 31_744, 100_000, 512
WITH, WITHOUT, KNOWN = "mosaic.tif", "bare.tif", "counts/known"
TILES = 200
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)
_IS_DRAWN = """() => {
    const tiles = [...document.querySelectorAll('.leaflet-tile')];
    return tiles.length > 0 && tiles.every((tile) => tile.complete && tile.naturalWidth > 0);
}"""


@contextmanager
def chromium(width: int = 1366, height: int = 768) -> Iterator[Page]:
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET) as b,
    ):
        yield b.new_page(viewport={"width": width, "height": height}, locale="en-GB")


def make_mosaic(folder: Path) -> None:
    """One simulated piece, repeated. The second name for it is a hard link, which has no overviews beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        field = msdetect.simulate(scratch, size=30)
        with rasterio.open(field["plot"]) as plot:
            piece = plot.read([1, 2, 3], window=((0, PIECE), (0, PIECE))).astype(np.uint8)
            place = {"crs": plot.crs, "transform": plot.transform}
        labels = read_areas(field["truth_labels"]).in_pixels(open_scene(field["plot"]).grid)
    layout = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "bigtiff": "yes"}
    strip = np.tile(piece, SIDE // PIECE)
    with rasterio.open(folder / WITH, "w", "GTiff", SIDE, SIDE, 3, dtype="uint8", **place, **layout) as mosaic:
        for top in range(0, SIDE, PIECE):
            mosaic.write(strip, window=((top, top + PIECE), (0, SIDE)))
    os.link(folder / WITH, folder / WITHOUT)
    with rasterio.Env(TIFF_USE_OVR=True, COMPRESS_OVERVIEW="JPEG"), rasterio.open(folder / WITH, "r+") as mosaic:
        mosaic.build_overviews([2**level for level in range(1, 8)], Resampling.average)
    write_plants(folder, Plants.from_boxes(shapely.bounds(labels.shapes[:-1])))


def write_plants(folder: Path, plants: Plants) -> None:
    """A count of 100,000 of the mosaic's true plants, to draw."""
    plants = plants[(plants.centres < PIECE).all(axis=1)]
    steps = range(0, SIDE, PIECE)
    plants = Plants.join([plants.moved((x, y)) for y in steps for x in steps])
    plants = plants[np.random.default_rng(0).permutation(len(plants))[:PLANTS]]
    scene = open_scene(folder / WITH)
    covered = Areas.of([shapely.box(*scene.grid.window)])
    write_count(
        Count(scene.path, scene.grid, covered, plants, bands=scene.bands, model={"name": "truth"}), folder / KNOWN
    )


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[httpx2.Client]:
    command = [sys.executable, "-m", "msdetect", "serve", "--port", "0", "--json", *options]
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"MSDETECT_CACHE": cache}
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, env=variables) as server:
            try:
                yield httpx2.Client(base_url=json.loads(server.stdout.readline())["url"], timeout=600, trust_env=False)
            finally:
                server.terminate()


def first_view(page: Page, scene: str, has_count: bool) -> float:
    """Seconds from the click on a scene until every tile on screen is there, its plants' included."""
    page.click("#tab-open")
    button = page.locator("#scenes button", has_text=scene)
    button.wait_for()
    start = time.perf_counter()
    button.click()
    page.locator("#caption", has_text=scene).wait_for()
    if has_count:
        page.locator("#layer-plants").wait_for()
    page.wait_for_function(_IS_DRAWN)
    return round(time.perf_counter() - start, 2)


def tile_milliseconds(client: httpx2.Client, path: str, seed: int, **query: str) -> dict[str, float]:
    """Of tiles at random places and zooms."""
    rng, times = np.random.default_rng(seed), []
    for zoom in rng.integers(0, 8, TILES).tolist():
        x, y = rng.integers(0, SIDE, 2) // (256 << zoom)
        start = time.perf_counter()
        client.get(f"/api/{path}/{-zoom}/{x}/{y}", params=query).raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return dict(zip(("median", "p95"), np.percentile(times, (50, 95)).round(1).tolist()))


def while_counting(page: Page, client: httpx2.Client) -> dict[str, object]:
    page.click("#count")
    page.locator(".job", has_text="%").wait_for()
    tiles = tile_milliseconds(client, "tiles", 1, scene=WITH)
    start = time.perf_counter()
    with page.expect_response("**/api/tiles/**"):
        page.select_option("#view", "EXG")
    page.wait_for_function(_IS_DRAWN)
    seconds, progress = time.perf_counter() - start, page.inner_text(".job span")
    page.click(".job button")
    page.locator(".job").wait_for(state="detached")
    return {"tile_ms": tiles, "change_of_view_s": round(seconds, 2), "cancelled_at": progress}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder / "web-benchmark"
    if not folder.exists():
        with atomic(folder) as draft:
            draft.mkdir()
            make_mosaic(draft)
    with serving(folder) as client, chromium() as page:
        page.set_default_timeout(600_000)
        page.goto(str(client.base_url))
        figures: dict[str, object] = {"first_view_s": first_view(page, WITH, has_count=True)}
        figures["tile_ms"] = tile_milliseconds(client, "tiles", 0, scene=WITH)
        for layer in ("plants", "density"):
            figures[f"{layer}_tile_ms"] = tile_milliseconds(client, f"layers/{layer}", 0, result=KNOWN)
        figures["while_counting"] = while_counting(page, client)
        figures["first_view_without_overviews_s"] = first_view(page, WITHOUT, has_count=False)
        figures["tile_from_cache_ms"] = tile_milliseconds(client, "tiles", 0, scene=WITHOUT)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
