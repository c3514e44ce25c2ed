from pathlib import Path

import numpy as np
import pytest
import shapely

import msdetect
from msdetect.core.errors import InputError
from msdetect.formats.tables import read_table
from msdetect.formats.vectors import write_features
from tests.rasters import write_raster
from tests.reporting.fields import POINTS, column, photographed, saved, words
from tools.point_patterns import as_count

COVER, HEIGHTS = [100, 50, 0], [0.9, 0.4, None]
Y, X = np.mgrid[:150, :400] * 0.05
GROUND = 210 + 0.08 * X - 0.05 * Y


@pytest.fixture
def closed_canopy():
    """Three plots of 5 m with alleys, on a slope. Returns the canopy's height at each pixel."""
    heights = np.zeros(GROUND.shape)
    heights[25:125, 20:120], heights[25:75, 150:250] = HEIGHTS[:2]
    colours = np.where(heights > 0, np.reshape((40, 120, 40), (3, 1, 1)), np.reshape((120, 90, 60), (3, 1, 1)))
    write_raster(Path("flight/trial.tif"), colours.astype(np.uint8), 0.05)
    plots = [shapely.box(500_000 + x, 2_770_000 - 6.25, 500_005 + x, 2_770_000 - 1.25) for x in (1, 7.5, 14)]
    write_features("plots.gpkg", plots, {"plot": list("ABC")}, "EPSG:32648")
    return heights


def test_canopy_area_and_indices_of_each_plant():
    count = as_count(POINTS, widths=0.36)
    result = msdetect.report(saved("seen", photographed(count, count.plants)))
    assert result["mean_canopy_m2"] == pytest.approx(np.pi * 0.18**2, rel=0.1)
    assert (result["mean_ndvi"], result["mean_exg"]) == pytest.approx((160 / 240, 160 / 200), abs=0.01)
    Path("field.tif").unlink()
    assert "has moved" in words(msdetect.report("seen"))


def test_cover_and_indices_need_no_count(closed_canopy):
    result = msdetect.report("flight/trial.tif", plots="plots.gpkg")
    assert (result["count"], result["cover_percent"], column(result, "cover_percent")) == (None, 50, COVER)
    assert (column(result, "mean_exg"), column(result, "plot_exg")) == ([0.8, 0.8, None], [0.8, 0.4, 0])
    assert not {"count", "height_m"} & set(result["plots"][0])
    assert read_table("reports/trial/fieldbook_trial.xlsx").numbers("cover_percent").tolist() == COVER
    with pytest.raises(InputError, match="is imagery, not a count"):
        msdetect.report("flight/trial.tif")


@pytest.mark.parametrize("models", [("dsm",), ("dsm", "dtm"), ("chm",)])
def test_height_is_above_the_ground_on_a_slope(closed_canopy, models):
    levels = {"dsm": GROUND + closed_canopy, "dtm": GROUND, "chm": closed_canopy}
    for name in models:
        write_raster(Path(f"flight/{name}.tif"), levels[name][None].astype(np.float32), 0.05)
    result = msdetect.report("flight/trial.tif", plots="plots.gpkg")
    assert column(result, "height_m") == pytest.approx(HEIGHTS, abs=0.01)


def test_height_is_left_out_where_no_soil_shows(closed_canopy):
    write_raster(Path("flight/trial.tif"), np.full((400, 150, 3), (40, 120, 40), np.uint8).T, 0.05)
    write_raster(Path("flight/dsm.tif"), GROUND[None].astype(np.float32), 0.05)
    result = msdetect.report("flight/trial.tif", plots="plots.gpkg")
    assert (column(result, "cover_percent"), "height_m" in result["plots"][0]) == ([100] * 3, False)
    assert "No soil shows" in words(result)
