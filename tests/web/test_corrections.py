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
