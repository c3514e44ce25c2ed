"""Time the web app. It needs chromium on the PATH.

    python tools/benchmark_web.py mosaic FOLDER   # a simulated gigapixel mosaic with 100,000 plants
    python tools/benchmark_web.py loop IMAGE      # upload, first count, learnt count, 20 clicks, retrained count

FOLDER keeps the mosaic (about 400 MB) for the next run. IMAGE needs labels beside it.
"""

import argparse
import json
import os
import random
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
from playwright.sync_api import Browser, Page, sync_playwright
from rasterio.enums import Resampling

import msdetect
from msdetect.core.areas import Areas
from msdetect.core.corrections import Corrections
from msdetect.core.count import Count
from msdetect.core.files import atomic
from msdetect.core.plants import Plants
from msdetect.formats.vectors import read_areas
from msdetect.imagery.sources import open_scene
from msdetect.reporting.results import write_count

SIDE, PLANTS, PIECE = 31_744, 100_000, 512
WITH, WITHOUT, KNOWN = "mosaic.tif", "bare.tif", "counts/known"
TILES, CLICKS = 200, 20
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)
_ON_SCREEN = """async ([x, y]) => {
    const { map, place } = await import("/static/map.js");
    const [point, box] = [map.latLngToContainerPoint(place(x, y)), map.getContainer().getBoundingClientRect()];
    return [box.x + point.x, box.y + point.y];
}"""
_IS_DRAWN = """() => {
    const tiles = [...document.querySelectorAll('.leaflet-tile')];
    return tiles.length > 0 && tiles.every((tile) => tile.complete && tile.naturalWidth > 0);
}"""


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as driver:
        yield (browser := driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET))
        browser.close()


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
        Count(
            scene.path,
            scene.grid,
            covered,
            plants,
            bands=scene.bands,
            signature=scene.signature,
            model={"name": "truth"},
        ),
        folder / KNOWN,
    )


@contextmanager
def serving(folder: Path, **variables: str) -> Iterator[tuple[subprocess.Popen, httpx2.Client]]:
    command = [sys.executable, "-m", "msdetect", "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, env=os.environ | variables) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            with httpx2.Client(base_url=url, timeout=600, trust_env=False) as client:
                yield server, client
        finally:
            server.terminate()


@contextmanager
def visiting(folder: Path, **variables: str) -> Iterator[tuple[Page, httpx2.Client]]:
    with serving(folder, **variables) as (_, client), chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768}, locale="en-GB")
        page.set_default_timeout(600_000)
        page.goto(str(client.base_url))
        page.locator("body[aria-busy=false]").wait_for()
        yield page, client


def on_screen(page: Page, x: float, y: float) -> list[float]:
    """Where a point in the scene's pixels is in the browser's window."""
    return page.evaluate(_ON_SCREEN, [x, y])


def wait_for_jobs(client: httpx2.Client, name: str) -> dict:
    """Returns the server's view of the field."""
    while (view := client.get("/api/field", params={"name": name}).json()).get("busy"):
        time.sleep(0.1)
    return view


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
    page.select_option("#model", "starter")
    page.locator(".job", has_text="%").wait_for()
    tiles = tile_milliseconds(client, "tiles", 1, scene=WITH)
    start = time.perf_counter()
    with page.expect_response("**/api/tiles/**"):
        page.select_option("#view", "EXG")
    page.wait_for_function(_IS_DRAWN)
    seconds, progress = time.perf_counter() - start, page.inner_text(".job span")
    page.click(".job button")
    wait_for_jobs(client, WITH)
    return {"tile_ms": tiles, "change_of_view_s": round(seconds, 2), "cancelled_at": progress}


def mosaic(arguments: argparse.Namespace) -> dict[str, object]:
    folder = arguments.folder / "web-benchmark"
    if not folder.exists():
        with atomic(folder) as draft:
            draft.mkdir()
            make_mosaic(draft)
    for earlier in (folder / ".msdetect", folder / "reports", folder / "corrections", *(folder / "counts").glob("2*")):
        shutil.rmtree(earlier, ignore_errors=True)
    with tempfile.TemporaryDirectory() as cache, visiting(folder, MSDETECT_CACHE=cache) as (page, client):
        figures: dict[str, object] = {"first_view_s": first_view(page, WITH, has_count=True)}
        wait_for_jobs(client, WITH)
        figures["tile_ms"] = tile_milliseconds(client, "tiles", 0, scene=WITH)
        for layer in ("plants", "density"):
            figures[f"{layer}_tile_ms"] = tile_milliseconds(client, f"layers/{layer}", 0, result=KNOWN)
        figures["click_to_total_s"] = click_to_total(client)
        figures["while_counting"] = while_counting(page, client)
        figures["first_view_without_overviews_s"] = first_view(page, WITHOUT, has_count=False)
        figures["tile_from_cache_ms"] = tile_milliseconds(client, "tiles", 0, scene=WITHOUT)
    return figures


def click_to_total(client: httpx2.Client) -> float:
    field, start = {"name": WITH}, time.perf_counter()
    client.post("/api/field/edits", params=field, json={"added": [{"box": [100, 100, 120, 120]}]}).raise_for_status()
    client.get("/api/field", params=field).raise_for_status()
    seconds = time.perf_counter() - start
    wait_for_jobs(client, WITH)
    return round(seconds, 2)


def loop(arguments: argparse.Namespace) -> dict[str, object]:
    """The labels choose the clicks. The last score leaves out the corrections, but not the ground around them."""
    (labelled,) = msdetect.find_labelled(arguments.image)
    truth, figures = labelled.labels.plants, {}
    with tempfile.TemporaryDirectory() as folder, visiting(Path(folder)) as (page, client):

        def record(stage: str, model: str, start: float) -> Plants:
            page.locator("#counted-by", has_text=model).wait_for()
            seconds, view = time.perf_counter() - start, client.get("/api/field", params={"name": name}).json()
            plants = msdetect.read_count(Path(folder, view["result"]["result"])).uncorrected.plants
            wrong = Corrections.to_match(plants, labelled.scene.grid.window, truth)
            counts = {"count": len(plants), "missed": len(wrong.added), "false": len(wrong.removed)}
            figures[stage] = {"seconds": round(seconds, 1), **counts}
            return plants

        time.sleep(arguments.pause)
        name, start = f"uploads/{arguments.image.stem}/{arguments.image.name}", time.perf_counter()
        page.set_input_files("#upload", arguments.image)
        record("first_count", "starter", start)
        wrong = Corrections.to_match(record("learnt", "-auto-", start), labelled.scene.grid.window, truth)
        wait_for_jobs(client, name)
        page.click("#tab-correct")
        page.locator("#correct-hint", has_text="missed plant").wait_for()
        mistakes = [("add", point) for point in wrong.added.centres.tolist()]
        mistakes += [("remove", point) for point in wrong.removed.centres.tolist()]
        for tool, point in sorted(random.Random(0).sample(mistakes, min(CLICKS, len(mistakes)))):
            page.check(f"[value={tool}]")
            page.mouse.click(*on_screen(page, *point))
        start = time.perf_counter()
        page.locator("#not-better:visible, #counted-by:has-text('-corrected-')").first.wait_for()
        record("after_clicks", "", start)
    return {"labelled": len(truth), **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    (of_mosaic := commands.add_parser("mosaic")).set_defaults(run=mosaic)
    of_mosaic.add_argument("folder", type=Path)
    (of_loop := commands.add_parser("loop")).set_defaults(run=loop)
    of_loop.add_argument("image", type=Path)
    of_loop.add_argument("--pause", type=float, default=5, help="Seconds between opening the page and the upload.")
    arguments = parser.parse_args()
    print(json.dumps(arguments.run(arguments), indent=2))


if __name__ == "__main__":
    main()
