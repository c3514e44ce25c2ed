"""In Chromium: corrections, patches, and the model that follows them."""

import json
import re

from playwright.sync_api import expect

import msdetect
from msdetect.labels.patches import list_patches
from tests.web.browsing import PLANTS
from tests.web.grounds import lattice

EDITS = "**/api/field/edits?*"
SOIL = [(40, 40), (120, 80), (200, 160)]  # Between the plants.


def test_clicks_change_every_total_and_download_and_outlast_a_recount(visitor):
    name = visitor.image(counted=False)
    visitor.model()
    page = visitor.open(name)
    page.dblclick("#count")
    counted = visitor.total()
    visitor.correcting(name)
    for point in (*SOIL, (100, 100)):
        visitor.click(*point)
    visitor.sees_total(counted + 2)
    visitor.sees("#by-hand", "3 added, 1 removed")

    page.click("#tab-report")
    _, files = visitor.archive()
    for figures in (json.loads(files["count/result.json"]), json.loads(files["report/report.json"])):
        assert (figures["count"], figures["by_hand"]) == (counted + 2, {"added": 3, "removed": 1})
    assert len(files["count/plants.csv"].splitlines()) == 1 + counted + 2
    assert len(visitor.wait_for_jobs(name)["scene"]["results"]) == 1  # The double click started one count.
    assert msdetect.count(visitor.root / name, project=visitor.root)["count"] == counted + 2

    page.click("#tab-correct")
    page.click("#undo")
    visitor.sees("#by-hand", "3 added, 0 removed")
    page.click("#forget")
    visitor.sees_total(counted)
    visitor.wait_for_jobs(name)
    assert msdetect.count(visitor.root / name, project=visitor.root)["count"] == counted


def test_a_tap_beside_a_plant_adds_its_neighbour(visitor):
    page = visitor.correcting(visitor.image())
    visitor.click(105, 100)  # Well inside its box of 20 pixels, and just off its dot.
    visitor.sees_total(PLANTS + 1)
    page.check("[value=remove]")
    visitor.click(186, 100)
    visitor.sees("#by-hand", "1 added, 1 removed")


def test_a_completed_patch_changes_the_count(visitor):
    page = visitor.correcting(visitor.image())
    visitor.cut_patch(170, 150)
    for point in SOIL:
        visitor.click(*point)
    page.keyboard.press("c")
    visitor.sees_total(PLANTS + 3)
    page.click("#tab-report")
    assert json.loads(visitor.archive()[1]["report/report.json"])["count"] == PLANTS + 3


def test_a_refused_save_is_shown_and_tried_again_even_after_a_reload(visitor):
    page = visitor.correcting(visitor.image())
    visitor.cut_patch(170, 150)
    (cut,) = list_patches(visitor.root / "labels")
    page.route(EDITS, lambda route: route.fulfill(status=500, json={"detail": "The disk is full."}))
    visitor.click(*SOIL[1])
    page.click("#complete")
    visitor.reload()
    visitor.sees("#saved", "Not saved")
    visitor.sees("#unsaved", "The disk is full.")
    visitor.sees("#patches", f"{len(cut.plants) + 1} plantsunfinished")

    page.unroute(EDITS)
    page.click("#save-again")
    visitor.sees("#patches", "✓ complete")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert len(list_patches(visitor.root / "labels")[0].plants) == len(cut.plants) + 1


def test_edits_after_a_lost_answer_are_all_kept(visitor):
    page = visitor.correcting(visitor.image())
    visitor.cut_patch(170, 150)
    (cut,) = list_patches(visitor.root / "labels")
    page.route(EDITS, lambda route: (route.fetch(), route.abort()), times=1)
    visitor.click(*SOIL[0])
    visitor.sees("#saved", "Not saved")
    visitor.click(*SOIL[1])
    visitor.click(*SOIL[2])
    expect(page.locator("#saved")).to_have_text("Saved")
    assert len(list_patches(visitor.root / "labels")[0].plants) == len(cut.plants) + 3
    expect(page.locator("#alert")).to_be_hidden()


def test_patches_keep_their_numbers_and_a_cleared_one_comes_back(visitor):
    page = visitor.correcting(visitor.image(size=(1000, 200)))
    for x in (900, 20):  # The second comes first by its file's name, and is cut short of the first.
        visitor.cut_patch(x, 110)
        page.click("#leave")
        expect(page.locator("#cut")).to_be_visible()
    page.click("#patches button >> nth=0")
    visitor.sees("#patch-title", "Patch 1")
    title = page.inner_text("#patch-title")
    page.click("#clear")
    visitor.sees("#patch-title", "Patch 1 · 0 plants")
    assert "Remove every dot" in visitor.questions[0]

    visitor.reload()
    expect(page.locator("#patches span")).to_have_text(["Patch 1 · 0 plants", re.compile("Patch 2 · [1-9]")])
    page.click("#undo")
    visitor.sees("#patch-title", title)


def test_a_patch_beyond_a_trial_has_suggestions_throughout(visitor):
    name = visitor.image(counted=False)
    visitor.model()
    page = visitor.open(name)
    page.click("#try")
    visitor.sees("#headline", "trial area")
    trial = visitor.total()
    visitor.correcting(name)
    visitor.cut_patch(130, 90)
    (patch,) = list_patches(visitor.root / "labels")
    left, top, right, bottom = patch.link.window
    standing = sum(left < x < right and top < y < bottom for x, y in lattice(400, 320))
    assert len(patch.plants) >= 0.9 * standing > 1.5 * trial


def test_a_dropped_field_is_counted_then_learnt_and_then_follows_the_clicks(visitor):
    name = visitor.image(counted=False)
    visitor.set_up(name, minutes=0.02)
    page = visitor.open(name)
    page.click("#count")
    visitor.sees("#counted-by", "starter")
    visitor.sees("#counted-by", "-auto-")
    visitor.wait_for_jobs(name)
    counted = visitor.total()

    page.click("#tab-correct")
    visitor.sees("#correct-hint", "Click a missed plant")
    page.check("[value=remove]")
    for x in range(20, 400, 40):
        visitor.click(x, 100)
    visitor.sees_total(counted - 10)
    visitor.sees("#jobs", "Learning from")
    view = visitor.wait_for_jobs(name)
    learnt = view["outcomes"]["learn_corrections"]["model"]
    visitor.sees(*(("#counted-by", "field-corrected-1.msd") if learnt else ("#not-better", "unchanged")))
    assert visitor.client.get("/api/field/plants", params={"name": name, "area": [0, 98, 400, 102]}).json() == []


def test_training_learns_from_the_chosen_images_and_outlasts_the_tab(visitor):
    visitor.model()
    names = [
        visitor.image(crop, size=(width, 320)) for crop, width in (("olive", 400), ("maize", 440), ("lettuce", 480))
    ]
    for name in names:
        count = {"scene": name, "point": [170, 150], "result": f"counts/{name.split('/')[1][:-4]}"}
        patch = visitor.client.post("/api/patches", json=count).json()
        saved = {key: patch[key] for key in ("patch", "revision", "plants")} | {"complete": True}
        visitor.client.put("/api/patches", json=saved).raise_for_status()
    visitor.wait_for_jobs(names[0])
    renamed = (visitor.root / names[0]).rename(visitor.root / visitor.folder / "grove.tif")
    (visitor.root / names[2]).unlink()

    page = visitor.correcting(f"{visitor.folder}/{renamed.name}")
    visitor.sees("#patches", "✓ complete")
    expect(page.get_by_role("checkbox", name="grove.tif")).to_be_checked()
    expect(page.get_by_role("checkbox", name="maize.tif")).not_to_be_checked()
    page.fill("#minutes", "0.05")
    page.click("#train")
    visitor.sees("#jobs", "Cancel")

    page = visitor.come_back()
    visitor.sees("#jobs", "Cancel")
    visitor.sees("#comparison", "Old model")
    (model,) = set((visitor.root / "models").iterdir()) - {visitor.root / "models" / "general.msd"}
    signatures = {ground.scene for ground in msdetect.load_model(model).card.labelled_ground}
    assert signatures == {msdetect.open_scene(renamed).signature}
    visitor.sees("#counted-by", model.name)
    visitor.reload()
    expect(page.locator("#model")).to_have_value(f"models/{model.name}")

    page.click("#tab-open")
    page.click("#files-part summary")
    page.locator("#project-files li", has_text="labels/corrections/lettuce").get_by_text("Delete").click()
    expect(page.locator("#project-files")).not_to_contain_text("labels/")
    assert len(list_patches(visitor.root / "labels")) == 2
