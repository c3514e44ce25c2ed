"""In Chromium: uploads, many images, two dates, the error bar, plots, files and the two languages."""

import csv
import io
import json
import re

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from msdetect.formats.vectors import read_areas
from tests.web.browsing import PLANTS, SIZE
from tests.web.grounds import lattice, write_field, write_raster
from tools.benchmark_web import on_screen

PLOT_NAME = "<img src=x onerror=alert(1)>"


def test_uploaded_photographs_are_all_counted_and_a_correction_reaches_their_table(visitor, tmp_path):
    visitor.model()
    page = visitor.open()
    files = [
        write_field(tmp_path / f"plot-{n}.tif", lattice(*SIZE)[n * 10 :], SIZE, [visitor.seed, n]) for n in range(3)
    ]
    page.set_input_files("#upload", files)
    visitor.sees("#headline", "plants in 3 images")
    total = visitor.total()
    page.click("#gallery button >> nth=1")
    visitor.sees("#correct-hint", "Click a missed plant")
    visitor.click(200, 160)
    visitor.sees("#by-hand", "1 added")

    page.go_back()
    visitor.sees_total(total + 1)
    page.click("#tab-report")
    expect(page.locator("#scene-table tr")).to_have_count(1 + 3)
    _, texts = visitor.archive()
    assert sum(int(line["count"]) for line in csv.DictReader(io.StringIO(texts["count/scenes.csv"]))) == total + 1
    assert json.loads(texts["report/report.json"])["count"] == total + 1


def test_two_flights_become_two_scenes_and_half_a_photograph_is_refused(visitor, tmp_path):
    visitor.model()  # It lacks these bands, so the counts that start end at once.
    visitor.page.route("**/api/field/count?*", lambda route: route.fulfill(status=202, json={}))
    page, rng = visitor.open(), np.random.default_rng(visitor.seed)
    names = [tmp_path / f"{flight}_{band}.tif" for flight in ("may", "june") for band in ("red", "nir")]
    page.set_input_files(
        "#upload", [write_raster(name, rng.integers(1, 999, (1, 64, 64), np.uint16)) for name in names]
    )
    visitor.sees("#caption", "may")
    page.click("#tab-open")
    expect(page.locator("#scenes span")).to_have_text(["june", "may"])
    expect(page.locator("#problems")).to_be_empty()

    Image.fromarray(rng.integers(0, 255, (200, 200, 3), np.uint8)).save(whole := io.BytesIO(), "JPEG")
    half = whole.getvalue()[: whole.tell() // 2]
    page.set_input_files("#upload", {"name": "half.jpg", "mimeType": "image/jpeg", "buffer": half})
    visitor.sees("#alert", "half.jpg")
    assert not list(visitor.root.rglob("half*"))


def test_two_dates_are_compared(visitor):
    centres = lattice(*SIZE) + np.random.default_rng(0).normal(0, 2, (PLANTS, 2))
    visitor.image("may", centres, is_placed=True)
    page = visitor.open(visitor.image("june", np.delete(centres, [13, 27, 44, 61], axis=0), is_placed=True), "report")
    page.click("#dates-part summary")
    page.select_option("#earlier", "counts/may")
    expect(page.locator("#date-table tr").last.locator("td")).to_have_text(["june", "76", "4", "0", "95"])
    expect(page.locator("#layer-lost")).to_be_checked()


def test_the_error_bars_patches_are_checked_on_the_map(visitor):
    name = visitor.image(size=(660, 440))
    page = visitor.open(name, "report")
    page.click("#check-part summary")
    page.click("#check-draw")
    visitor.sees("#check-progress", "0 of 6")
    page.click("#check-next")
    for number in range(1, 7):
        visitor.sees("#patch-title", f"Check {number}")
        if number == 1:
            left, top, right, bottom = visitor.client.get("/api/field/patches", params={"name": name}).json()[0][
                "window"
            ]
            visitor.click(40 * round((left + right) / 80), 40 * round((top + bottom) / 80))
        page.click("#complete")
    total = len(lattice(660, 440))
    visitor.sees("#interval", f"About {total + 1} plants")
    visitor.sees_total(total)


def test_plots_are_found_numbered_moved_and_used(visitor):
    corners = [(x, y) for y in (40, 260) for x in (40, 260, 480)]
    centres = [(left + x, top + y) for left, top in corners for x, y in lattice(144, 144, 24)]
    name = visitor.image(centres=centres, size=(664, 444), is_placed=True)
    page = visitor.open(name, "plots")
    page.click("#panel-plots summary")
    page.fill("#plots-first", "101")
    page.click("#find-plots")
    expect(page.locator(".plot-label")).to_have_text([str(number) for number in range(101, 107)])
    draft = visitor.root / visitor.wait_for_jobs(name)["settings"]["draft_plots"]
    before = read_areas(draft).shapes

    page.mouse.move(*on_screen(page, 112, 112))
    page.mouse.down()
    page.mouse.move(*on_screen(page, 160, 112), steps=4)
    with page.expect_response("**/api/field/plots/move?*"):
        page.mouse.up()
    moves = [new.centroid.distance(old.centroid) > 1e-7 for old, new in zip(before, read_areas(draft).shapes)]
    assert moves == [True] + [False] * 5

    document = json.loads(draft.read_bytes())
    document["features"][5]["properties"]["plot"] = PLOT_NAME
    draft.write_text(json.dumps(document), encoding="utf-8")
    visitor.reload()
    expect(page.locator(".plot-label").last).to_have_text(PLOT_NAME)
    page.click("#use-plots")
    page.click("#tab-report")
    expect(page.locator("#plot-table tr td:nth-child(2)")).to_have_text(["24"] + ["36"] * 5)
    visitor.sees("#plot-table", PLOT_NAME)


def test_a_renamed_image_keeps_its_count_and_figures_and_can_be_deleted(visitor):
    name = visitor.image()
    visitor.set_up(name, planted=2 * PLANTS)
    page = visitor.open(name)
    visitor.wait_for_jobs(name)
    page.click("#tab-open")
    page.click("#files-part summary")
    visitor.answer = "北田"
    page.locator("#project-files li", has_text=name).get_by_text("Rename").click()
    visitor.sees("#caption", "北田.tif")
    page.click("#tab-report")
    visitor.sees("#emergence", "50%")
    assert json.loads(visitor.archive()[1]["count/result.json"])["source"].endswith("北田.tif")

    page.click("#tab-open")
    page.locator("#project-files li", has_text=f"{visitor.folder}/北田.tif").get_by_text("Delete").click()
    visitor.sees("#scenes", "no imagery")
    assert "recycle bin" in visitor.questions[-1] and not list((visitor.root / visitor.folder).iterdir())


def test_a_warning_shows_once_without_commands_and_the_report_is_in_the_pages_language(visitor):
    doubt = "The count may be far off. Correct a few patches with `msdetect label`."
    name = visitor.image(doubts=(doubt,))
    page = visitor.open(name, "report")
    expect(page.locator("#report-download")).to_be_visible()
    expect(page.locator("#panel-report .warning", has_text="far off")).to_have_text(["The count may be far off."])
    page.click("#language")
    visitor.sees("#figures", "缺苗数")
    assert re.search('<html lang="zh', visitor.download("#report-download").path().read_text(encoding="utf-8"))
