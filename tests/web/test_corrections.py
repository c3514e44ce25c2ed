import itertools

import numpy as np
import pytest
import shapely

from msdetect.labels.dataset import NoLabels, find_labelled
from tests.web.grounds import write_known_count, write_raster


@pytest.fixture
def start(api, project):
    write_raster(project / "plain.tif", np.full((3, 1200, 1200), 90, np.uint8))
    result = write_known_count(project, "plain.tif", list(itertools.product(range(15, 1200, 30), repeat=2)))
    return lambda x, y: api.post("/api/patches", json={"scene": "plain.tif", "point": [x, y], "result": result})


def edit(api, patch, **changes):
    kept = {key: patch[key] for key in ("patch", "revision", "plants", "complete")}
    return api.put("/api/patches", json=kept | changes)


def test_only_complete_patches_are_trained_on(api, project, start):
    patch = start(600, 600).json()
    assert len(patch["plants"]) == 64 and not patch["complete"]
    patch = edit(api, patch, plants=[{"box": [590, 580, 610, 600], "name": "烟草"}]).json()
    assert api.get("/api/patches", params={"scene": "plain.tif"}).json() == [patch] == [start(610, 590).json()]
    with pytest.raises(NoLabels):
        find_labelled([project])

    patch = edit(api, patch, complete=True).json()
    (found,) = find_labelled([project])
    assert found.labels.plants.boxes.tolist() == [[590, 580, 610, 600]] and found.labels.plants.names == ("烟草",)
    assert list(found.labels.complete.union().bounds) == patch["window"]
    assert not edit(api, patch, complete=False).json()["complete"]


def test_a_stale_window_cannot_overwrite_or_delete_corrections(api, project, start):
    stale = start(600, 600).json()
    saved = edit(api, stale, plants=stale["plants"][:3]).json()
    assert edit(api, stale, plants=[]).status_code == 409
    assert api.delete("/api/patches", params={key: stale[key] for key in ("patch", "revision")}).status_code == 409
    assert api.get("/api/patches", params={"scene": "plain.tif"}).json() == [saved]
    assert api.delete("/api/patches", params={key: saved[key] for key in ("patch", "revision")}).status_code == 204
    assert not list(project.glob("labels/*/*"))


def test_patches_hold_their_click_and_never_overlap(start):
    windows = set()
    for x, y in np.random.default_rng(0).uniform(0, 1200, (20, 2)).tolist():
        if (answer := start(x, y)).is_success:
            assert shapely.box(*answer.json()["window"]).intersects(shapely.Point(x, y))
            windows.add(tuple(answer.json()["window"]))
    boxes = [shapely.box(*window) for window in windows]
    assert len(boxes) > 10 and shapely.union_all(boxes).area == shapely.area(boxes).sum()
    assert "outside the picture" in start(-5, 10).json()["detail"]


def field_total(api):
    result = api.get("/api/field", params={"name": "plain.tif"}).json()["result"]
    return result["figures"]["count"], *result["by_hand"].values()


def test_edits_in_any_order_and_sent_twice_give_the_plants_that_were_meant(api, start):
    rng, field = np.random.default_rng(0), {"name": "plain.tif"}
    counted = set(itertools.product(range(15, 1200, 30), repeat=2))
    meant, places = set(counted), list(itertools.product((15, 22, 45, 52), repeat=2))  # Some touch their neighbours.
    for x, y in (places[index] for index in rng.integers(0, len(places), 30)):
        change = {"removed" if (x, y) in meant else "added": [{"box": [x - 10, y - 10, x + 10, y + 10]}]}
        meant ^= {(x, y)}
        for _ in range(rng.integers(1, 3)):
            api.post("/api/field/edits", params=field, json=change).raise_for_status()
        shown = api.get("/api/field/plants", params=field | {"area": [0, 0, 1200, 1200]}).json()
        assert sorted((plant["box"][0] + 10, plant["box"][1] + 10) for plant in shown) == sorted(meant)
    total, added, removed = field_total(api)
    assert total == len(meant) == len(counted) + added - removed


def test_a_patch_counts_only_while_it_is_complete_and_its_cut_off_plants_count_once(api, start):
    patch = start(612, 612).json()
    assert any(plant["box"][2] - plant["box"][0] < 20 for plant in patch["plants"])
    patch = edit(api, patch, complete=True).json()
    assert field_total(api) == (1600, 0, 0)
    patch = edit(api, patch, plants=[p for p in patch["plants"] if p["box"] != [605, 605, 625, 625]]).json()
    assert field_total(api) == (1599, 0, 1)
    edit(api, patch, complete=False)
    assert field_total(api) == (1600, 0, 0)


def test_a_replaced_image_has_neither_the_counts_nor_the_patches_of_the_old_one(api, project, start):
    start(600, 600)
    write_raster(project / "plain.tif", np.random.default_rng(0).integers(1, 200, (3, 1200, 1200), np.uint8))
    view = api.get("/api/field", params={"name": "plain.tif"}).json()
    assert view["result"] is None and view["scene"]["results"] == []
    assert api.get("/api/field/patches", params={"name": "plain.tif"}).json() == []


def test_of_a_click_and_a_patch_the_later_one_holds(api, start):
    def click(kind, x, y):
        change = {kind: [{"box": [x - 10, y - 10, x + 10, y + 10]}]}
        api.post("/api/field/edits", params={"name": "plain.tif"}, json=change).raise_for_status()

    click("added", 600, 600)
    click("removed", 615, 615)
    patch = start(600, 600).json()
    patch = edit(api, patch, complete=True).json()
    assert field_total(api) == (1600, 1, 1)
    kept = [plant for plant in patch["plants"] if plant["box"] != [590, 590, 610, 610]]
    edit(api, patch, plants=[*kept, {"box": [607, 606, 627, 626]}])
    assert field_total(api)[0] == 1600
    shown = api.get("/api/field/plants", params={"name": "plain.tif", "area": [598, 598, 618, 618]}).json()
    assert [plant["box"] for plant in shown] == [[607, 606, 627, 626]]
    click("removed", 585, 585)
    assert field_total(api)[0] == 1599
