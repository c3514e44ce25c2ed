import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.core.labels import Labels
from msdetect.core.notes import collect_notes
from msdetect.core.plants import Plants
from msdetect.imagery.sources import open_scene
from msdetect.labels.coverage import ground_of_labels
from msdetect.labels.dataset import NoLabels, convert_labels, find_imagery, find_labelled
from msdetect.labels.folders import own_split
from msdetect.labels.formats import read_drawings
from msdetect.labels.links import FORMAT_VERSION
from msdetect.labels.merging import merge_plants
from msdetect.labels.patches import cropped, list_patches, patches_of, read_patch, save_patch, write_patch
from msdetect.rasters.provenance import Provenance
from tests.labels.ground import assert_same, edit_json, lattice, layer, raster

PLANTS = Plants.from_centres(lattice(10, 6), 14)
POINTS = shapely.points(lattice(10, 6))


def figures(notes, code):
    return [note.figures for note in notes if note.code == code]


@pytest.fixture
def project(tmp_path):
    """A flight whose colour mosaic has twice the detail, its stack, and a mosaic of other ground."""
    raster(tmp_path / "result.tif", (400, 240), pixel=0.01)
    grid = raster(tmp_path / "result_NIR.tif", bands=["NIR"], dtype="uint16")
    raster(tmp_path / "RGN.tif", bands=["R", "G", "NIR"], dtype="uint16")
    with rasterio.open(tmp_path / "RGN.tif", "r+") as stack:
        stack.update_tags(**Provenance("result.tif", [], [], None, False, True).as_tags())
    raster(tmp_path / "plot.tif", east=50)
    return tmp_path, grid


def test_a_flight_and_its_stack_come_once(project):
    folder, grid = project
    area = shapely.box(0, 0, 100, 120)
    layer(folder / "labels/field.geojson", grid, [*POINTS[:5], area], ["tobacco"] * 5 + ["complete"])
    layer(folder / "truth/plot.geojson", grid, POINTS, ["tobacco"] * 60)
    layer(folder / "plots.geojson", grid, [area], ["north"])
    with collect_notes() as notes:
        (found,) = find_labelled([folder])
    assert (found.scene.path, found.labels.plants.per_class()) == (folder, {"tobacco": 5})
    assert found.labels.complete.union().area == pytest.approx(area.area)
    assert figures(notes, "scenes-without-labels") == [{"scenes": "plot.tif"}]
    assert [scene.path.name for scene in find_imagery(folder).unlabelled] == ["plot.tif"]
    assert find_imagery(folder / "labels").unlabelled == []
    assert [entry.scene.path.name for entry in find_labelled([folder / "RGN.tif"])] == ["RGN.tif"]
    assert len(find_labelled([folder, folder / "RGN.tif"])[0].labels.plants) == 5
    with pytest.raises(NoLabels):
        find_labelled([folder / "plot.tif"])


@pytest.mark.parametrize("data", ["", "RGN.tif"])
def test_labels_on_the_colour_mosaic_serve_the_flight(project, data):
    folder, _ = project
    (folder / "result.txt").write_text("100,60\n")
    assert_same(find_labelled([folder / data])[0].labels.plants.centres, [[50, 30]])


def test_labels_on_a_band_that_aligning_moves_stay_with_it(tmp_path):
    raster(tmp_path / "result.tif")
    raster(tmp_path / "result_NIR.tif", bands=["NIR"])
    (tmp_path / "result_NIR.txt").write_text("100,60\n")
    assert [entry.scene.bands for entry in find_labelled([tmp_path])] == [("NIR",)]


def test_a_name_settles_which_flight_was_labelled(tmp_path):
    raster(tmp_path / "june.tif")
    layer(tmp_path / "labels/field.gpkg", raster(tmp_path / "july.tif"), POINTS, [""] * 60)
    with pytest.raises(InputError, match="different flights"):
        find_labelled([tmp_path])
    (tmp_path / "labels/field.gpkg").rename(tmp_path / "labels/plants-june.gpkg")
    assert [entry.scene.path.name for entry in find_labelled([tmp_path])] == ["june.tif"]
    with pytest.raises(NoLabels):
        find_labelled([tmp_path / "july.tif"])


def test_flights_in_subfolders_share_a_labels_folder(tmp_path):
    for date in ("june", "july"):
        raster(tmp_path / date / "result.tif")
        grid = raster(tmp_path / date / "result_NIR.tif", bands=["NIR"])
    layer(tmp_path / "labels/june.shp", grid, POINTS, [""] * 60)
    for data in (tmp_path, tmp_path / "june"):
        assert [entry.scene.path.name for entry in find_labelled([data])] == ["june"]
    with pytest.raises(NoLabels):
        find_labelled([tmp_path / "july"])


def test_one_layer_covers_several_tiles(tmp_path):
    raster(tmp_path / "east.tif", (100, 120), east=2)
    layer(tmp_path / "labels/all.geojson", raster(tmp_path / "west.tif", (100, 120)), POINTS, [""] * 60)
    assert [len(entry.labels.plants) for entry in find_labelled([tmp_path])] == [30, 30]


@pytest.mark.parametrize("kind", ["patch", "layer", "tile's own", "beside a tile"])
def test_labels_of_a_mosaic_in_tiles(tmp_path, kind):
    raster(tmp_path / "parts/east.tif", (100, 120), east=2, seed=1)
    grid, labels = raster(tmp_path / "parts/west.tif", (100, 120)), tmp_path / "labels"
    labels.mkdir()
    if kind == "patch":
        write_patch(open_scene(tmp_path / "parts"), Window(100, 0, 200, 120), PLANTS, labels, accepted=True)
    elif kind == "layer":
        layer(labels / "all.gpkg", grid, [*POINTS, shapely.box(100, 0, 200, 120)], [""] * 60 + ["complete"])
    else:
        np.savetxt((labels if kind == "tile's own" else tmp_path / "parts") / "east.txt", lattice(5, 6))
    (found,) = find_labelled(tmp_path / "parts")
    on_map = found.scene.grid.to_map(found.labels.plants.centres)
    assert_same(grid.to_pixels(on_map), lattice(5, 6) + np.array([100, 0]))


def test_a_layer_on_no_scene_is_refused(tmp_path):
    raster(tmp_path / "b.tif", east=5)
    layer(tmp_path / "labels/all.geojson", raster(tmp_path / "a.tif"), shapely.points([[9000, 0]]), [""])
    with pytest.raises(InputError, match="outside every scene"):
        find_labelled([tmp_path])


def test_complete_areas_in_a_file_of_their_own(tmp_path):
    grid = raster(tmp_path / "a.tif")
    layer(tmp_path / "labels/plants.gpkg", grid, POINTS, [""] * 60)
    layer(tmp_path / "labels/complete.gpkg", grid, [shapely.box(0, 0, 40, 40)], [""])
    (found,) = find_labelled([tmp_path])
    assert (len(found.labels.plants), round(found.labels.complete.union().area)) == (4, 1600)


def test_images_and_labels_folders_with_a_split(tmp_path):
    for split, points in (("train", "1,2\n"), ("val", "")):
        raster(tmp_path / "images" / split / "a.tif")
        (tmp_path / "labels" / split).mkdir(parents=True)
        (tmp_path / "labels" / split / "a.txt").write_text(points)
    raster(tmp_path / "images/train/unlabelled.tif")
    parts = [[tmp_path], *own_split([tmp_path])]
    assert [[len(entry.labels.plants) for entry in find_labelled(part)] for part in parts] == [[1, 0], [1], [0]]


@pytest.mark.parametrize(("stated", "data"), [("..\\photos\\a.tif", ["json"]), ("D:\\old\\a.tif", ["photos", "json"])])
def test_an_image_in_another_folder_than_its_labels(tmp_path, stated, data):
    raster(tmp_path / "photos/a.tif")
    (tmp_path / "json").mkdir()
    shapes = [{"label": "corn", "shape_type": "point", "points": [[30, 20]]}]
    (tmp_path / "json/a.json").write_text(json.dumps({"imagePath": stated, "shapes": shapes}))
    (found,) = find_labelled([tmp_path / folder for folder in data])
    assert (found.scene.path, len(found.labels.plants)) == (tmp_path / "photos/a.tif", 1)


@pytest.mark.parametrize("side", [600, 1000])
@pytest.mark.parametrize("shape", [(5, 4), (3, 3), (10, 2)])
def test_a_few_labels_in_one_corner_do_not_make_an_image_complete(side, shape):
    frame, points = shapely.box(0, 0, side, side), lattice(*shape, 40)
    ground = ground_of_labels(Plants.from_centres(points), frame)
    assert ground.area == pytest.approx(len(points) * 40**2, rel=0.2)
    assert ground_of_labels(Plants.from_centres(lattice(*shape, 1) * side / shape), frame) == frame


def test_labels_all_over_a_parcel_inside_nodata_are_complete(tmp_path):
    raster(tmp_path / "a.tif", (1200, 1000), bands=["NIR"])
    np.savetxt(tmp_path / "a.txt", lattice(20, 50), delimiter=",")
    assert find_labelled(tmp_path)[0].labels.complete is not None
    with rasterio.open(tmp_path / "a.tif", "r+") as image:
        image.write_mask(np.indices((1000, 1200))[1] < 400)
    assert find_labelled(tmp_path)[0].labels.complete is None
    (written,) = convert_labels([tmp_path], tmp_path / "converted", "geojson")
    placed = read_drawings(written)[0].in_pixels(open_scene(tmp_path / "a.tif").grid, written)
    assert placed.labels().complete.union().area == pytest.approx(400 * 1000, rel=0.01)


def test_classes(tmp_path):
    raster(tmp_path / "a.tif")
    (tmp_path / "a.csv").write_text("x,y,class\n1,1,Corn\n20,2,corn\n40,3,Weed\n")
    assert find_labelled([tmp_path])[0].labels.plants.per_class() == {"Corn": 2, "Weed": 1}
    assert find_labelled([tmp_path], classes="corn")[0].labels.plants.per_class() == {"Corn": 2}
    with pytest.raises(InputError, match="some of: Corn, Weed"):
        find_labelled([tmp_path], classes="maize")


@pytest.mark.parametrize("steps", [(40, 40), (15, 70), (80, 35)])
def test_unlabelled_plants_of_a_mosaic_stay_outside_the_inferred_ground(steps):
    rng = np.random.default_rng(0)
    points = lattice(2000 // steps[0], 2000 // steps[1], 1) * steps
    points = (points + rng.normal(0, 1.5, points.shape))[rng.random(len(points)) > 0.05]
    chosen = shapely.box(100, 100, 900, 400) | shapely.box(100, 100, 400, 900) | shapely.box(1400, 1300, 1900, 1800)
    is_labelled, frame = shapely.contains_xy(chosen, points), shapely.box(0, 0, 2000, 2000)
    ground = ground_of_labels(Plants.from_centres(points[is_labelled]), frame)
    is_inside = shapely.contains_xy(ground, points)
    assert is_inside[is_labelled].all()
    assert is_inside[~is_labelled].sum() <= 0.01 * is_labelled.sum()  # A notch looks the same as a missing plant.
    assert ground.area > 0.75 * chosen.area
    assert ground_of_labels(Plants.from_centres(points), frame) == frame


def test_a_partly_labelled_mosaic_is_not_complete(tmp_path):
    raster(tmp_path / "a.tif", (1200, 1000), bands=["NIR"])
    np.savetxt(tmp_path / "a.txt", lattice(10, 6), delimiter=",")
    with collect_notes() as notes:
        assert_same([find_labelled([tmp_path])[0].labels.complete.union().bounds], [[0, 0, 200, 120]], within=3)
    assert [note.code for note in notes] == ["labels-cover-part"]
    (tmp_path / "a_points.csv").write_text("x,y\n")  # An empty file beside it does not make the rest bare ground.
    assert find_labelled(tmp_path)[0].ground.area < 0.03 * 1200 * 1000
    (tmp_path / "a.txt").write_text("5,5\n")
    with pytest.raises(InputError, match="Draw a polygon labelled 'complete'"):
        find_labelled([tmp_path])


@given(st.integers(0, 999), st.integers(45, 150), st.sampled_from([0, 7, 30]), st.sampled_from([0, 16, 30]))
def test_patches_merge_into_the_plants_that_they_were_cut_from(seed, tile, overlap, size):
    plants = Plants.from_centres(lattice(9, 9, 30) + 10 + np.random.default_rng(seed).uniform(-4, 4, (81, 2)), size)
    windows = [
        Window(w.left, w.top, w.right + overlap, w.bottom + overlap) for w in Window(0, 0, 290, 290).blocks(tile, tile)
    ]
    parts = [cropped(Labels(plants), window).plants.moved(window[:2]) for window in windows]
    assert_same(merge_plants(parts, np.array(windows), [size < 30] * len(parts)).boxes, plants.boxes)


def test_boxes_drawn_nearly_to_a_border_are_joined():
    left, right = Plants.from_boxes([[80, 10, 99, 40]]), Plants.from_boxes([[101.5, 14, 112, 38], [101, 42, 120, 50]])
    merged = merge_plants([left, right], np.array([[0, 0, 100, 50], [100, 0, 200, 50]]), [True] * 2)
    assert_same(merged.boxes, [[80, 10, 112, 40], [101, 42, 120, 50]])


def test_a_plant_clicked_on_both_sides_of_a_border_is_one():
    left, right = Plants.from_centres([[38, 10], [97, 10], [68, 10]]), Plants.from_centres([[103, 12], [130, 10]])
    assert len(merge_plants([left, right], np.array([[0, 0, 100, 50], [100, 0, 200, 50]]), [True] * 2)) == 4


@pytest.fixture
def patches(tmp_path):
    raster(tmp_path / "project/a.tif", bands=["R", "G", "NIR"], dtype="uint16")
    scene, folder = open_scene(tmp_path / "project/a.tif"), tmp_path / "project/labels"
    windows = [Window(0, 0, 50, 60), Window(50, 0, 100, 60), Window(120, 60, 180, 120)]
    return scene, windows, [write_patch(scene, window, PLANTS, folder, accepted=False) for window in windows]


def test_only_checked_patches_are_used(patches):
    scene, _, (first, second, third) = patches
    with pytest.raises(NoLabels, match="have been checked"):
        find_labelled([scene.path.parent])
    edit_json(first, flags={"accepted": True})
    edit_json(second, version="5.8.1")
    with collect_notes() as notes:
        (found,) = find_labelled([scene.path.parent])
    assert (found.scene.path.name, found.files) == ("a.tif", (first, second))
    assert_same(found.labels.plants.centres, lattice(5, 3))
    assert found.labels.complete.union().equals(shapely.box(0, 0, 100, 60))
    assert figures(notes, "patches-unchecked") == [{"patches": third.name}]
    edit_json(third, shapes=[])
    (found,) = find_labelled([scene.path])
    assert (len(found.labels.plants), found.labels.complete.union().area) == (15, 100 * 60 + 60 * 60)


def test_corrected_patches_are_not_replaced(patches):
    scene, windows, paths = patches
    save_patch(paths[0], PLANTS[:1])
    write_patch(scene, windows[1], PLANTS[:0], paths[0].parent, accepted=False)
    with pytest.raises(InputError, match="--force"):
        write_patch(scene, windows[0], PLANTS, paths[0].parent, accepted=False)
    states = {patch.path: (len(patch.plants), patch.is_checked) for patch in list_patches(scene.path.parent)}
    assert [states[path] for path in paths] == [(1, True), (0, False), (9, False)]
    write_patch(scene, windows[0], PLANTS, paths[0].parent, accepted=False, force=True)
    assert len(read_patch(paths[0]).plants) == 9


def test_links_survive_a_move_and_a_new_resolution(patches, tmp_path):
    save_patch(patches[2][2], PLANTS)
    moved = shutil.copytree(tmp_path / "project", tmp_path / "烟田")
    raster(moved / "a.tif", (400, 240), bands=["R", "G", "NIR"], pixel=0.01)
    (found,) = find_labelled([moved])
    assert found.scene.path.parent == moved
    assert_same(found.labels.plants.centres, 2 * (lattice(3, 3) + np.array([120, 60])))
    shutil.move(moved / "labels", tmp_path / "alone")
    assert find_labelled([tmp_path / "alone"])[0].scene.path.parent.name == "project"
    shutil.rmtree(tmp_path / "project")
    with pytest.raises(InputError, match=r"a\.tif, which is missing"):
        find_labelled([tmp_path / "alone"])


def test_patches_follow_a_renamed_project_and_image_and_hold_no_absolute_path(patches, tmp_path):
    save_patch(patches[2][0], PLANTS)
    project = (tmp_path / "project").rename(tmp_path / "2026")
    (project / "june").mkdir()
    image = (project / "a.tif").rename(project / "june/north.tif")
    (found,) = find_labelled(project / "labels")
    assert (found.scene.path, len(found.labels.plants)) == (image, 9)
    assert len(patches_of(open_scene(image), project / "labels")) == 3
    assert not any(tmp_path.name.encode() in file.read_bytes() for file in (project / "labels").iterdir())


@pytest.mark.parametrize("version", [1, 2])
def test_a_replaced_mosaic_gets_none_of_the_old_patches(patches, version):
    scene, windows, paths = patches
    project, folder = scene.path.parent, paths[0].parent
    save_patch(paths[0], PLANTS)
    if version == 1:
        record = json.loads(paths[0].read_text())["msdetect"] | {"last_seen": "/gone/a.tif"}
        edit_json(paths[0], msdetect={key: record[key] for key in set(record) - {"version", "signature"}})
    old, saved = scene.path.read_bytes(), paths[0].read_bytes()
    raster(scene.path, bands=["R", "G", "NIR"], dtype="uint16", seed=1)
    new = open_scene(scene.path)
    with pytest.raises(NoLabels, match="no longer the image"):
        find_labelled(project)
    assert patches_of(new, folder) == []
    write_patch(new, windows[0], PLANTS[:2], folder, accepted=True)
    with collect_notes() as notes:
        assert [len(item.labels.plants) for item in find_labelled(project)] == [2]
    assert figures(notes, "patches-of-replaced-scene") == [{"scene": "a.tif", "patches": paths[0].stem}]
    assert paths[0].read_bytes() == saved
    (project / "last year.tif").write_bytes(old)
    counts = {item.scene.path.stem: len(item.labels.plants) for item in find_labelled(project)}
    assert counts == {"a": 2, "last year": 9}


@pytest.mark.parametrize(("sample", "plants"), [("1", 40), (f"{FORMAT_VERSION}/patch", 6)])
def test_stored_patches_find_their_renamed_image(tmp_path, sample, plants):
    stored = Path(__file__).parents[1] / "stored" / sample
    shutil.copytree(stored / "labels", tmp_path / "labels")
    shutil.copy(stored / "field.tif", tmp_path / "renamed.tif")
    (found,) = find_labelled(tmp_path)
    assert (found.scene.path.name, len(found.labels.plants)) == ("renamed.tif", plants)


def test_a_patch_whose_image_is_gone_spares_the_other_labels(patches):
    scene, _, paths = patches
    save_patch(paths[0], PLANTS)
    scene.path.unlink()
    raster(scene.path.with_name("b.tif"), seed=1)
    scene.path.with_name("b.txt").write_text("100,60\n")
    with collect_notes() as notes:
        assert [item.scene.path.name for item in find_labelled(scene.path.parent)] == ["b.tif"]
    assert len(figures(notes, "patches-of-missing-scene")) == 1


@pytest.mark.parametrize("zoom", [1, 4])
@pytest.mark.parametrize("seeds_per_hole", [1, 3])
def test_a_plot_of_dense_rows_far_apart_is_wholly_labelled_and_half_of_one_is_not(zoom, seeds_per_hole):
    holes = np.dstack(np.meshgrid([128, 384, 640], np.linspace(50, 1486, 25 * 3 // seeds_per_hole))).reshape(-1, 2)
    points = np.random.default_rng(0).normal(holes.repeat(seeds_per_hole, axis=0), 8) * zoom
    frame = shapely.box(0, 0, 768 * zoom, 1536 * zoom)
    assert ground_of_labels(Plants.from_centres(points), frame) == frame
    assert ground_of_labels(Plants.from_centres(points[points[:, 1] < 800 * zoom]), frame).area < 0.55 * frame.area


YOLO_LINES = "0 0.25 0.5 0.1 0.5\n1 0.75 0.5 0.1 0.5\n"


def coco(image):
    boxes = [{"image_id": 1, "category_id": n, "bbox": [40 + 100 * n, 30, 20, 60]} for n in (0, 1)]
    names = [{"id": 0, "name": "corn"}, {"id": 1, "name": "weed"}]
    return json.dumps({"images": [{"id": 1, "file_name": image}], "categories": names, "annotations": boxes})


EXPORTS = {
    "Label Studio's COCO": ("images", {"result.json": coco("images\\3fa85f64-a.tif")}),
    "Label Studio's YOLO": ("images", {"labels/3fa85f64-a.txt": YOLO_LINES, "classes.txt": "corn\nweed\n"}),
    "CVAT's COCO": ("images/default", {"annotations/instances_default.json": coco("a.tif")}),
    "Roboflow's Darknet": (".", {"a.txt": YOLO_LINES, "_darknet.labels": "corn\nweed\n"}),
    "YOLO": ("images", {"labels/a.txt": YOLO_LINES, "args.yaml": "epochs: 3", "mine.yaml": "names: [corn, weed]"}),
    "DOTA": ("images", {"labelTxt/a.txt": "gsd:1\n50 30 60 60 50 90 40 60 corn 0\n140 30 160 30 160 90 140 90 weed 1"}),
    "type": (".", {"a.csv": "xmin,ymin,xmax,ymax,type\n40,30,60,90,corn\n140,30,160,90,weed\n"}),
    "number and name": (".", {"a.csv": "xmin,ymin,xmax,ymax,class,name\n40,30,60,90,0,corn\n140,30,160,90,1,weed\n"}),
}


@pytest.mark.parametrize(("images", "files"), EXPORTS.values(), ids=EXPORTS)
def test_other_programs_exports_keep_their_boxes_and_classes(tmp_path, images, files):
    for name in "ab":
        raster(tmp_path / images / f"{name}.tif")
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (found,) = find_labelled(tmp_path)
    assert (found.scene.path.name, found.labels.plants.per_class()) == ("a.tif", {"corn": 1, "weed": 1})
    assert_same(found.labels.plants.boxes, [[40, 30, 60, 90], [140, 30, 160, 90]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("export.json", '[{"data": {"image": "/data/upload/1/3fa85f64-a.tif"}}]'),
        ("boxes_2.txt", "a.tif 40,30,60,90,0"),
        ("marks.csv", "Bild;links;oben\na.tif;40;30\n"),
    ],
)
def test_an_unread_file_that_names_an_unlabelled_image_is_named(tmp_path, name, text):
    for image in "ab":
        raster(tmp_path / f"{image}.tif")
    (tmp_path / "b.txt").write_text(YOLO_LINES)
    (tmp_path / name).write_text(text)
    with collect_notes() as notes:
        find_labelled(tmp_path)
    assert name in figures(notes, "label-files-unused")[0]["files"]
