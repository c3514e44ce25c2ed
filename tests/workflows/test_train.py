import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio

import msdetect
from msdetect.core.metrics import match_points
from msdetect.core.model import INT8_GRAPH, STARTER, WEIGHTS, Card, Model, load_model, write_model
from msdetect.core.progress import listen
from msdetect.imagery.sources import open_scene
from msdetect.labels.dataset import find_labelled
from msdetect.networks.weights import build, serialise, tensors_of
from msdetect.training import int8, loop, recipe
from msdetect.training.recipe import Recipe
from msdetect.training.samples import load_samples
from msdetect.workflows.train import choose_bands
from tests.rasters import dotted, write_points, write_raster

SEVEN = ("R", "G", "B", "NG", "NR", "RE", "NIR")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("present", "channels", "chosen"),
    [
        (SEVEN, 1, ("NIR",)),
        (SEVEN, 3, ("R", "G", "NIR")),
        (SEVEN, 7, SEVEN),
        (SEVEN, None, SEVEN),
        (SEVEN[:3], 3, SEVEN[:3]),
        (SEVEN[3:], 3, ("R", "G", "NIR")),
        (SEVEN[3:], 4, SEVEN[3:]),
    ],
)
def test_channels_mean_the_papers_band_sets(present, channels, chosen):
    scene = open_scene(write_raster(Path("a.tif"), np.ones((len(present), 8, 8), "uint16"), names=present))
    assert choose_bands([scene], channels, None) == chosen


def test_bad_input_gives_one_message_and_no_model(cli, plots):
    write_raster(Path("bare/a.tif"), dotted(0)[0])
    write_points(write_raster(Path("outside/a.tif"), dotted(0)[0], pixel=None), dotted(0)[1] * 3)
    Path("mine.msd").write_text("mine")
    for arguments, cause in (
        (["bare"], "No labels"),
        (["outside"], "outside"),
        ([plots, "--channels", 7], "lacks"),
        ([plots, "--arch", "resnet"], "--arch"),
        ([plots, "-o", "mine.msd"], "--force"),
    ):
        message = cli("train", *arguments, fails=True)
        assert cause in message
        assert len(message.splitlines()) == 1
    assert (Path("models").exists(), Path("mine.msd").read_text()) == (False, "mine")


def test_an_interrupted_run_resumes_to_the_same_model_under_a_new_name(plots, monkeypatch):
    options = {"epochs": 1, "batch": 6}
    whole = msdetect.train(plots, **options)
    monkeypatch.setattr(loop, "_SAVE_EVERY_SECONDS", 0)
    seen = []

    def interrupt(stage, done, total):
        if stage == "Training" and done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), listen(interrupt):
        msdetect.train(plots, **options)
    with listen(lambda stage, done, total: stage == "Training" and seen.append(done)):
        resumed = msdetect.train(plots, **options)
    assert seen[0] > 0.5
    assert resumed["model"] != whole["model"]
    assert load_model(resumed["model"]).parts[WEIGHTS] == load_model(whole["model"]).parts[WEIGHTS]


def test_a_regressor_learns_counts_and_a_trait_and_its_map_sums_to_the_count():
    def plot(path, seed, variety, *size):
        data, points = dotted(seed, *size)
        if variety == "yellow":
            data[0][(data.transpose(1, 2, 0) == (50, 125, 40)).all(axis=2)] = 135
        return write_raster(Path(path), data, corner=(500_000 + 20 * seed, 2_770_000)), points

    varieties = ["green", "yellow"] * 3
    for number, variety in enumerate(varieties):
        write_points(*plot(f"plots/plot{number}.tif", number + 1, variety))
    rows = "".join(f"plot{number};{variety}\n" for number, variety in enumerate(varieties))
    Path("traits.csv").write_text(f"Trial 5\n\nPlot;Variety\n{rows}")
    options = {"arch": "tasselnetv2plus", "traits": "traits.csv", "task": "variety", "epochs": 30, "batch": 4}
    assert msdetect.train("plots", **options)["task_classes"] == ["green", "yellow"]
    for variety in ("green", "yellow"):
        path, points = plot(f"{variety}.tif", 0, variety, 500, 333)
        (scene,) = msdetect.count(path)["scenes"]
        assert (scene["trait"], scene["count"]) == (variety, pytest.approx(len(points), rel=0.15))
    with rasterio.open("counts/yellow/count_map.tif") as raster:
        assert raster.read().sum() == pytest.approx(scene["count"], abs=0.01)
        assert (raster.bounds.left, raster.bounds.top) == (500_000, 2_770_000)
    assert msdetect.count("yellow.tif", tile=256)["count"] == pytest.approx(scene["count"], rel=0.005)


def test_the_starter_is_small_and_gives_a_first_look_marked_as_uncalibrated():
    data, points = dotted(0, 700, 600, spacing=70, radius=22)
    (scene,) = msdetect.count(write_raster(Path("a.tif"), data), model="starter")["scenes"]
    assert STARTER.stat().st_size <= 8e6
    assert scene["count"] == pytest.approx(len(points), rel=0.1)
    assert [doubt.code for doubt in scene["doubts"]] == ["model-uncalibrated"]


def test_starting_weights_choose_the_architecture(plots):
    card = Card(arch="tasselnetv2plus", bands=("NIR",))
    write_model(Model("start", card, {WEIGHTS: serialise(build(card))}), Path("start.msd"))
    assert msdetect.train(plots, weights="start.msd", epochs=1)["arch"] == "tasselnetv2plus"


def test_few_labels_also_teach_from_unlabelled_scenes_and_state_a_wide_margin(plots, monkeypatch):
    monkeypatch.setattr(Recipe, "steps_for", lambda *_: 12)
    shutil.copytree(plots, "plots")
    for labels in sorted(set(Path("plots").iterdir()) - set(Path("plots").glob("*.tif")))[1:]:
        labels.unlink()
    result = msdetect.train("plots")
    assert (result["arch"], result["measures_size"]) == ("yolov8n", False)
    assert result["training"]["unlabelled_plants"] == pytest.approx(
        sum(len(dotted(n)[1]) for n in range(1, 6)), rel=0.05
    )
    assert result["validation"]["margin"] >= 2 / result["validation"]["plants"]
    assert msdetect.count("plots/plot5.tif")["count"] == pytest.approx(len(dotted(5)[1]), rel=0.05)


def test_training_that_makes_the_model_worse_is_undone(plots, monkeypatch):
    monkeypatch.setattr(Recipe, "steps_for", lambda *_: 4)
    monkeypatch.setattr(recipe, "_FROM_FEW", replace(recipe._FROM_FEW, rate=0.5))
    result = msdetect.train(plots)
    assert "training-undone" in [note.code for note in result["notes"]]
    kept, start = (tensors_of(load_model(path))["density.weight"].float() for path in (result["model"], "starter"))
    assert kept.equal(start)


def test_a_quantised_graph_counts_the_same_plants(plots, model, monkeypatch):
    monkeypatch.setattr(int8, "_FEWEST_PLANTS", 0)
    monkeypatch.setattr(int8, "_COUNT_TOLERANCE", 0.02)
    monkeypatch.setattr(int8, "_F1_TOLERANCE", 0.02)
    exact = load_model(model)
    int8.with_int8_if_free(exact, load_samples(find_labelled([plots]), exact.card, 16)).save("int8.msd")
    assert b"FakeQuantize" in load_model("int8.msd").parts[INT8_GRAPH]
    scene = write_raster(Path("new.tif"), dotted(50, 500, 333)[0])
    ours, theirs = (msdetect.count_scene(scene, one).plants.centres for one in ("int8.msd", exact))
    assert len(match_points(ours, theirs, 2)) >= 0.98 * max(len(ours), len(theirs), 100)


def test_the_last_model_is_gone_on_from_with_its_own_settings(plots, model, monkeypatch):
    monkeypatch.setattr(Recipe, "steps_for", lambda *_: 2)
    with pytest.raises(msdetect.InputError, match="no model"):
        msdetect.train(plots, weights="last")
    Path("models").mkdir()
    last = load_model(shutil.copy(model, "models")).card
    with pytest.raises(msdetect.InputError, match="Leave out --bands"):
        msdetect.train(plots, weights="last", bands="RGB")
    result = msdetect.train(plots, weights="last")
    assert Path(result["model"]).name == "RGB-yolov8n-slim-1.msd"
    assert (result["scale"], result["confidence"]) == (last.scale, last.confidence)
