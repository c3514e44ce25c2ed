import json
import re
import tomllib
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import shapely

import msdetect
from msdetect.core.areas import Areas
from msdetect.core.count import CountMap
from msdetect.core.errors import InputError
from msdetect.core.grid import reproject
from msdetect.field.ground import within
from msdetect.field.plane import as_points
from msdetect.formats.tables import read_table
from msdetect.formats.vectors import read_areas, read_features, write_features
from msdetect.options.report import LANGUAGES
from tests.rasters import dotted, write_points, write_raster
from tests.reporting.fields import (
    GONE,
    NAMES,
    PLACES,
    POINTS,
    codes,
    column,
    metre_box,
    photographed,
    saved,
    words,
    write_plots,
)
from tools.point_patterns import CRS, ORIGIN, as_count


@pytest.fixture(autouse=True)
def trial(in_a_project):
    """Four plots, and their count in `may`."""
    write_plots()
    saved("may", as_count(POINTS, date="2026-05-20", model={"name": "a", "id": "1", "validation": None}))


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
    plants = read_features(folder / "plants.gpkg").attributes
    assert plants["off_row"] == plants["likely_weed"] == ["0"] * 380 + ["1"]
    assert set(read_table(folder / "plants.csv").columns["plot"]) == set(NAMES)
    assert (len(read_features(folder / "rows.gpkg")), len(read_features(folder / "gaps.gpkg"))) == (4 * 8, 3)
    assert read_table(folder / "rows.csv").numbers("plants").sum() == 380

    html = (folder / "report.html").read_text(encoding="utf-8")
    assert all(f"<th>{name}</th>" in html for name in ("007", "=1+1", "&lt;b&gt;", "烟田一"))
    assert html.count('class="map"') == 4
    assert not re.search(r'(href|src)="(?!data:|#)', html)
    assert "Its error is unknown" in words(result)
    assert "weed" not in words(result)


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


def test_point_files_in_degrees_metres_and_pixels():
    write_features("points.geojson", shapely.points(POINTS + ORIGIN), {}, CRS)
    np.savetxt("utm.csv", POINTS + ORIGIN, delimiter=",", header="x,y", comments="", fmt="%.3f")
    for name, crs in (("points.geojson", None), ("utm.csv", CRS)):
        result = msdetect.report(name, plots="plots.geojson", crs=crs, plant_spacing=0.5)
        assert (result["rows"], result["missing"], column(result, "count")) == (8, 4, [94, 95, 95, 97])
    np.savetxt("pixels.txt", POINTS * 50, delimiter=",", fmt="%d")
    result = msdetect.report("pixels.txt")
    assert (result["missing"], result["unit"], round(result["plant_spacing"])) == (4, "px", 25)
    assert "Plant spacing given 25 px" in words(msdetect.report("pixels.txt", plant_spacing="25px"))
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
        ({"sown": metre_box(500, 500, 510, 510)}, "lie outside"),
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


def test_weeds_are_no_part_of_the_crops_figures():
    weeds = np.random.default_rng(2).random((200, 2)) * (12, 8)
    labels = {"label": ["tobacco"] * len(POINTS) + ["weed"] * len(weeds)}
    write_features("both.gpkg", shapely.points(np.vstack([POINTS, weeds]) + ORIGIN), labels, CRS)
    Path("sown.csv").write_text("plot,seeds\n007,100\n=1+1,100\n<b>,100\n烟田一,100\n", encoding="utf-8")
    result = msdetect.report("both.gpkg", plots="plots.geojson", sowing="sown.csv", yield_per_plant=2)
    assert (result["count"], result["classes"], result["yield_kg"]) == (381, {"tobacco": 381, "weed": 200}, 762)
    assert (result["missing"], result["weeds_per_m2"]) == (4, pytest.approx(200 / 192, rel=0.002))
    assert column(result, "emergence_percent") == column(result, "count_tobacco") == [94, 95, 95, 97]
    assert (sum(column(result, "count_weed")[:2]), column(result, "count_weed")[2:]) == (200, [0, 0])
    assert "emergence-above-100" not in codes(result)
    both = msdetect.report("both.gpkg", plots="plots.geojson", sowing="sown.csv", classes=["weed", "tobacco"])
    assert (both["count"], "weeds" in both) == (581, False)
    assert "Emergence is above 100% in '007', '=1+1'." in words(both)


def test_figures_are_the_same_whether_plots_are_given_to_count_or_to_report():
    count, plots = as_count(POINTS), read_areas(write_plots("two.gpkg", 2))
    saved("inside", replace(within(count, plots), plots=plots.in_pixels(count.grid)))
    given_now, remembered = msdetect.report(saved("all", count), plots="two.gpkg"), msdetect.report("inside")
    assert (given_now["count"], given_now["missing"], given_now["covers"]) == (189, 3, "plots")
    for key in ("count", "missing", "rows", "off_row", "plants_per_ha", "mean_size_m", "covers"):
        assert remembered[key] == pytest.approx(given_now[key]), key
    assert remembered["plots"] == given_now["plots"]
    assert "All figures are for the plots only" in words(remembered)


def test_one_flight_gives_survival_of_the_number_planted():
    assert msdetect.report("may", planted=400)["survival_percent"] == 95.25
    assert "more-than-planted" in codes(msdetect.report("may", planted=300))


def test_sizes_are_put_in_classes_unless_the_model_made_them_up():
    count = as_count(POINTS, widths=np.resize([0.2, 0.2, 0.1, 0.2, 0.3], len(POINTS)))
    result = msdetect.report(saved("sizes", count), plots="plots.geojson")
    assert [size["plants"] for size in result["size_classes"].values()] == [76, 229, 76]
    assert column(result, "size_sd_m") == pytest.approx([np.std([0.2, 0.2, 0.1, 0.2, 0.3])] * 4, abs=0.004)
    made_up = msdetect.report(saved("points", replace(count, model={"measures_size": False})))
    assert not {"size_classes", "mean_size_m"} & set(made_up)


def test_nodata_beside_a_label_file_is_not_land():
    data, points = dotted(0)
    data[:, :, 100:] = 255
    write_points(write_raster(Path("parcel.tif"), data, nodata=255), points[points[:, 0] < 90])
    assert msdetect.report("parcel.txt")["area_m2"] == pytest.approx(2 * 6, rel=0.01)


def test_a_local_crs_works_in_its_own_unit_and_has_no_north():
    feet = 'LOCAL_CS["Site",LOCAL_DATUM["Site",0],UNIT["foot",0.3048]]'
    write_features("site.gpkg", shapely.points(POINTS / 0.3048), {}, feet)
    write_features("beds.gpkg", [shapely.box(0, 0, 6 / 0.3048, 8 / 0.3048)], {}, feet)
    result = msdetect.report("site.gpkg", plots="beds.gpkg")
    assert (result["count"], result["missing"], result["area_m2"]) == (94, 2, pytest.approx(48))
    assert not {"replant.kml", "replant.gpx"} & set(result["files"])
    assert "north" not in Path(result["report"]).read_text("utf-8").partition("</style>")[2]
    assert "geo_coordinates" not in read_table(Path(result["folder"], "fieldbook_site.xlsx")).columns


def test_a_report_holds_no_absolute_path(tmp_path):
    count = as_count(POINTS)
    folder = tmp_path / saved("seen", photographed(count, count.plants))
    write_features(folder / "plants.gpkg", shapely.points(POINTS[1:] + ORIGIN), {}, CRS)  # Its note names the file.
    elsewhere = {"project": tmp_path / "other", "output": tmp_path / "out", "check": 5}
    result = msdetect.report(folder, plots=tmp_path / "plots.geojson", **elsewhere)
    assert (result["folder"], result["check"]["folder"]) == (str(tmp_path / "out"), str(tmp_path / "out" / "check"))
    files = [file for file in Path("out").rglob("*") if file.is_file()]
    assert len(files) > 15
    assert "The edits in plants.gpkg are included" in words(result)
    assert [file.name for file in files if tmp_path.name.encode() in file.read_bytes()] == []


def test_other_shapes_get_a_report_of_their_own():
    for name, right in (("west", 6), ("most", 18)):
        write_features(f"{name}.gpkg", [metre_box(0, 0, right, 8)], {}, CRS)
    asked = [{}, {"boundary": "west.gpkg"}, {"boundary": "most.gpkg"}, {"plots": "west.gpkg"}, {"plots": "most.gpkg"}]
    results = [msdetect.report("may", **options) for options in [*asked, asked[1]]]
    folders = [Path(result["folder"]).name for result in results]
    assert folders == ["may", "may-west", "may-most", "may", "may-most-2", "may-west"]
    assert (results[1]["inputs"], results[1]["covers"]) == ({"boundary": "west.gpkg"}, "boundary")


def test_the_page_in_chinese():
    result = msdetect.report("may", plots="plots.geojson", yield_per_plant=1, language="zh")
    assert "缺苗 4" in words(result)
    assert set(re.findall("[A-Za-z]{4,}", words(result).partition("植株计数报告")[2])) <= {
        *("plots", "geojson", "xlsx", "variety", "simulated", "Kachman", "Smith", "msdetect")
    }


def test_every_language_has_the_same_texts():
    def fields(language):
        texts = tomllib.loads(files("msdetect.reporting").joinpath(f"words/{language}.toml").read_text("utf-8"))
        return {key: set(re.findall(r"{(\w+)}", text)) for key, text in texts.items()}

    assert [fields(language) for language in LANGUAGES] == [fields("en")] * 2


def test_bare_ground_is_a_second_figure_until_the_user_settles_it():
    points = as_points(np.add.outer(np.arange(60) * 0.5, np.arange(20) * 1j).ravel())
    is_bare = (points[:, 0] < 9.75) & (np.abs(points[:, 1] - 9.5) < 4)
    saved("edge", as_count(points[~is_bare] + np.random.default_rng(0).normal(0, 0.015, (1040, 2))))
    unsure = msdetect.report("edge")
    assert (unsure["missing"], unsure["uncertain"], len(read_features("reports/edge/uncertain.gpkg"))) == (0, 160, 160)
    assert "Failed or unsown 160" in words(unsure)
    failed = msdetect.report("edge", bare_ground="failed")
    assert (failed["missing"], failed["uncertain"], "uncertain.gpkg" in failed["files"]) == (160, 0, False)
    zones = read_features("reports/edge/zones.gpkg")
    assert shapely.area(zones.shapes).sum() == pytest.approx(failed["poor_zones"]["area"], rel=0.01)
    assert failed["poor_zones"]["area"] == pytest.approx(80, rel=0.25)
    in_acres = msdetect.report("edge", bare_ground="failed", target_density=20_000 / 2.471, acres=True)
    assert in_acres["survival_percent"] == pytest.approx(100 * 1040 / 1200, abs=0.5)
