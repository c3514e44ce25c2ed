from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely

import msdetect
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.field.ground import within
from msdetect.formats.tables import read_table
from msdetect.formats.vectors import read_areas, read_features, write_features
from msdetect.reporting.results import read_count
from msdetect.reporting.scene_table import write_scene_table
from tests.reporting.fields import GONE, PLACES, POINTS, codes, column, metre_box, saved, words, write_plots
from tools.point_patterns import CRS, ORIGIN, as_count, planted


def parcel(name, east=0, points=POINTS, **rest):
    count = as_count(points + np.array([east, 0]), **rest)
    return saved(f"counts/{name}", replace(count, source=Path(f"{name}.tif")))


def photograph(name, points):
    count = as_count(points)
    return saved(f"counts/{name}", replace(count, source=Path(f"{name}.jpg"), grid=Grid(*count.grid.window[2:])))


def test_parcels_give_one_table_and_one_replant_layer(cli):
    parcel("p10", 200), parcel("p9", 0, POINTS[:-1])
    result = cli("report", "counts")
    assert (result["count"], result["missing"], result["name"]) == (761, 8, "counts")
    assert [(scene["name"], scene["count"]) for scene in result["scenes"]] == [("p9", 380), ("p10", 381)]
    assert read_table("reports/counts/plots.xlsx").columns["scene"] == ["p9", "p10"]
    replant = read_features("reports/counts/replant.gpkg")
    assert replant.attributes["scene"] == ["p9"] * 4 + ["p10"] * 4
    expected = np.vstack([PLACES[GONE], PLACES[GONE] + (200, 0)]) + ORIGIN
    assert shapely.distance(replant.shapes, shapely.multipoints(expected)).max() < 0.15
    assert len(read_features("reports/counts/replant.kml")) == 8


def test_photographs_are_plots_and_tables_join_by_their_names():
    fields = [planted(seed, shape=(2, 40), weeds=0).points for seed in range(3)]
    given = [photograph(name, points) for name, points in zip("abc", fields)]
    Path("sown.csv").write_text("image,seeds,hybrid\nc.jpg,80,z\nA,100,x\nb.jpg,80,y\n", encoding="utf-8")
    Path("hand.csv").write_text("image,count\nb,70\n", encoding="utf-8")
    counts = list(map(len, fields))
    for results in ("counts", given):
        result = msdetect.report(results, sowing="sown.csv", hand_counts="hand.csv")
        assert (result["count"], result["dates"], column(result, "count")) == (sum(counts), [], counts)
    assert column(result, "emergence_percent") == pytest.approx(100 * np.divide(counts, (100, 80, 80)), abs=0.06)
    assert (column(result, "hybrid"), column(result, "count_minus_hand")) == (list("xyz"), [None, counts[1] - 70, None])
    assert all(spacing > 0.55 / 0.02 for spacing in column(result, "mean_spacing_px"))


def test_results_are_dates_where_their_ground_or_the_user_says_so():
    later = np.delete(POINTS, [3, 4, 5], axis=0)
    parcel("may", date="2026-05-01"), parcel("june", 0.1, later, date="2026-06-01"), parcel("far", 300)
    result = msdetect.report("counts")
    assert (result["count"], result["scenes"][1]["dates"][1]["lost"]) == (381 + 378, 3)
    assert msdetect.report("counts", combine="scenes")["count"] == 2 * 381 + 378
    with pytest.raises(InputError, match="share no ground"):
        msdetect.report("counts", combine="dates")


def test_photographs_of_the_same_plants_are_dates_if_they_are_named():
    given = [photograph("may", POINTS), photograph("june", np.delete(POINTS, [100, 101], axis=0))]
    assert msdetect.report(given)["dates"][1]["lost"] == 2
    assert msdetect.report("counts")["count"] == 381 + 379


def test_shared_ground_and_recounts_are_counted_once():
    parcel("a", 0, POINTS[POINTS[:, 0] < 15], margin=0.2), parcel("b", 0, POINTS[POINTS[:, 0] > 12], margin=0.2)
    result = msdetect.report("counts")
    assert (result["count"], "scenes-share-ground" in codes(result)) == (381, True)

    whole = as_count(POINTS, signature="abc")
    saved("again/whole", whole), saved("again/x-part", within(whole, read_areas(write_plots("west.gpkg", 1))))
    result = msdetect.report("again")
    assert (result["count"], "recount-left-out" in codes(result)) == (381, True)


def test_each_plot_goes_to_the_scene_that_holds_it():
    parcel("a"), parcel("b", 100), parcel("c", 200)
    boxes = [metre_box(x, 0, x + 6, 8) for x in (100, 6, 500, 0)]
    write_features("plots.gpkg", boxes, {}, CRS)
    Path("sown.csv").write_text("plot,seeds\n1,100\n2,190\n3,100\n4,100\n", encoding="utf-8")
    result = msdetect.report("counts", plots="plots.gpkg", sowing="sown.csv")
    lines = {line["plot"]: (line["scene"], line["emergence_percent"]) for line in result["plots"]}
    assert (lines["1"], lines["2"], lines["3"][1], lines["4"]) == (("b", 94), ("a", 50), None, ("a", 94))
    assert (result["count"], len(result["plots"])) == (94 + 95 + 94, 4)
    for name in "ab":
        count = read_count(f"counts/{name}")
        saved(f"remembered/{name}", replace(count, plots=read_areas("plots.gpkg").in_pixels(count.grid)))
    assert msdetect.report("remembered", sowing="sown.csv")["plots"] == result["plots"]


def test_a_file_of_nothing_but_weeds_adds_no_crop():
    for name, east, label in (("a", 0, "maize"), ("b", 100, "weed")):
        write_features(f"{name}.gpkg", shapely.points(POINTS + ORIGIN + (east, 0)), {"label": [label] * 381}, CRS)
    result = msdetect.report(["a.gpkg", "b.gpkg"])
    assert (result["count"], result["weeds"], column(result, "count")) == (381, 381, [381, 0])


def test_a_total_hides_neither_a_failed_scene_nor_a_mixture_of_models():
    parcel("a", model={"name": "one", "id": "1"}), parcel("b", 100, model={"name": "two", "id": "2"})
    write_scene_table(Path("counts"), [], [{"path": "c.tif", "error": "It is damaged."}])
    assert all(text in words(msdetect.report("counts")) for text in ("'c.tif' could not be counted", "(one, two)"))
    assert msdetect.report(sorted(Path("counts").glob("[!.]*")))["count"] == 762


def test_scenes_with_and_without_a_scale_are_added_up_only_in_plants():
    parcel("a"), photograph("b", POINTS)
    result = msdetect.report("counts")
    assert (result["count"], result["missing"], result["unit"], "hectares" in result) == (762, 8, None, False)
    assert set(read_features("reports/counts/replant.gpkg").attributes["scene"]) == {"a"}
    assert set(read_table("reports/counts/gaps.csv").columns["scene"]) == {"a", "b"}


def test_overlapping_photographs_are_scouted_and_not_added_up():
    points = planted(0, shape=(60, 120), missing=0, weeds=0).points
    points -= points.mean(axis=0)
    for number, (x, y) in enumerate(np.ndindex(3, 2)):
        seen = points[(np.abs(points - (3 * x, 3 * y)) < 4).all(axis=1)]
        parcel(f"photo{number}", 0, seen, margin=0, details={"is_photograph": True}, signature=str(number))
    density = 1 / (1.1 * 0.55)
    result = msdetect.report("counts")
    assert (result["count"], result["area_m2"]) == pytest.approx((14 * 11 * density, 14 * 11), rel=0.06)
    assert sum(scene["count"] for scene in result["scenes"]) > 2 * result["count"]
    write_features("field.gpkg", [metre_box(-10, -10, 20, 10)], {}, CRS)
    result = msdetect.report("counts", boundary="field.gpkg", min_stand=20_000)
    assert (result["count"], result["area_m2"]) == pytest.approx((600 * density, 600), rel=0.04)
    assert result["count"] == result["scouting"]["total"]
    assert "Thin ground 600 m²" in words(result)
