import json
import zipfile

import numpy as np
import pytest
import shapely
from affine import Affine
from pyogrio import raw

from msdetect.core.errors import InputError
from msdetect.core.grid import Grid, reproject
from msdetect.core.notes import collect_notes
from msdetect.formats.shapes import as_areas
from msdetect.formats.tables import write_table
from msdetect.formats.vectors import (
    areas_in_pixels,
    read_areas,
    read_features,
    read_layers,
    write_features,
    write_layers,
)

UTM = "EPSG:32648"
PLOTS = shapely.box([500_000, 500_020], 2_700_000, [500_010, 500_030], 2_700_005)
NAMES = ["007", "烟田一 <b>&"]


def geojson(path, *rings, **members):
    features = [{"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}} for ring in rings]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


def in_utm(found):
    return shapely.transform(found.shapes, lambda xy: reproject(xy, found.crs, UTM))


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".kml"])
def test_areas_round_trip(tmp_path, suffix):
    path = tmp_path / "地块!" / f"plots;2!{suffix}"
    write_features(path, PLOTS, {"plot": NAMES, "n": np.array([3, 4]), "gap": [None, 2.5], "fid": ["a", "a"]}, UTM)
    areas = read_areas(path)
    assert [areas.attributes[column] for column in ("plot", "n", "gap")] == [NAMES, ["3", "4"], ["", "2.5"]]
    np.testing.assert_allclose(shapely.bounds(in_utm(areas)), shapely.bounds(PLOTS), atol=1e-4, rtol=0)


def test_gpx_is_in_degrees(tmp_path):
    points = shapely.centroid(PLOTS)
    write_features(tmp_path / "gaps.gpx", points, {"name": NAMES, "row": [1, 2]}, UTM)
    found = read_features(tmp_path / "gaps.gpx")
    assert found.attributes["name"] == NAMES
    assert shapely.distance(in_utm(found), points).max() < 1e-3


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp"])
def test_pixels_stay_pixels(tmp_path, suffix):
    write_features(tmp_path / f"a{suffix}", shapely.box([0.25], 1, 60, 70), {}, None)
    areas = read_areas(tmp_path / f"a{suffix}")
    assert (areas.crs, areas.shapes[0].bounds) == (None, (0.25, 1, 60, 70))


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".kml", ".gpx"])
def test_nothing_to_write(tmp_path, suffix):
    write_features(tmp_path / f"a{suffix}", np.array([]), {"name": []}, UTM)
    assert len(read_features(tmp_path / f"a{suffix}")) == 0


def test_a_geopackage_has_a_version_that_older_qgis_knows(tmp_path):
    write_layers(tmp_path / "a.gpkg", dict.fromkeys("ab", (PLOTS, {})), UTM)
    assert int.from_bytes((tmp_path / "a.gpkg").read_bytes()[60:64]) == 10200


def test_pixels_drawn_in_qgis_are_flipped(tmp_path):
    path = geojson(tmp_path / "a.geojson", [[0, -10], [50, -10], [50, -40], [0, -10]])
    assert areas_in_pixels(read_areas(path), Grid(60, 60)).shapes[0].bounds == (0, 10, 50, 40)


def test_pixels_in_a_layer_that_qgis_left_in_degrees(tmp_path):
    write_features(tmp_path / "a.gpkg", shapely.box([0], -400, 500, -100), {}, "EPSG:4326")
    assert areas_in_pixels(read_areas(tmp_path / "a.gpkg"), Grid(600, 600)).shapes[0].bounds == (0, 100, 500, 400)


@pytest.mark.parametrize("image_crs", [None, 'LOCAL_CS["Site",LOCAL_DATUM["Site",0],UNIT["metre",1]]'])
@pytest.mark.parametrize("stated", [None, UTM])
def test_shapes_in_the_coordinates_of_a_world_file_or_a_site(tmp_path, image_crs, stated):
    write_features(tmp_path / "a.shp", shapely.box([10.1], 19.5, 10.3, 19.9), {}, stated)
    grid = Grid(100, 100, Affine(0.01, 0, 10, 0, -0.01, 20), image_crs)
    assert areas_in_pixels(read_areas(tmp_path / "a.shp"), grid).shapes[0].bounds == pytest.approx((10, 10, 30, 50))


def test_corners_in_the_wrong_order_give_the_whole_plot(tmp_path):
    path = geojson(tmp_path / "a.geojson", [[0, 0], [10, 10], [10, 0], [0, 10], [0, 0]])
    assert read_areas(path).shapes[0].area == 100
    assert as_areas(shapely.Polygon([[0, 0], [10, 10], [10, 0], [0, 10]])).shapes[0].area == 100


@pytest.mark.parametrize(
    "wkt",
    [
        "LINESTRING (0 0, 10 0, 10 10, 0 10, 0 0)",
        "MULTILINESTRING ((0 0, 10 0, 10 10, 0 10, 0 0.1))",
        "MULTILINESTRING ((0 0, 10 0), (10 10, 10 0), (10 10, 0 10), (0 10, 0 0))",
        "GEOMETRYCOLLECTION (POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0)), POINT (5 5))",
        "POLYGON ((0 0, 10 0, 10 10.2, 10.2 10, 0 10, 0 0))",
    ],
)
@pytest.mark.parametrize("suffix", [".gpkg", ".csv"])
def test_a_plot_drawn_in_another_way_keeps_its_ground(tmp_path, wkt, suffix):
    path, shapes = tmp_path / f"a{suffix}", [wkt, shapely.box(20, 0, 30, 5).wkt, "POINT (25 2)"]
    if suffix == ".csv":
        write_table(path, {"plot": ["A", "B", "B"], "WKT": shapes})
    else:
        write_features(path, shapely.from_wkt(shapes), {"plot": ["A", "B", "B"]}, UTM)
    with collect_notes() as notes:
        areas = read_areas(path)
    assert (areas.attributes, notes) == ({"plot": ["A", "B"]}, [])
    assert shapely.area(areas.shapes) == pytest.approx([100, 50], abs=0.1)


def test_a_plot_whose_ground_is_unclear_is_named(tmp_path):
    def read(wkt):
        write_features(tmp_path / "a.gpkg", np.array([shapely.from_wkt(wkt), PLOTS[0]]), {"plot": ["A", "B"]}, UTM)
        return read_areas(tmp_path / "a.gpkg")

    with pytest.raises(InputError, match=r"#1 \(plot 'A'\) .* crosses itself"):
        read("POLYGON ((0 0, 10 10, 12 5, 10 0, 0 10, 0 0))")
    for wkt in ("LINESTRING (0 0, 10 0, 10 10)", "POINT (1 1)", "POLYGON EMPTY"):
        with collect_notes() as notes:
            assert len(read(wkt)) == 1
        assert [note.figures["shapes"] for note in notes] == ["#1 (plot 'A')"]


def test_negative_northings_with_no_crs_are_not_mirrored(tmp_path):
    grid = Grid(100, 100, Affine(0.1, 0, 500_000, 0, -0.1, -2000), UTM)
    write_features(tmp_path / "a.shp", shapely.box([500_001], -2005, 500_003, -2001), {}, None)
    assert areas_in_pixels(read_areas(tmp_path / "a.shp"), grid).shapes[0].bounds == pytest.approx((10, 10, 30, 50))


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp"])
def test_a_local_crs_keeps_its_own_coordinates(tmp_path, suffix):
    local = 'LOCAL_CS["Site",LOCAL_DATUM["Site",0],UNIT["metre",1]]'
    write_features(tmp_path / f"a{suffix}", shapely.box([0.1], -0.5, 0.3, -0.1), {}, local)
    placed = areas_in_pixels(read_areas(tmp_path / f"a{suffix}"), Grid(100, 100, Affine.scale(0.01, -0.01), local))
    assert placed.shapes[0].bounds == pytest.approx((10, 10, 30, 50))


@pytest.mark.parametrize(("names", "encoding"), [(["Blé", "小区二"], "UTF-8"), (["烟田一号", "云南小区"], "GBK")])
def test_a_zipped_shapefile_that_does_not_state_its_encoding(tmp_path, names, encoding):
    columns = [np.array(names, object)], ["plot"]
    raw.write(tmp_path / "a.shp", shapely.to_wkb(PLOTS), *columns, geometry_type="Polygon", crs=UTM, encoding=encoding)
    (tmp_path / "a.cpg").unlink()
    with zipfile.ZipFile(tmp_path / "plots.zip", "w") as archive:
        archive.writestr("__MACOSX/._a.shp", "")
        for file in tmp_path.glob("a.*"):
            archive.write(file, f"export/{file.name.upper()}")
    for areas in map(read_areas, (tmp_path / "a.shp", tmp_path / "plots.zip")):
        assert (areas.attributes, areas.crs) == ({"plot": names}, UTM)


@pytest.mark.parametrize("frame", ["{}", "<Document>{}</Document>", "<Document><name/><Folder>{}</Folder></Document>"])
def test_a_kml_without_a_name(tmp_path, frame):
    ring = "<LinearRing><coordinates>105,24 105.001,24 105.001,24.001 105,24</coordinates></LinearRing>"
    plot = f"<Placemark><name>A</name><Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon></Placemark>"
    (tmp_path / "a.kml").write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2">{frame.format(plot)}</kml>')
    assert read_areas(tmp_path / "a.kml").attributes == {"Name": ["A"]}


def test_kmz(tmp_path):
    write_features(tmp_path / "a.kml", PLOTS, {"plot": NAMES}, UTM)
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.write(tmp_path / "a.kml", "doc.kml")
    assert read_areas(tmp_path / "a.kmz").attributes == {"plot": NAMES}


def test_two_layers_of_polygons_are_not_mixed(tmp_path):
    write_layers(tmp_path / "a.gpkg", {"plots": (PLOTS, {}), "field": (PLOTS[:1], {})}, UTM)
    assert [(layer.name, len(layer)) for layer in read_layers(tmp_path / "a.gpkg")] == [("plots", 2), ("field", 1)]
    with pytest.raises(InputError, match="several layers of polygons: plots, field"):
        read_areas(tmp_path / "a.gpkg")


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".kml"])
def test_a_file_that_points_to_another_is_refused(tmp_path, suffix):
    write_features(tmp_path / "other.gpkg", PLOTS, {}, UTM)
    layer = f'<OGRVRTLayer name="other"><SrcDataSource>{tmp_path / "other.gpkg"}</SrcDataSource></OGRVRTLayer>'
    (tmp_path / f"a{suffix}").write_text(f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
    with pytest.raises(InputError, match=rf"a\{suffix} is not"):
        read_areas(tmp_path / f"a{suffix}")


def test_a_linked_crs_is_refused(tmp_path):
    link = {"type": "link", "properties": {"href": "crs.wkt"}}
    with pytest.raises(InputError, match="with its CRS"):
        read_areas(geojson(tmp_path / "a.geojson", [[0, 0], [9, 0], [9, 9], [0, 0]], crs=link))


def test_points_are_not_areas(tmp_path):
    write_features(tmp_path / "a.gpkg", shapely.centroid(PLOTS), {}, UTM)
    with pytest.raises(InputError, match="holds no polygons"):
        read_areas(tmp_path / "a.gpkg")
