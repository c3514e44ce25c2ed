"""Which model a command takes, and learning a field without labels."""

import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely

import msdetect
from msdetect.core.areas import Areas
from msdetect.core.labels import Labels
from msdetect.core.model import load_model, trained_ground
from msdetect.core.notes import collect_notes
from msdetect.core.plants import Plants
from msdetect.core.project import Project
from msdetect.labels.dataset import LabelledScene
from msdetect.training.few_labels import continue_training
from msdetect.training.recipe import Recipe
from msdetect.workflows.models import choose_models, project_models
from tests.rasters import dotted, write_raster

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(Recipe, "steps_for", lambda *_: 12)


def doubts_of(result):
    return [doubt.code for scene in result["scenes"] for doubt in scene["doubts"]]


def test_a_field_is_learnt_once_and_its_model_serves_no_other(few_steps):
    (data, points), (other, _) = dotted(0), dotted(1)
    first = msdetect.count(write_raster(Path("a.tif"), data))
    assert first["count"] == pytest.approx(len(points), rel=0.05)
    assert (first["model"], doubts_of(first)) == ("RGB-auto-1.msd", ["model-unchecked"])
    assert load_model("models/RGB-auto-1.msd").card.training["steps"] == 12

    again = msdetect.count(Path("a.tif").rename("moved.tif"))
    assert (again["model"], again["count"]) == (first["model"], first["count"])
    assert msdetect.count(write_raster(Path("b.tif"), other[:, :60, :60]))["model"] == "RGB-auto-2.msd"
    assert msdetect.count("moved.tif", boundary=shapely.box(0, 0, 70, 70))["model"] == "RGB-auto-3.msd"
    assert msdetect.count("moved.tif")["model"] == first["model"]


def test_a_bare_field_teaches_nothing_and_asks_for_labels():
    rng = np.random.default_rng(0)
    clods = sum(side * cv2.GaussianBlur(rng.normal(size=(400, 400)), (0, 0), side) for side in (1, 3, 8))
    soil = np.reshape([120, 100, 80], (3, 1, 1)) * (1 + 0.4 * clods)
    result = msdetect.count(write_raster(Path("bare.tif"), soil.clip(1, 255).astype(np.uint8)))
    assert doubts_of(result) == ["crop-not-recognised"]
    assert result["count"] <= 2


def test_the_default_model_does_not_depend_on_file_times():
    Path("models").mkdir()
    shutil.copy(STORED / "1/detector.msd", "models/z.msd")
    model, scene = load_model("models/z.msd"), msdetect.open_scene(STORED / "1/field.tif")
    for name, changes in (("c", {}), ("b", {}), ("a", {"is_auto": True})):
        model.with_changes(**changes).save(f"models/{name}.msd")
    for age, name in enumerate("abcz"):
        os.utime(f"models/{name}.msd", (1e9 + age, 1e9 + age))
    Path("models/broken.msd").write_text("no zip")
    with collect_notes() as notes:
        assert [path.stem for path in project_models(Project())][:3] == ["a", "b", "c"]
    assert [note.code for note in notes] == ["model-unreadable"]
    assert choose_models(None, [scene], Project())[0].name == "b.msd"


def test_corrections_on_some_ground_change_the_count_on_the_rest(model):
    data, points = dotted(7, 480, 360)
    is_weed = np.arange(len(points)) % 3 == 0
    rows, columns = np.indices(data.shape[1:])
    for x, y in points[is_weed]:
        data[0][np.hypot(columns - x, rows - y) < 10] += 25
    scene, start = msdetect.open_scene(write_raster(Path("a.tif"), data)), load_model(model)
    left, right = shapely.box(0, 0, 240, 360), shapely.box(240, 0, 480, 360)
    labels = Labels(Plants.from_centres(points[~is_weed & (points[:, 0] < 240)]), Areas.of([left]))
    new = continue_training(start, [LabelledScene(scene, labels)], seconds=600)
    crop = np.count_nonzero(~is_weed & (points[:, 0] >= 240))
    assert msdetect.count_scene(scene, start, boundary=right).total > 1.3 * crop
    assert msdetect.count_scene(scene, new, boundary=right).total == pytest.approx(crop, rel=0.1)
    assert new.card.validation is None
    assert trained_ground(new.card, scene.signature, scene.grid).equals(left)
    assert trained_ground(start.card, "another", msdetect.open_scene(data.transpose(1, 2, 0)).grid).is_empty
