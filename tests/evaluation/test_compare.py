import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely

import msdetect
from msdetect.core.grid import Window
from msdetect.evaluation import runs
from msdetect.evaluation.experiments import SOYBEAN_TABLES, Choices
from msdetect.evaluation.runs import Run
from msdetect.evaluation.study import ALL_DATES, make_study
from msdetect.evaluation.views import COLOUR_SHIFTS, colour_shifted, sub_images
from msdetect.formats.tables import read_table
from msdetect.labels.dataset import find_labelled
from tests.evaluation.painted import label, lattice, paint

RGB = ("R", "G", "B")
BRIEFLY = {"weights": "none", "epochs": 1, "batch": 4, "device": "cpu"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    for stage, date in enumerate(("june", "july"), 1):
        msdetect.simulate(folder / date, stage=stage, size=15)
    return folder


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    lines = ["plot,variety,count"]
    for number, part in enumerate(["train"] * 4 + ["test"]):
        plants, image = lattice(2, 4, 24)[number:], folder / part / f"p{number}.tif"
        grid = paint(image, plants, shape=(96, 48), east=10 * number)
        label(image.with_suffix(".geojson"), grid, plants, 16)
        lines.append(f"p{number},{'AB'[number % 2]},{len(plants)}")
    (folder / "plots.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder


def test_no_ground_is_used_twice_on_any_date(flights):
    study = make_study([flights], find_labelled([flights]), [], {}, seed=0)
    assert study.dates == ["july", "june"]

    def ground(part):
        return shapely.union_all([shapely.transform(i.ground, i.scene.grid.to_map) for i in part])

    for date in (*study.dates, ALL_DATES):
        training, calibration, test = map(ground, (*study.split(date, seed=1), study.test))
        assert min(training.area, calibration.area, test.area) > 1
        assert max((training & test).area, (calibration & test).area, (training & calibration).area) < 0.01


def test_test_data_inside_the_data_is_not_learnt_from(trial):
    shutil.copytree(trial / "train", "all/june")
    shutil.copytree(trial / "test", "all/kept")
    data = [Path("all").resolve()]
    study = make_study(data, find_labelled(data), find_labelled([data[0] / "kept"]), {}, seed=0)
    assert study.dates == ["june"]
    assert (len(study.training), len(study.test_of("june"))) == (4, 1)


def test_the_tobacco_plan_has_seven_band_sets_for_each_date_and_mixed(flights, cli):
    result = cli("compare", flights, "--dry-run", "--minutes", 10, "--weights", "none")
    assert result["runs"] == 7 * 3 * 3
    assert result["minutes"] == pytest.approx(630, rel=0.05)
    assert not Path("comparisons").exists()


def test_little_labelled_ground_is_expected_to_take_few_steps(flights, cli):
    def minutes(*options):
        return cli("compare", flights, "--dry-run", "--bands", "RGB", *options)["minutes"]

    assert minutes("--epochs", 1) < minutes() < minutes("--minutes", 17) / 4


def test_the_soybean_tables_share_their_models():
    lines = Choices([RGB], RGB, [], ["variety", "density"], ["undated"], "soybean-paper").lines(SOYBEAN_TABLES)
    assert len({line.variant for line in lines}) == 4 + 1 + 2 + 2
    assert [line.model for line in lines if line.table == "detectors"] == [
        "plotcounter + variety",
        "plotcounter",
        "yolov5s, sub-images",
        "yolov8s, sub-images",
    ]


def test_sub_images_hold_every_pixel_and_plant_once():
    label(Path("a.geojson"), paint(Path("a.tif"), lattice(6, 3), shape=(120, 240)), [*lattice(6, 3), (39.5, 39.5)])
    (whole,) = find_labelled(["a.tif"])
    pieces = sub_images(whole, RGB)
    planes = [piece.scene.read(piece.scene.grid.window).data for piece in pieces]
    mosaic = np.block([planes[start : start + 6] for start in (0, 6, 12)])
    np.testing.assert_array_equal(mosaic, whole.scene.read(whole.scene.grid.window).data)
    assert sum(len(piece.labels.plants) for piece in pieces) == 19
    assert all([20.5, 20.5] in piece.labels.plants.centres.round(3).tolist() for piece in pieces)


def test_colour_shifts_grow_and_leave_other_bands_alone(flights):
    scene, bands, window = find_labelled([flights / "july"])[0].scene, (*RGB, "NIR"), Window(300, 300, 500, 500)
    before = scene.read(window, bands).data.astype(float)
    strengths = (0, *COLOUR_SHIFTS.values())
    changes = np.array([np.abs(colour_shifted(scene, bands, s, 0).read(window).data - before) for s in strengths])
    assert not changes[0].any() and not changes[:, 3].any()
    assert (np.diff(changes[:, :3].mean(axis=(1, 2, 3))) > 2).all()


def test_band_tables_resume_and_notice_changed_labels(flights, monkeypatch):
    shutil.copytree(flights, "flights")
    options = {"bands": "NIR", "tables": "mixed", "seeds": 1, **BRIEFLY}
    first = msdetect.compare("flights", **options)
    mixed, july, june = first["tables"]["mixed"]
    assert [row["date"] for row in (mixed, july, june)] == [ALL_DATES, "july", "june"]
    assert mixed["actual"] == july["actual"] + june["actual"] == first["test_plants"]
    assert mixed["ranked_by"] == "map50"
    assert read_table("comparisons/flights/whole_plot.csv").text("merge") == ["strip", "paper"] * 3

    monkeypatch.setattr(Run, "execute", lambda run: {"error": "Out of luck."})
    again = msdetect.compare("flights", **options | {"seeds": 2})
    assert (again["resumed"], again["tables"]) == (1, first["tables"])
    assert [failure["error"] for failure in again["failed"]] == ["Out of luck."]
    shutil.rmtree("flights/june")
    msdetect.simulate("flights/june", stage=1, size=15, seed=1)
    assert msdetect.compare("flights", dry_run=True, **options)["resumed"] == 0


def test_soybean_tables_on_a_cluster(trial, monkeypatch):
    shifts = []
    monkeypatch.setattr(runs, "colour_shifted", lambda *given: shifts.append(given[2]) or colour_shifted(*given))
    distributed = pytest.importorskip("distributed")
    options = {"arch": "tasselnetv2plus", "traits": trial / "plots.csv", "task": "variety", "seeds": 1, **BRIEFLY}
    options |= {"test": trial / "test", "tables": "subimages,colour"}
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", **local
    ) as cluster:
        result = msdetect.compare(trial / "train", scheduler=cluster.scheduler_address, **options)
        done = [worker.state.executed_count for worker in cluster.workers.values()]
    assert sum(done) == result["runs"] == 3 and min(done) == 1
    rows = [row for table in result["tables"].values() for row in table]
    assert {row["actual"] for row in rows} == {result["test_plants"]}
    assert len(result["tables"]["colour"]) == 4 and shifts == [*COLOUR_SHIFTS.values()]
    assert result["tables"]["colour"][0]["trait_accuracy"] in (0, 1)
    assert {"subimages-radar.png", "colour-scatter.png", "runs.csv"} <= set(result["files"])


def test_a_regressor_is_evaluated_as_it_counts(trial):
    table = trial / "plots.csv"
    msdetect.train(trial / "train", arch="tasselnetv2plus", traits=table, task="variety", **BRIEFLY)
    (counted,) = msdetect.count(trial / "test")["scenes"]
    by_labels, by_hand = msdetect.evaluate(trial / "test", traits=table), msdetect.evaluate(trial / "test", truth=table)
    assert by_labels["scenes"] == by_hand["scenes"]
    assert (by_labels["count"], by_labels["f1"]) == (counted["count"], None)
    assert by_labels["trait_accuracy"] == (counted["trait"] == read_table(table).text("variety")[4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": "yield"}, "no table 'yield'"),
        ({"tables": "tasks"}, "--task COLUMN"),
        ({"tables": "mixed"}, "several dates"),
        ({"tables": "colour", "bands": "R,G"}, "colour camera"),
        ({"bands": "RGB,RGN"}, "lacks NIR"),
        ({"arch": "yolov7,yolov8n"}, "Unknown architecture"),
        ({"weights": "lost.pt"}, "no model at"),
        ({"seeds": 0}, "--seeds"),
    ],
)
def test_bad_input_is_refused_before_training(trial, options, message):
    with pytest.raises(msdetect.InputError, match=message):
        msdetect.compare(trial / "train", **options)
