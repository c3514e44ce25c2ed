import json
import re
import shutil
import zipfile

import pytest
from playwright.sync_api import expect

from msdetect.core.files import atomic
from msdetect.labels.patches import list_patches
from tools.benchmark_web import chromium

SLOW_MS = 120_000
PLOT_NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with chromium() as page:
        faults, hosts = [], set()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append((message.text, message.location)))
        page.on("request", lambda request: hosts.add(request.url.split(":")[1]))
        page.set_default_timeout(SLOW_MS)
        expect.set_options(timeout=20_000)
        yield page
        assert not faults and hosts == {"//127.0.0.1"}


def click_map(page, *shares):
    """Click at (across, down) shares of the square in the middle of the map."""
    box = page.locator("#map").bounding_box()
    for across, down in shares:
        page.mouse.click(box["x"] + box["width"] / 2 + (across - 0.5) * box["height"], box["y"] + down * box["height"])


def count_shown(page, model):
    page.locator("#headline", has_text=model).wait_for()
    page.locator("#report-download").wait_for()
    return int(page.inner_text("#total").replace(",", ""))


def test_from_upload_through_correction_and_retraining_to_the_report(page, serve, project, field, cli, chat, tmp_path):
    _, client = serve("--assistant-url", chat.url, "--assistant-model", "vision")
    page.goto(str(client.base_url))
    expect(page.locator("#upload-hint")).to_contain_text("20 GB")
    page.set_input_files("#upload", field / "plot.tif")
    page.locator(".scene .leaflet-tile-loaded").first.wait_for()
    page.click("#try")
    page.locator("#headline", has_text="trial area").wait_for()
    trial = int(page.inner_text("#total"))
    page.click("#trial-count")
    command = ("count", "uploads/plot/plot.tif", "--model")
    assert 0 < trial < count_shown(page, "starter") == cli(*command, "starter", cwd=project)["count"]

    page.click("#tab-correct")
    click_map(page, (0.5, 0.5))
    page.locator("#editor").wait_for()
    (patch,) = list_patches(project / "labels")
    suggested = len(patch.plants)
    window = patch.link.window
    plant = min(patch.drawing.labels().plants.centres, key=lambda centre: abs(centre - window.height / 2).sum())
    margin = 68 / page.locator("#map").bounding_box()["height"]
    spot = 0.5 + (plant - (window.width / 2, window.height / 2)) / window.height * (1 - 2 * margin)
    for step, change in ((spot, -1), (spot, 0), ("Control+z", -1), ("Control+z", 0), ("Control+y", -1), (spot, 0)):
        page.keyboard.press(step) if isinstance(step, str) else click_map(page, step)
        expect(page.locator("#patch-title")).to_contain_text(f" {suggested + change} plants")
        expect(page.locator("#saved")).to_have_text("Saved")
        assert len(list_patches(project / "labels")[0].plants) == suggested + change
    with page.expect_response("**/api/patches?"):
        page.keyboard.press("c")
    expect(page.locator("#patches")).to_contain_text("complete")

    page.fill("#minutes", "0.1")
    page.click("#train")
    page.locator(".job").wait_for()
    page.reload()  # Training goes on, and the page finds it again.
    page.locator("#trained, #alert").filter(visible=True).wait_for()
    _, old, new = page.locator("#comparison tr", has_text="Plants labelled").inner_text().split("\t")
    assert 0 < int(old) == int(new) < suggested

    page.click("#tab-count")
    page.click("#draw-plots")
    click_map(page, (0.15, 0.15), (0.8, 0.15), (0.8, 0.85), (0.15, 0.85))
    page.fill("#grid-rows", "2")
    page.click("#drawing-save")
    expect(page.locator("#plots")).to_have_value(re.compile("plots-1"))
    plots = project / page.input_value("#plots")
    document = json.loads(plots.read_bytes())
    document["features"][0]["properties"]["plot"] = PLOT_NAME
    with atomic(plots) as edited:  # The map may be reading it just now.
        edited.write_text(json.dumps(document), encoding="utf-8")
    page.click("#tab-correct")
    page.click("#use-model")
    (model,) = (project / "models").iterdir()
    total = count_shown(page, model.name)
    assert total == cli(*command, model, "--plots", plots, cwd=project)["count"] > 0
    expect(page.locator("#plot-table tr")).to_have_count(1 + 8)
    expect(page.locator("#plot-table")).to_contain_text(PLOT_NAME)
    page.fill("#seeds", str(2 * total))
    expect(page.locator("#emergence")).to_contain_text("50%")
    for link in ("#report-download", "#archive"):
        with page.expect_download() as started:
            page.click(link)
        started.value.save_as(tmp_path / started.value.suggested_filename)
    with zipfile.ZipFile(tmp_path / "msdetect-results.zip") as archive:
        assert json.loads(archive.read("report/report.json"))["count"] == total
        assert archive.read("report/report.html") == (tmp_path / "report.html").read_bytes()
        assert {"count/plants.csv", "report/plots.xlsx"} <= set(archive.namelist())

    page.click("#language")
    page.get_by_role("tab", name="助手").click()
    page.click("#builder summary")
    page.fill("#field-soil", "黑土")
    page.click("#build")
    assert not chat.requests
    chat.may_go_on.clear()
    page.click("#send")
    expect(page.locator("#chat .assistant")).to_have_text("The stand")
    chat.may_go_on.set()
    expect(page.locator("#chat .assistant")).to_have_text("The stand is <b>even</b>.")
    sent = chat.requests[0]["messages"][0]["content"][1]["text"]
    assert "土壤：黑土" in sent and f'"count": {total}' in sent and '"emergence_percent": 50' in sent
