"""In Chromium: what a reload, the Back button or a closed tab must not lose."""

import csv
import io
import json
import re
import time

import numpy as np
from playwright.sync_api import expect

from msdetect.counting.starter import starter_for
from tests.web.browsing import PLANTS
from tests.web.grounds import write_raster

CORNERS = [(0, 0), (400, 0), (400, 320), (0, 320)]
KEY = "sk-made-up-for-this-test"


def test_plots_sowing_and_spacing_stay_with_their_field(visitor):
    name, other = visitor.image(is_placed=True), visitor.image("other", is_placed=True)
    visitor.model()
    grid = {"scene": name, "corners": CORNERS, "rows": 1, "columns": 2}
    plots = visitor.client.post("/api/shapes/plots", json=grid).json()["shapes"]
    (visitor.root / visitor.folder / "sown.csv").write_text("plot,seeds\n1,50\n2,80\n")
    page = visitor.open(name, "plots")
    page.select_option("#plots", plots)
    page.click("#tab-report")
    page.click("#sowing-part summary")
    page.select_option("#sowing", f"{visitor.folder}/sown.csv")
    page.fill("#row-spacing", "1.05")
    visitor.reload()
    page.click("#sowing-part summary")
    page.fill("#plant-spacing", "0.95")
    visitor.sees("#figures", "Row spacing1.05 mPlant spacing0.95 m")
    expect(page.locator("#plot-table tr")).to_have_text(
        [re.compile("Emergence"), re.compile("^1400?80"), re.compile("^2400?50")]
    )

    page.click("#tab-count")
    page.click("#count")
    visitor.sees("#counted-by", "general.msd")
    page.click("#tab-report")
    report = json.loads(visitor.archive()[1]["report/report.json"])
    assert (report["seeds_sown"], report["row_spacing"], report["plant_spacing"]) == (130, 1.05, 0.95)

    visitor.open(other, "report")
    visitor.sees("#caption", "other.tif")
    for control in ("#plots", "#sowing", "#row-spacing"):
        expect(page.locator(control)).to_have_value("")
    assert "seeds_sown" not in json.loads(visitor.archive()[1]["report/report.json"])


def test_typed_figures_and_a_spacing_in_pixels_reach_the_downloads(visitor):
    page = visitor.open(visitor.image("north"), "report")
    page.fill("#seeds", str(2 * PLANTS))
    page.fill("#manual", "100")
    page.click("#sowing-part summary")
    page.select_option("#spacing-unit", "px")
    page.fill("#plant-spacing", "38")
    visitor.reload()
    expect(page.locator("#manual")).to_have_value("100")
    visitor.sees("#emergence", "Emergence by this count50%")
    visitor.sees("#figures", "Plant spacing38 px")

    title, files = visitor.archive()
    (figures,), report = csv.DictReader(io.StringIO(files["figures.csv"])), json.loads(files["report/report.json"])
    assert (figures["seeds_sown"], figures["manual_count"]) == (str(2 * PLANTS), "100")
    assert (report["planted"], report["hand_counts"]["hand_count"]) == (2 * PLANTS, 100)
    assert (title, visitor.download("#report-download").suggested_filename) == (
        "north-results.zip",
        "north-report.html",
    )


def test_an_uploaded_model_stays_chosen_and_one_for_other_bands_is_not_taken(visitor, tmp_path):
    name, other = visitor.image(), visitor.image("other")
    page = visitor.open(name)
    expect(page.locator("#model")).to_have_value("auto")
    page.set_input_files("#upload", visitor.model(tmp_path / "mine.msd"))
    expect(page.locator("#model")).to_have_value("uploads/mine/mine.msd")
    starter_for(("R", "G", "B")).with_changes(bands=("NIR", "RE", "NR")).save(visitor.root / "models" / "newer.msd")
    visitor.reload()
    expect(page.locator("#model")).to_have_value("uploads/mine/mine.msd")
    visitor.open(other)
    visitor.sees("#caption", "other.tif")
    expect(page.locator("#model")).to_have_value("uploads/mine/mine.msd")


def test_a_count_goes_on_to_its_report_with_the_tab_closed(visitor):
    name = visitor.image(counted=False)
    visitor.model()
    page = visitor.open(name)
    with page.expect_response("**/api/field/count?*"):
        page.click("#count")
    page.close()
    while not list(visitor.root.glob("reports/*/report.html")):
        time.sleep(0.1)
    page = visitor.come_back()
    assert visitor.total() > PLANTS / 2
    page.click("#tab-report")
    expect(page.locator("#report-download")).to_be_visible()


def test_band_names_are_checked_and_remembered(visitor):
    name = f"{visitor.folder}/five.tif"
    (visitor.root / visitor.folder).mkdir()
    write_raster(visitor.root / name, np.random.default_rng(0).integers(1, 4000, (5, 40, 40), np.uint16))
    page = visitor.open(name)
    page.fill("#bands", "NB NG NR RE NRI")
    page.press("#bands", "Enter")
    visitor.sees("#alert", "no band called 'NRI'")
    assert "--" not in page.inner_text("#bands-form")
    page.fill("#bands", "NB NG NR RE NIR")
    page.press("#bands", "Enter")
    page.select_option("#view", "NDVI")
    visitor.sees("#scale", "-0.9")

    page = visitor.come_back()
    expect(page.locator("#view")).to_have_value("NDVI")
    expect(page.locator("#bands-form")).to_be_hidden()


def test_back_stays_in_the_app_and_a_reload_keeps_a_drawing(visitor):
    visitor.image()
    page = visitor.open()
    page.click("#scenes button")
    page.click("#draw-boundary")
    visitor.click(2, 2)
    visitor.click(200, 2)
    visitor.reload()
    visitor.click(200, 318)
    visitor.click(2, 318)
    page.click("#boundary-save")
    expect(page.locator("#boundary")).to_have_value(re.compile("field-boundary-1"))
    page.click("#tab-report")
    assert json.loads(visitor.archive()[1]["report/report.json"])["count"] == PLANTS / 2
    for tab in ("count", "open"):
        page.go_back()
        expect(page.locator(f"#panel-{tab}")).to_be_visible()


def test_the_assistant_is_set_up_in_the_page_and_its_chat_is_kept(visitor, chat):
    page, answers = visitor.open(visitor.image(), "ask"), []
    page.on("response", lambda response: "/api/project" in response.url and answers.append(response.text()))
    for part, text in (("url", chat.url), ("model", "vision"), ("key", KEY)):
        page.fill(f"#assistant-{part}", text)
    page.click("#assistant-save")
    page.click("#builder summary")
    page.fill("#field-soil", "黑土")
    page.click("#build")
    expect(page.locator("#send")).to_be_enabled()
    assert answers and not any(KEY in answer for answer in answers) and not chat.requests

    chat.finish_reason = "length"
    chat.may_go_on.clear()
    page = visitor.come_back()
    page.click("#send")
    visitor.sees("#chat .assistant", "The stand")
    visitor.reload()
    chat.may_go_on.set()
    visitor.sees("#chat .assistant", "The stand is <b>even</b>.")
    visitor.sees("#chat .warning", "cut short")
    visitor.reload()
    expect(page.locator("#chat p")).to_have_text(
        [re.compile("Soil: 黑土"), re.compile("even"), re.compile("cut short")]
    )
    (sent,) = chat.requests
    assert (
        sent["authorization"] == f"Bearer {KEY}" and f'"count": {PLANTS}' in sent["messages"][0]["content"][1]["text"]
    )
    assert KEY not in page.content() and not any(KEY in file.read_text() for file in visitor.root.rglob("*.json"))
