import numpy as np
import pytest
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.notes import collect_notes
from msdetect.imagery.sources import open_scene
from msdetect.trials.finding import find_plots
from msdetect.trials.nudging import nudge_plots
from tests.rasters import write_raster
from tools.trial_images import CROPS, draw_trial


def painted(path, is_green):
    colours = np.where(is_green, np.reshape([60, 130, 50], (3, 1, 1)), np.reshape([150, 120, 95], (3, 1, 1)))
    return open_scene(write_raster(path, colours.astype(np.uint8)))


def stripes(length, period, width, start=0):
    return (np.arange(length) - start) % period < width


def inside(length, start, stop):
    return (np.arange(length) >= start) & (np.arange(length) < stop)


@pytest.fixture(scope="module")
def upright(tmp_path_factory):
    """Three rows of five plots, of which two failed."""
    path = tmp_path_factory.mktemp("trial") / "trial.tif"
    return draw_trial(path, 7, "closed rows", 3, 5, angle=12, pixel=0.05, failed=0.14)


@pytest.mark.parametrize(("seed", "crop"), list(enumerate(CROPS)))
def test_every_plot_is_found_at_any_angle_without_the_numbers(tmp_path, seed, crop):
    trial = draw_trial(tmp_path / "trial.tif", seed, crop, 3, 7, pixel=0.04, verge=seed % 2 == 0)
    plots = find_plots(open_scene(trial.path))
    found, right = trial.score(plots)
    assert len(plots) == found == 21
    assert right >= 0.99 * len(trial.plants)


def test_failed_plots_keep_their_places_and_numbers(upright):
    with collect_notes() as notes:
        plots = find_plots(open_scene(upright.path), first_plot=101)
    assert plots.in_pixels(upright.grid).locate(upright.centres).tolist() == list(range(15))
    failed = sorted(set(range(15)) - set(upright.plot_of_plant))
    assert {note.code: note.figures for note in notes} == {
        "plots-failed": {"plots": ", ".join(str(101 + plot) for plot in failed)}
    }


@pytest.mark.parametrize(
    ("options", "first_three"),
    [
        ({"start": "bottom-right"}, [14, 13, 12]),
        ({"rows": 5, "columns": 3}, [0, 5, 10]),
        ({"columns": 3, "start": "top-right"}, [4, 9, 14]),
    ],
)
def test_numbers_follow_the_start_and_the_way_that_rows_run(upright, options, first_three):
    plots = find_plots(open_scene(upright.path), **options).in_pixels(upright.grid)
    assert plots.locate(upright.centres[first_three]).tolist() == [0, 1, 2]


def test_wrong_numbers_are_refused_with_those_seen(upright):
    with pytest.raises(InputError, match="3 rows of 5 plots"):
        find_plots(open_scene(upright.path), 4, 7)


def test_the_numbers_group_crop_rows_that_no_alley_divides(tmp_path):
    ranges, rows = stripes(400, 120, 95, 30) & inside(400, 30, 370), stripes(300, 20, 6, 30) & inside(300, 30, 270)
    scene = painted(tmp_path / "rows.tif", ranges[:, None] & rows)
    assert len(find_plots(scene)) == 3 * 12
    plots = find_plots(scene, 3, 4).in_pixels(scene.grid)
    assert shapely.bounds(plots.shapes[:4])[:, 0] == pytest.approx([23, 83, 143, 203], abs=2)


def test_staggered_beds_are_followed(tmp_path):
    beds = [stripes(400, 80, 60, 30 + shift) & inside(400, 30 + shift, 340 + shift) for shift in (0, 25, 5)]
    is_green = np.zeros((400, 330), bool)
    for left, bed in zip((30, 130, 230), beds):
        is_green[bed, left : left + 60] = True
    scene = painted(tmp_path / "beds.tif", is_green)
    plots = find_plots(scene).in_pixels(scene.grid)
    assert len(plots) == 12
    assert shapely.bounds(plots.shapes[:3])[:, 1] == pytest.approx([28, 53, 33], abs=2)


def test_a_trial_is_found_beside_a_larger_crop_in_other_rows(tmp_path):
    is_green = (np.add.outer(np.arange(500), np.arange(600)) % 24 < 12) & ~inside(600, 100, 400)
    is_green[150:350, 150:350] = stripes(200, 70, 55)[:, None] & stripes(200, 50, 35)
    assert len(find_plots(painted(tmp_path / "farm.tif", is_green))) == 3 * 4


def test_a_boundary_leaves_out_other_plots(upright):
    outline = shapely.MultiPoint(upright.centres[:10]).convex_hull.buffer(50, join_style="mitre")
    plots = find_plots(open_scene(upright.path), boundary=outline)
    assert plots.in_pixels(upright.grid).locate(upright.centres).tolist() == [*range(10), *[-1] * 5]


def orchard():
    y, x = np.mgrid[:400, :400] % 40 - 20
    return np.hypot(x, y) < 12


FIELDS = {
    "bare": lambda: np.zeros((200, 200), bool),
    "closed": lambda: np.ones((200, 200), bool),
    "one block": lambda: inside(200, 30, 170)[:, None] & inside(200, 30, 170),
    "rows": lambda: inside(400, 20, 380)[:, None] & stripes(400, 20, 6),
    "seedlings": lambda: (
        np.kron(np.random.default_rng(0).random((80, 80)) < 0.6, np.ones((5, 5), bool)) & stripes(400, 25, 5)
    ),
    "orchard": orchard,
}


@pytest.mark.parametrize("field", FIELDS)
def test_a_field_without_plots_is_refused(tmp_path, field):
    with pytest.raises(InputError, match="No plots were found"):
        find_plots(painted(tmp_path / "field.tif", FIELDS[field]()))


def test_nudging_brings_every_plot_back_and_keeps_the_rest(upright):
    scene = open_scene(upright.path)
    right = find_plots(scene).in_pixels(scene.grid)
    rng = np.random.default_rng(0)
    off = [shapely.affinity.translate(shape, *rng.normal((8, -14), 1.5)) for shape in right.shapes]
    given = Areas(np.array(off), {"entry": list("abcdefghijklmno")})
    assert upright.score(given)[1] < 0.8 * len(upright.plants)
    moved = nudge_plots(scene, given).in_pixels(scene.grid)
    assert upright.score(moved) == (15, pytest.approx(len(upright.plants), rel=0.01))
    assert moved.attributes == given.attributes
    assert shapely.area(moved.shapes) == pytest.approx(shapely.area(given.shapes))


@pytest.mark.parametrize(("name", "rows", "columns"), [("lettuce", 2, 3), ("closed-rows", 9, 3)])
def test_real_trials(shared, name, rows, columns):
    scene = open_scene(shared / f"data/mosaics/pliman/{name}.tif")
    assert len(find_plots(scene)) == len(find_plots(scene, rows, columns)) == rows * columns


@pytest.mark.parametrize("frame", [357, 393])
def test_gaps_in_a_few_weedy_rows_are_not_alleys(shared, frame):
    with pytest.raises(InputError, match="No plots"):
        find_plots(open_scene(next((shared / "data/cabbage-weeds/val").rglob(f"frame_{frame}.jpg"))))
