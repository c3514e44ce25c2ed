import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio

import msdetect
from msdetect.core.model import STARTER, WEIGHTS, Card, Model, load_model, write_model
from msdetect.core.progress import listen
from msdetect.imagery.sources import open_scene
from msdetect.networks.weights import build, serialise
from msdetect.training import loop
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


def test_a_regressor_learns_counts_and_a_trait_and_its_map_sums_to_the_count(plots):
    shutil.copytree(plots, "plots")
    Path("traits.csv").write_text("Trial 5\n\nPlot;Variety\n" + "".join(f"plot{n};{'ab'[n % 2]}\n" for n in range(6)))
    options = {"arch": "tasselnetv2plus", "traits": "traits.csv", "task": "variety", "epochs": 30, "batch": 4}
    assert msdetect.train("plots", **options)["task_classes"] == ["a", "b"]
    data, points = dotted(50, 500, 333)
    (scene,) = msdetect.count(write_raster(Path("new.tif"), data))["scenes"]
    assert scene["count"] == pytest.approx(len(points), rel=0.15)
    assert scene["trait"] in "ab"
    assert 0.5 <= scene["trait_probability"] <= 1
    with rasterio.open("counts/new/count_map.tif") as raster:
        assert raster.read().sum() == pytest.approx(scene["count"], abs=0.01)
        assert (raster.bounds.left, raster.bounds.top) == (500_000, 2_770_000)
    assert msdetect.count("new.tif", tile=256)["count"] == pytest.approx(scene["count"], rel=0.005)


def test_the_starter_is_small_and_gives_a_first_look_marked_as_uncalibrated():
    data, points = dotted(0, 700, 600, spacing=70, radius=22)
    (scene,) = msdetect.count(write_raster(Path("a.tif"), data), model="starter")["scenes"]
    assert STARTER.stat().st_size <= 8e6
    assert scene["count"] == pytest.approx(len(points), rel=0.1)
    assert "uncalibrated" in scene["doubts"][0]


def test_starting_weights_choose_the_architecture(plots):
    card = Card(arch="tasselnetv2plus", bands=("NIR",))
    write_model(Model("start", card, {WEIGHTS: serialise(build(card))}), Path("start.msd"))
    assert msdetect.train(plots, weights="start.msd", epochs=1)["arch"] == "tasselnetv2plus"
