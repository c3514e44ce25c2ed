import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

import msdetect
from msdetect.core.model import LabelledGround
from msdetect.counting.openvino_runtime import OpenVinoRuntime
from msdetect.formats.tables import read_table
from msdetect.formats.vectors import write_features
from tests.evaluation.painted import UTM, label, lattice, paint, painted_model

PLANTS = lattice(6, 6)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    painted_model(tmp_path / "models" / "painted.msd")


def flawed(name="a", size=0):
    """Of 36 plants, two are not seen and one is too faint; one false plant is seen."""
    grid = paint(Path(f"data/{name}.tif"), [*PLANTS[2:], (40, 40)], [0.2] + [0.8] * 33 + [0.4])
    label(Path(f"data/{name}.geojson"), grid, PLANTS, size)
    return grid


def test_points_are_matched_within_half_their_spacing():
    grid = paint(Path("data/a.tif"), [*PLANTS[2:], (240, 240)], [0.2] + [0.8] * 33 + [0.4])
    label(Path("data/a.geojson"), grid, PLANTS)
    result = msdetect.evaluate("data")
    assert result["radius"] == {"length": pytest.approx(0.4, rel=1e-3), "unit": "m"}
    assert (result["mae"], result["bias"], result["map50"]) == (2, -2, None)
    assert (result["precision"], result["recall"], result["f1"]) == pytest.approx((33 / 34, 33 / 36, 66 / 70))
    mistakes = read_table("evaluations/data-painted/mistakes.csv")
    assert mistakes.text("mistake") == ["missed"] * 3 + ["false"]
    assert mistakes.numbers("x")[-1] == 240.5
    picture = np.array(Image.open("evaluations/data-painted/a-mistakes.jpg"), int)[30:]
    assert (np.abs(picture - (255, 225, 0)).sum(axis=2) < 90)[:100, :300].any()
    assert not (np.abs(picture - (255, 225, 0)).sum(axis=2) < 90)[100:].any()


def test_the_files_hold_no_absolute_path():
    flawed("a"), flawed("deeper/a")
    result = msdetect.evaluate([Path("data").resolve(), Path("data/deeper").resolve()], output=Path("out").resolve())
    assert read_table("out/scenes.csv").text("path") == ["a.tif", "deeper/a.tif"]
    assert not [name for name in result["files"] if Path.cwd().name.encode() in Path("out", name).read_bytes()]


def test_boxes_give_map_from_below_the_threshold():
    flawed(size=20)
    result = msdetect.evaluate("data")
    assert result["radius"] is None
    assert result["recall"] == result["recall50_95"] == pytest.approx(33 / 36)
    # Precision is 1 up to a recall of 33/36, then 34/35 up to 34/36.
    assert [result["map50"], result["map50_95"]] == pytest.approx([(92 + 3 * 34 / 35) / 101] * 2)


@pytest.mark.parametrize(("radius", "f1"), [("0.1", 0), ("13cm", 1), ("5px", 0), ("7 px", 1)])
def test_radius_in_metres_or_pixels(radius, f1):
    label(Path("a.geojson"), paint(Path("a.tif"), PLANTS + np.array([6, 0])), PLANTS)
    assert msdetect.evaluate("a.tif", radius=radius)["f1"] == f1


def test_only_complete_ground_is_scored():
    label(Path("a.geojson"), paint(Path("a.tif"), PLANTS), PLANTS[:12], complete=(0, 0, 256, 80))
    result = msdetect.evaluate("a.tif")
    assert (result["count"], result["actual"], result["f1"]) == (12, 12, 1)


def test_one_pass_gives_what_count_gives_at_every_confidence(monkeypatch):
    rng = np.random.default_rng(0)
    centres = lattice(20, 14, 18) + rng.integers(-5, 6, (280, 2))
    label(Path("a.geojson"), paint(Path("a.tif"), centres, rng.random(280), shape=(256, 364)), centres, 20)
    tiles, infer = [], OpenVinoRuntime.infer
    monkeypatch.setattr(OpenVinoRuntime, "infer", lambda self, images: tiles.extend(images) or infer(self, images))
    for merge in ("strip", "paper"):
        options = {"tile": 192, "overlap": 32, "merge": merge}
        tiles.clear()
        result = msdetect.evaluate("a.tif", **options)
        evaluated = len(tiles)
        assert result["count"] == msdetect.count("a.tif", **options)["count"]
        assert len(tiles) == 2 * evaluated
        assert result["count"] == next(row["detected_2"] for row in result["whole_plot"] if row["merge"] == merge)
        for row in result["sweep"][::4]:
            assert row["count"] == msdetect.count("a.tif", conf=row["confidence"], **options)["count"]


def test_the_papers_rule_fuses_touching_plants_in_a_seam():
    centres = [(30, 60), (110, 50), (110, 66), (190, 60)]
    label(Path("a.geojson"), paint(Path("a.tif"), centres, shape=(128, 224)), centres, 20)
    strip, paper = msdetect.evaluate("a.tif", tile=128, overlap=32)["whole_plot"]
    assert strip == {
        "merge": "strip",
        "gt_1": 6,
        "detected_1": 6,
        "detected_o": 2,
        "gt_2": 4,
        "detected_2": 4,
        "accuracy": 1,
    }
    assert (paper["detected_o"], paper["detected_2"], paper["accuracy"]) == (3, 3, 0.75)  # As in the paper: 6 − 3 = 3.


def test_weeds_are_scored_apart_from_the_crop():
    painted_model(Path("two.msd"), ("crop", "weed"))
    grid = paint(Path("a.tif"), PLANTS[:20], size=[20] * 11 + [10] * 9)  # The twelfth crop plant is taken for a weed.
    label(Path("a.geojson"), grid, PLANTS[:22], names=["crop"] * 12 + ["Weed"] * 10)
    result = msdetect.evaluate("a.tif", model="two.msd")
    assert (result["count"], result["actual"], result["precision"]) == (11, 12, 1)
    rows = [(row["class"], row["count"], row["actual"], row["recall"]) for row in result["classes"]]
    assert rows == [("crop", 11, 12, 11 / 12), ("Weed", 9, 10, 0.8)]
    weeds = msdetect.evaluate("a.tif", model="two.msd", classes="weed")
    assert (weeds["count"], weeds["actual"], weeds["recall"]) == (9, 10, 0.8)
    one_class = msdetect.evaluate("a.tif")
    assert (one_class["count"], one_class["actual"], one_class["precision"]) == (20, 12, 0.6)
    write_plots(grid)
    by_plot = msdetect.evaluate("a.tif", model="two.msd", plots="plots.gpkg")["scenes"]
    assert [(row["count"], row["actual"]) for row in by_plot] == [(11, 12), (0, 0)]


def test_scoring_the_training_ground_gives_a_warning():
    flawed("a"), label(Path("data/b.geojson"), paint(Path("data/b.tif"), PLANTS, east=20), PLANTS)
    scene = msdetect.open_scene("data/a.tif")
    half = LabelledGround.of(scene.signature, scene.grid, shapely.box(0, 0, 256, 128))
    model = msdetect.load_model("models/painted.msd").with_changes(labelled_ground=(half,))
    for data, share in (("data", 0.25), ("data/b.tif", 0)):
        result = msdetect.evaluate(data, model=model)
        notes = [note.figures["scenes"] for note in result["notes"] if note.code == "scored-on-training-ground"]
        assert (result["trained_share"], notes) == (share, ["a.tif"] * bool(share))


def test_labels_on_nodata_are_not_missed_plants():
    label(Path("a.geojson"), paint(Path("a.tif"), PLANTS[:24]), PLANTS)
    with rasterio.open("a.tif", "r+") as image:
        image.write_mask(np.indices((256, 256))[0] < 160)
    result = msdetect.evaluate("a.tif")
    assert (result["count"], result["actual"], result["recall"]) == (24, 24, 1)


def test_bare_ground_and_a_blind_model_have_figures():
    label(Path("bare/a.geojson"), paint(Path("bare/a.tif"), PLANTS[:2]), [])
    result = msdetect.evaluate("bare")
    assert (result["mae"], result["precision"], result["recall"], result["map50"]) == (2, 0, None, None)
    label(Path("blind/a.geojson"), paint(Path("blind/a.tif"), []), PLANTS, 20)
    result = msdetect.evaluate("blind")
    assert (result["mae"], result["precision"], result["f1"], result["map50"]) == (36, None, 0, 0)


@pytest.mark.parametrize(
    "text",
    [
        "image,count\na,10\nb.tif,5\nc,\n",
        "图片,株数,人工计数\na,1,10\nb,1,5\n",
        "Trial 4\n\nPlot;Hand count\nB;5\nA;10,0\n",
    ],
)
def test_hand_counts_for_each_image(text):
    for name, plants in (("a", 12), ("b", 4), ("c", 1)):
        paint(Path(f"data/{name}.tif"), PLANTS[:plants])
    Path("counts.csv").write_text(text, encoding="utf-8")
    result = msdetect.evaluate("data", truth="counts.csv")
    assert (result["mae"], result["bias"], result["rmae"], result["f1"]) == (1.5, 0.5, 20, None)
    assert {note.code: note.figures.get("scenes") for note in result["notes"]}["scenes-without-hand-count"] == "'c.tif'"


def write_plots(grid):
    shapes = shapely.box([0, 0, 0], [0, 80, 200], 240, [80, 200, 300])
    write_features(Path("plots.gpkg"), shapely.transform(shapes, grid.to_map), {"plot": ["01", "02", "03"]}, UTM)


def test_plots_against_hand_counts_or_labels():
    write_plots(flawed())
    Path("counts.csv").write_text("plot,emerged\n2,17\n1,12\n3,9\n", encoding="utf-8")
    by_hand = msdetect.evaluate("data/a.tif", truth="counts.csv", truth_column="emerged", plots="plots.gpkg")
    assert [(row["plot"], row["count"], row["actual"]) for row in by_hand["scenes"]] == [("01", 10, 12), ("02", 18, 17)]
    assert [note.figures["plots"] for note in by_hand["notes"] if note.code == "plots-not-scored"] == ["'03'"]
    by_labels = msdetect.evaluate("data", plots="plots.gpkg")
    assert [(row["count"], row["actual"]) for row in by_labels["scenes"]] == [(10, 12), (18, 18)]
    assert by_labels["recall"] == 27 / 30


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("image,height\na,3\n", {}, "--truth-column"),
        ("image,count,plants\na,3,4\n", {}, "could be meant: 'count', 'plants'"),
        ("image,count\na,-3\n", {}, "below zero"),
        ("image,count\na,1.200\n", {}, "thousands or decimals"),
        ("image,count\na,\n", {}, "is empty"),
        ("image,count\nz,3\n", {}, "names the images"),
        (None, {"radius": "wide"}, "not a length"),
        (None, {"traits": "counts.csv"}, "classifies no trait"),
        (None, {"output": "data"}, "already holds other files"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(table, options, message):
    flawed()
    Path("counts.csv").write_text(table or "", encoding="utf-8")
    with pytest.raises(msdetect.InputError, match=message):
        msdetect.evaluate("data", truth=table and "counts.csv", **options)
    assert not Path("evaluations").exists()


def test_a_folder_is_rewritten_only_for_its_own_data_and_keeps_the_users_files():
    flawed("a"), flawed("b")
    folder = Path(msdetect.evaluate("data")["folder"])
    (folder / "notes.txt").write_text("mine", encoding="utf-8")
    for file in list(Path("data").glob("b.*")):
        Path("other/data").mkdir(parents=True, exist_ok=True)
        file.rename("other" / file)
    assert Path(msdetect.evaluate("data")["folder"]) == folder
    assert (folder / "notes.txt").exists() and not (folder / "b-mistakes.jpg").exists()
    assert Path(msdetect.evaluate("other/data")["folder"]) != folder


def test_the_command_needs_no_torch():
    flawed()
    command = [sys.executable, "-X", "importtime", "-m", "msdetect", "evaluate", "data"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "counts 34 of 36 plants" in done.stdout
    assert " torch\n" not in done.stderr and " scipy\n" in done.stderr
