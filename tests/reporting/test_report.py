import json
import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import shapely

import msdetect
from msdetect.core.areas import Areas
from msdetect.core.count import CountMap
from msdetect.core.errors import InputError
from msdetect.core.grid import reproject
from msdetect.formats.tables import read_table
from msdetect.formats.vectors import read_features, write_features
from msdetect.labels.patches import list_patches, save_patch
from msdetect.reporting.results import write_count
from tools.point_patterns import CRS, ORIGIN, as_count, planted

NAMES = ["007", "=1+1", "<b>", "烟田一"]
X, Y = np.meshgrid(np.arange(48) * 0.5 + 0.25, np.arange(8) + 0.5)
PLACES = np.column_stack([X.ravel(), Y.ravel()]) + np.random.default_rng(0).normal(0, 0.03, (X.size, 2))
GONE = [52, 53, 110, 270]  # Two in the first plot, one in the second and one in the third.
WEED = [[20.1, 3.0]]
POINTS = np.vstack([np.delete(PLACES, GONE, axis=0), WEED])


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Four plots of 96 places, and their count in `may`."""
    monkeypatch.chdir(tmp_path)
    strips = [shapely.box(*(ORIGIN + np.array([x, 0])), *(ORIGIN + np.array([x + 6, 8]))) for x in range(0, 24, 6)]
    write_features("plots.geojson", np.array(strips), {"plot": NAMES, "variety": list("abcd")}, CRS)
    saved("may", as_count(POINTS, date="2026-05-20", model={"name": "a", "id": "1", "validation": None}))


def saved(name, count):
    write_count(count, Path(name))
    return name


def photographed(count, plants):
    """The count with imagery, in which `plants` are green discs."""
    pixels = np.full((count.grid.height, count.grid.width, 4), (120, 90, 60, 130), np.uint8)
    for centre, size in zip(plants.centres, plants.sizes):
        cv2.circle(
            pixels,
            np.rint(16 * (centre - 0.5)).astype(int).tolist(),
            round(8 * size[0]),
            (40, 120, 40, 200),
            -1,
            shift=4,
        )
    path, grid = Path("field.tif").resolve(), count.grid
    with rasterio.open(
        path, "w", "GTiff", grid.width, grid.height, 4, CRS, grid.transform, "uint8", photometric="minisblack"
    ) as file:
        file.write(pixels.transpose(2, 0, 1))
    return replace(count, source=path, bands=("R", "G", "B", "NIR"))


def words(result):
    html = Path(result["report"]).read_text(encoding="utf-8")
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def column(result, name):
    return [line[name] for line in result["plots"]]


def test_a_trial_from_the_command_line(cli):
    Path("sown.csv").write_text("Plot;Seeds\n7;100\n=1+1;100\n<b>;100\n烟田一;200\n", encoding="utf-8")
    result = cli("report", "may", "--plots", "plots.geojson", "--sowing", "sown.csv", "--yield-per-plant", 0.5)
    assert [result[key] for key in ("count", "rows", "missing", "gaps", "likely_weeds")] == [381, 8, 4, 3, 1]
    assert (result["row_spacing"], result["plant_spacing"]) == pytest.approx((1, 0.5), rel=0.02)
    assert result["plants_per_planted_ha"] == pytest.approx(20_000 * 380 / 384, rel=0.02)
    assert (column(result, "count"), column(result, "missing")) == ([94, 95, 95, 97], [2, 1, 1, 0])
    assert (column(result, "emergence_percent"), result["yield_kg"]) == ([94, 95, 95, 48.5], 190.5)

    folder = Path(result["folder"])
    for name in ("replant.gpkg", "replant.kml", "replant.gpx"):
        layer = read_features(folder / name)
        places = reproject(shapely.get_coordinates(layer.shapes), layer.crs, CRS) - ORIGIN
        assert np.abs(places[:, None] - PLACES[GONE]).max(axis=2).min(axis=0).max() < 0.15
        assert any(sorted(values) == ["007", "007", "<b>", "=1+1"] for values in layer.attributes.values())
    assert read_features(folder / "plants.gpkg").attributes["likely_weed"] == ["0"] * 380 + ["1"]
    assert set(read_table(folder / "plants.csv").columns["plot"]) == set(NAMES)
    assert (len(read_features(folder / "rows.gpkg")), len(read_features(folder / "gaps.gpkg"))) == (8, 3)

    html = (folder / "report.html").read_text(encoding="utf-8")
    assert all(f"<th>{name}</th>" in html for name in ("007", "=1+1", "&lt;b&gt;", "烟田一"))
    assert html.count('class="map"') == 4
    assert not re.search(r'(href|src)="(?!data:|#)', html)
    assert "Its error is unknown" in words(result)


def test_two_dates_are_aligned_with_their_plots():
    later = np.vstack([np.delete(POINTS, [0, 1, 47], axis=0), PLACES[110]]) + np.array([0.8, 0.3])
    saved("june", as_count(later, widths=0.3, date="2026-06-10", model={"name": "b", "id": "2"}))
    result = msdetect.report(["june", "may"], plots="plots.geojson")
    june = result["dates"][1]
    assert [june[key] for key in ("date", "survived", "lost", "new")] == ["2026-06-10", 378, 3, 1]
    assert (june["shift"]["east"], june["growth_percent"]) == pytest.approx((0.8, 50), abs=0.02)
    assert (column(result, "count_2026-05-20"), column(result, "count_2026-06-10")) == (
        [94, 95, 95, 97],
        [92, 96, 95, 96],
    )
    assert column(result, "lost_2026-06-10") == [2, 0, 0, 1]
    long = read_table(Path(result["folder"], "plots_long.csv")).columns
    assert (long["plot"][:3], long["count"][:3], long["lost"][:3]) == (
        ["007", "007", "=1+1"],
        ["94", "92", "95"],
        ["", "2", ""],
    )
    assert len(read_features(Path(result["folder"], "lost.gpkg"))) == 3
    assert "different models" in words(result)


def test_a_boundary_leaves_out_its_holes_and_makes_no_gaps():
    ground = shapely.box(0, 0, 12, 8) - shapely.box(6, 4, 9, 7)
    write_features("field.kml", [shapely.transform(ground, lambda xy: xy + ORIGIN)], {}, CRS)
    result = msdetect.report("may", boundary="field.kml", acres=True)
    assert (result["count"], result["missing"]) == (192 - 3 - 18, 3)
    assert (result["hectares"], result["plants_per_acre"]) == pytest.approx((0.0087, 171 / 87 * 4046.86), rel=0.002)


def test_a_count_map_gives_plots_and_says_what_needs_a_detector():
    count = as_count(POINTS, model={"validation": {"mae": 2.5, "rmae": 3.1, "accuracy": 0.98}})
    values = np.full((count.grid.height // 5, count.grid.width // 5), 0.02)
    name = saved("map", replace(count, plants=None, count_map=CountMap(values, (5, 5))))
    result = msdetect.report(name, plots="plots.geojson")
    assert (result["rows"], result["missing"], column(result, "count")) == (
        None,
        None,
        pytest.approx([96] * 4, abs=0.6),
    )
    assert all(text in words(result) for text in ("need a detector", "2.5 plants (3.1%)", "all that is known"))


@pytest.mark.parametrize("plants", [0, 1, 200])
def test_no_rows_means_no_gaps(plants):
    count = as_count(np.random.default_rng(1).random((200, 2)) * 20)
    result = msdetect.report(saved("wild", replace(count, plants=count.plants[:plants])))
    assert (result["count"], result["rows"], result["missing"]) == (plants, 0, None)
    assert "do not stand in rows" in words(result)


def test_canopy_area_and_indices():
    count = as_count(POINTS, widths=0.36)
    result = msdetect.report(saved("seen", photographed(count, count.plants)))
    assert result["mean_canopy_m2"] == pytest.approx(np.pi * 0.18**2, rel=0.1)
    assert (result["mean_ndvi"], result["mean_exg"]) == pytest.approx((160 / 240, 160 / 200), abs=0.01)
    Path("field.tif").unlink()
    assert "has moved" in words(msdetect.report("seen"))


def test_corrected_patches_give_an_error_bar_and_are_kept():
    truth = as_count(planted(2, shape=(30, 60), missing=0).points, widths=0.3)
    is_seen = np.random.default_rng(0).random(len(truth.plants)) > 0.15
    name = saved("short", photographed(replace(truth, plants=truth.plants[is_seen]), truth.plants))
    drawn = msdetect.report(name, check=12, canopy=False)
    assert (drawn["interval"], drawn["check"]["drawn"], drawn["check"]["checked"]) == (None, 12, 0)
    for patch in list_patches(drawn["check"]["folder"]):
        save_patch(patch.path, truth.plants)
    result = msdetect.report(name, check=14, canopy=False)
    assert (result["check"]["drawn"], result["check"]["checked"]) == (14, 12)
    assert result["count"] < result["interval"]["low"] < truth.total < result["interval"]["high"]
    assert "95% interval" in words(result)
    perfect = msdetect.report(saved(name, photographed(truth, truth.plants)), canopy=False)
    assert perfect["check"]["found"] == perfect["check"]["detected"] > 0


def test_point_files_in_degrees_metres_and_pixels():
    write_features("points.geojson", shapely.points(POINTS + ORIGIN), {}, CRS)
    np.savetxt("utm.csv", POINTS + ORIGIN, delimiter=",", header="x,y", comments="", fmt="%.3f")
    for name, crs in (("points.geojson", None), ("utm.csv", CRS)):
        result = msdetect.report(name, plots="plots.geojson", crs=crs, plant_spacing=0.5)
        assert (result["rows"], result["missing"], column(result, "count")) == (8, 4, [94, 95, 95, 97])
    np.savetxt("pixels.txt", POINTS * 50, delimiter=",", fmt="%d")
    result = msdetect.report("pixels.txt")
    assert (result["missing"], result["unit"], round(result["plant_spacing"])) == (4, "px", 25)
    with pytest.raises(InputError, match=r"--row-spacing is in metres, but pixels\.txt has no scale"):
        msdetect.report("pixels.txt", row_spacing=1)


def test_only_an_earlier_report_is_replaced():
    first = msdetect.report("may", plots="plots.geojson", output="out")
    Path("out/mine.txt").write_text("kept", encoding="utf-8")
    with pytest.raises(InputError, match="which is yours"):
        msdetect.report("may", plots="out/plots.gpkg", output="out")
    assert first.items() <= json.loads(Path("out/report.json").read_bytes()).items()
    second = msdetect.report("may", output="out")
    assert {path.name for path in Path("out").iterdir()} == {*second["files"], "mine.txt"}
    assert "plots.csv" not in second["files"]
    Path("out/plots.csv").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="which is yours"):
        msdetect.report("may", output="out")


def test_two_scenes_of_one_name_get_two_folders():
    other = saved("other/may", replace(as_count(POINTS), source=Path("other.tif")))
    assert [Path(msdetect.report(name)["folder"]).name for name in ("may", other, "may")] == ["may", "may-2", "may"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"results": "nowhere"}, "does not exist"),
        ({"results": ["may", "may"]}, "given twice"),
        ({"plot_id": "plot"}, "--plots"),
        ({"plant_spacing": 55}, "not a spacing in metres"),
        ({"check": 2}, "20 is a good start"),
        ({"classes": "maize"}, "no class 'maize'"),
    ],
)
def test_bad_input_leaves_nothing_behind(options, message):
    with pytest.raises(InputError, match=message):
        msdetect.report(**{"results": "may"} | options)
    assert not Path("reports").exists()


def test_plots_on_ground_that_was_not_counted():
    count = as_count(POINTS)
    corner = replace(count, plants=count.plants[:0], covered=Areas.of([shapely.box(0, 0, 5, 5)]))
    with pytest.raises(InputError, match="outside the ground that was counted"):
        msdetect.report(saved("corner", corner), plots="plots.geojson")
