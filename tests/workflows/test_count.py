import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

import msdetect
from msdetect.core.areas import Areas
from msdetect.core.count import Count, warn_of_several_crops
from msdetect.core.grid import Grid
from msdetect.core.metrics import match_points
from msdetect.core.model import load_model, write_model
from msdetect.core.notes import collect_notes
from msdetect.core.plants import Plants
from msdetect.core.progress import listen
from msdetect.counting.counter import count_tiles
from msdetect.counting.runtime import choose_device
from msdetect.counting.torch_runtime import TorchRuntime
from msdetect.formats.vectors import read_features, write_features
from msdetect.imagery.sources import open_scene
from msdetect.networks.weights import restore
from msdetect.reporting.results import read_count
from msdetect.workflows import count as count_command
from msdetect.workflows import count_scene
from tests.rasters import dotted, write_raster

FIELD, POINTS = dotted(99, 900, 700)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    shutil.copy(model, "models")
    write_raster(Path("烟田 1.tif"), FIELD, tiled=True, compress="deflate")


def test_a_count_writes_every_plant_in_pixels_and_on_the_map(cli):
    result = cli("count", "烟田 1.tif")
    assert (result["count"], result["model"]) == (len(POINTS), "discs.msd")
    assert result["scenes"][0] | {"path": "烟田 1.tif", "count": len(POINTS), "doubts": []} == result["scenes"][0]
    folder = Path("counts/烟田 1")
    rows = list(csv.DictReader((folder / "plants.csv").read_text("utf-8-sig").splitlines()))
    pixels, on_map = (np.array([(row[f"{p}x"], row[f"{p}y"]) for row in rows], float) for p in ("", "map_"))
    assert len(match_points(pixels, POINTS, 3)) == len(POINTS)
    assert on_map == pytest.approx(pixels * (0.02, -0.02) + (500_000, 2_770_000), abs=1e-3)
    assert shapely.get_coordinates(read_features(folder / "plants.gpkg").shapes) == pytest.approx(on_map, abs=1e-3)
    assert read_count(folder).plants.centres == pytest.approx(pixels, abs=0.01)
    assert json.loads((folder / "result.json").read_bytes())["model"]["validation"]["plants"] > 100
    red, green, blue = np.array(Image.open(folder / "preview.jpg"), int).transpose(2, 0, 1)
    assert ((red > 200) & (green > 190) & (blue < 90)).sum() > len(POINTS)


@pytest.mark.parametrize(("tile", "overlap"), [(256, 40), (384, 160), (1024, 60)])
def test_tiles_do_not_change_the_count(tile, overlap):
    assert msdetect.count("烟田 1.tif", tile=tile, overlap=overlap)["count"] == len(POINTS)


@pytest.mark.parametrize(
    ("data", "options", "plants"),
    [
        (FIELD.astype("uint16") * 16, {}, len(POINTS)),
        (FIELD / np.float32(255), {}, len(POINTS)),
        (np.pad(FIELD, ((0, 0), (701, 99), (333, 800))), {"nodata": 0}, len(POINTS)),
        (FIELD.repeat(2, axis=1).repeat(2, axis=2), {"pixel": 0.01}, len(POINTS)),
        (np.zeros_like(FIELD), {"nodata": 0}, 0),
        (dotted(0, radius=0)[0], {}, 0),
        (FIELD[:, :1, :1], {}, 0),
    ],
    ids=["12-bit", "float", "border", "finer", "all nodata", "bare soil", "one pixel"],
)
def test_the_same_ground_counts_the_same_however_it_is_stored(data, options, plants):
    assert msdetect.count(write_raster(Path("other.tif"), data, **options))["count"] == plants
    assert read_count("counts/other").total == plants


def test_two_flights_named_alike_keep_their_own_results_and_the_users_files():
    may, june = write_raster(Path("may/result.tif"), FIELD), write_raster(Path("june/result.tif"), FIELD[:, :300])
    first = [Path(msdetect.count(path)["scenes"][0]["folder"]) for path in (may, june)]
    (first[0] / "notes.txt").write_text("mine")
    both = msdetect.count([june, may])
    assert [Path(scene["folder"]) for scene in both["scenes"]] == first[::-1]
    assert [read_count(folder).source for folder in first] == [may.resolve(), june.resolve()]
    assert (first[0] / "notes.txt").read_text() == "mine"
    assert both["count"] is None  # They cover the same ground.


def test_tiles_are_counted_as_their_mosaic_and_each_mosaic_keeps_its_result():
    def tiles(name, data, east=0):
        corners = {0: (500_000 + east, 2_770_000), 200: (500_000 + east, 2_769_996)}
        return [
            write_raster(Path(f"parts/{name}_{y}.tif"), data[:, y : y + 230 if not y else None], corner=corners[y])
            for y in corners
        ]

    north = tiles("north", FIELD)
    for given in ("parts", north):
        (scene,) = msdetect.count(given)["scenes"]
        assert (scene["count"], Path(scene["folder"]).name) == (len(POINTS), "parts")
    south = tiles("south", FIELD[:, ::-1], east=500)
    result = msdetect.count("parts")
    assert result["count"] == 2 * len(POINTS)
    stored = [read_count(scene["folder"]) for scene in result["scenes"]]
    assert [one.tiles for one in stored] == [tuple(map(Path.resolve, files)) for files in (north, south)]
    assert open_scene(stored[1].tiles).signature == stored[1].signature


@pytest.mark.parametrize(
    ("names", "chosen", "warns"),
    [("corn soy", (), True), ("corn weed", (), False), ("corn soy", ("corn", "soy"), False)],
)
def test_several_classes_that_all_count_as_the_crop_are_remarked_on(names, chosen, warns):
    plants = Plants(np.ones((2, 4)), np.ones(2), np.arange(2), tuple(names.split()))
    with collect_notes() as notes:
        warn_of_several_crops(Count(Path("a"), Grid(9, 9), Areas.of([]), plants, chosen_classes=chosen))
    assert [note.code for note in notes] == ["several-crops"] * warns


def test_a_bad_scene_is_reported_while_the_rest_finish(plots):
    shutil.copytree(plots, "batch")
    whole = msdetect.count("batch")
    assert whole["count"] == sum(len(dotted(seed)[1]) for seed in range(6))
    Path("batch/plot3.tif").write_bytes(Path("batch/plot3.tif").read_bytes()[:90_000])
    result = msdetect.count("batch", output="again")
    assert (result["count"], len(result["scenes"]), len(list(Path("again").glob("*/")))) == (None, 5, 5)
    assert "plot3.tif" in result["failed"][0]["error"]
    lines = list(csv.DictReader(Path("again/scenes.csv").read_text("utf-8-sig").splitlines()))
    expected = [(f"plot{seed}.tif", str(len(dotted(seed)[1]))) for seed in (0, 1, 2, 4, 5)]
    assert [(line["scene"], line["count"]) for line in lines] == [*expected, ("plot3.tif", "")]


def test_a_failure_of_any_kind_spares_the_other_scenes(plots, monkeypatch):
    def count_with(scene, *rest):
        if scene.path.name == "plot1.tif":
            raise ZeroDivisionError
        return count_scene.count_with(scene, *rest)

    monkeypatch.setattr(count_command, "count_with", count_with)
    result = msdetect.count([plots / "plot0.tif", plots / "plot1.tif"])
    assert [scene["count"] for scene in result["scenes"]] == [len(dotted(0)[1])]
    assert (result["count"], "plot1.tif" in result["failed"][0]["error"]) == (None, True)


def test_bad_input_gives_one_message_and_no_output(cli):
    Path("cut.tif").write_bytes(Path("烟田 1.tif").read_bytes()[:700_000])
    write_raster(Path("nir.tif"), FIELD[:1], names=["NIR"])
    for arguments, cause in (
        (["cut.tif"], "cut.tif"),
        (["nir.tif"], "lacks R"),
        (["烟田 1.tif", "--tile", 3], "--tile"),
    ):
        message = cli("count", *arguments, fails=True)
        assert cause in message
        assert len(message.splitlines()) == 1
    assert not Path("counts").exists()


def test_the_newest_model_that_fits_is_used(model):
    write_model(load_model(model).with_changes(confidence=0.999), Path("models/newer.msd"))
    write_model(load_model(model).with_changes(bands=("R", "G", "NIR")), Path("models/newest.msd"))
    assert msdetect.count("烟田 1.tif")["model"] == "newer.msd"


def test_plots_get_their_own_counts_inside_the_boundary():
    boxes = shapely.box([0, 300], 0, [300, 600], 300)
    on_map = shapely.transform(
        np.append(boxes, shapely.box(0, 0, 600, 300)), lambda xy: xy * (0.02, -0.02) + (5e5, 277e4)
    )
    write_features("plots.gpkg", on_map[:2], {"plot": ["007", "烟田一"]}, "EPSG:32648")
    write_features("boundary.geojson", on_map[2:], {}, "EPSG:32648")
    (scene,) = msdetect.count("烟田 1.tif", plots="plots.gpkg", boundary="boundary.geojson")["scenes"]
    truth = [shapely.contains_xy(box, POINTS).sum() for box in boxes]
    assert [(plot["plot"], plot["count"]) for plot in scene["plots"]] == list(zip(["007", "烟田一"], truth))
    assert scene["count"] == sum(truth)


def test_a_moved_project_still_finds_its_imagery(tmp_path):
    msdetect.count(write_raster(Path("old/a.tif"), FIELD[:, :200]), output="old/counts")
    Path("old").rename("new")
    assert read_count("new/counts/a").source == tmp_path / "new/a.tif"


def test_a_cluster_gives_the_plants_of_one_process_even_if_a_worker_dies():
    from distributed import LocalCluster

    msdetect.count("烟田 1.tif", tile=128, output="alone")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster:
        victim = next(iter(cluster.workers.values())).pid
        killed = threading.Event()

        def kill_one(stage, done, total):
            if done and not killed.is_set():
                os.kill(victim, signal.SIGTERM)
                killed.set()

        with listen(kill_one):
            msdetect.count("烟田 1.tif", tile=128, output="spread", scheduler=cluster.scheduler_address)
    assert killed.is_set()
    assert np.array_equal(read_count("spread/烟田 1").plants.boxes, read_count("alone/烟田 1").plants.boxes)


def test_batches_through_torch_find_what_openvino_finds(model):
    """The GPU's path, on whichever device there is."""
    scene, loaded = open_scene("烟田 1.tif"), load_model(model)
    runtime = TorchRuntime(restore(loaded).to(choose_device("auto")))
    runtime.batch, runtime.workers = 5, 2
    batched = count_tiles(scene, loaded, tile=256, runtime=runtime).count.plants
    usual = count_tiles(scene, loaded, tile=256, device="cpu").count.plants
    assert len(batched) == len(usual) == len(match_points(batched.centres, usual.centres, 2))


def test_a_drones_photographs_get_a_count_each_and_no_total(cli, monkeypatch, tmp_path):
    monkeypatch.setenv(
        "MSDETECT_CACHE", str(tmp_path / "empty")
    )  # All of them then ask for the starter's graph at once.
    Path("flight").mkdir()
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><a xmlns:drone-dji="d" drone-dji:RelativeAltitude="15"/></x:xmpmeta>'
    for seed in range(3):
        Image.fromarray(dotted(seed)[0].transpose(1, 2, 0)).save(f"flight/photo{seed}.jpg", xmp=xmp)
    result = cli("count", "flight", "--model", "starter")
    assert result["count"] is None
    assert [s["count"] for s in result["scenes"]] == pytest.approx([len(dotted(n)[1]) for n in range(3)], rel=0.1)


def test_a_console_that_cannot_print_a_name_still_gets_the_count():
    command = [sys.executable, "-m", "msdetect", "count", "烟田 1.tif"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert f"{len(POINTS)} plants".encode() in done.stdout


def test_a_later_date_is_doubted_in_the_count_and_again_in_its_report():
    (scene,) = msdetect.count(write_raster(Path("july.tif"), dotted(5, 700, 600, 60, radius=26)[0]))["scenes"]
    assert "unlike what the model learnt" in scene["doubts"][0]
    assert any(scene["doubts"][0] in note for note in msdetect.report(scene["folder"])["notes"])
