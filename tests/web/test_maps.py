import json
import re

import numpy as np
import pytest

from msdetect.core.count import CountMap
from msdetect.formats.vectors import read_areas
from msdetect.imagery.sources import open_scene
from msdetect.web.app import STATIC
from tests.web.grounds import rgba, write_known_count, write_raster


def test_band_files_upload_as_one_scene_with_every_view(api, field, finish):
    files = [("file", (path.name, path.read_bytes())) for path in field.glob("result*.tif")]
    (scene,) = api.post("/api/uploads", files=files).json()["scenes"]
    details = api.get("/api/scene", params={"scene": scene}).json()
    assert details["bands"] == ["R", "G", "B", "NG", "NR", "RE", "NIR"]
    tiles = {
        view: rgba(api.get("/api/tiles/0/0/0", params={"scene": scene, "view": view})) for view in details["views"]
    }
    assert {"colour", "false-colour", "NDVI", "NIR"} <= set(tiles)
    assert len({tile.tobytes() for tile in tiles.values()}) == len(tiles)
    assert tiles["colour"][0, 0, 3] == 0 and tiles["colour"][200, 200, 3] == 255
    stack = finish(api, api.post("/api/jobs/stack", json={"scene": scene}))["result"]
    assert stack["bands"] == details["bands"] and api.get("/api/file", params={"path": stack["path"]}).is_success


def test_unnamed_bands_are_asked_for(api, project):
    write_raster(project / "five.tif", np.random.default_rng(0).integers(1, 4000, (5, 40, 40), np.uint16))
    assert api.get("/api/scene", params={"scene": "five.tif"}).json()["needs"] == "source_bands"
    assert api.post("/api/field/count", params={"name": "five.tif"}, json={}).status_code == 202  # It waits for them.
    assert api.get("/api/field", params={"name": "five.tif"}).json()["needs"]["option"] == "source_bands"
    named = api.get("/api/scene", params={"scene": "five.tif", "source_bands": "NB,NG,NR,RE,NIR"})
    assert named.json()["views"][0] == "colour"


@pytest.mark.parametrize("layout", [{"tiled": True}, {}], ids=["tiles", "strips"])
def test_overviews_are_built_in_the_cache_and_match_the_full_size(api, project, finish, layout):
    ramp = np.add.outer(np.arange(2101), np.arange(2303)).astype(np.uint16) + 1
    ramp[:400, :400] = 0
    source = write_raster(project / "NIR.tif", ramp[None], nodata=0, **layout)
    before, scene = source.read_bytes(), {"scene": "NIR.tif"}
    assert not api.get("/api/scene", params=scene).json()["ready"]
    assert finish(api, api.post("/api/jobs/overviews", json=scene))["state"] == "done"
    assert api.get("/api/scene", params=scene).json()["ready"]
    assert source.read_bytes() == before and len(list(project.iterdir())) == 2

    small = rgba(api.get("/api/tiles/-4/0/0", params=scene))
    assert np.array_equal(np.argwhere(small[..., 3]).max(axis=0), (131, 143)) and not small[:24, :24, 3].any()
    for x, y in ((2, 3), (7, 1), (7, 7)):
        full = rgba(api.get(f"/api/tiles/0/{x}/{y}", params=scene))
        assert abs(full[128, 128] - small[16 * y + 8, 16 * x + 8]).max() <= 3


def test_plants_are_drawn_where_they_stand_at_every_zoom(api, project):
    write_raster(project / "plain.tif", np.full((3, 900, 1000), 90, np.uint8))
    result = write_known_count(project, "plain.tif", [(660.5, 300.5)])
    for zoom in range(-4, 3):
        (x, column), (y, row) = (divmod(at * 2.0**zoom, 256) for at in (660.5, 300.5))
        tile = rgba(api.get(f"/api/layers/plants/{zoom}/{x:.0f}/{y:.0f}", params={"result": result}))
        assert np.argwhere(tile[..., 3] > 127).mean(axis=0) + 0.5 == pytest.approx((row, column), abs=0.7)


def test_a_regressors_count_map_is_a_layer(api, project):
    write_raster(project / "plain.tif", np.full((3, 256, 256), 90, np.uint8))
    cells = np.zeros((32, 32), np.float32)
    cells[4:8, 20:24] = 0.5
    result = {"result": write_known_count(project, "plain.tif", None, count_map=CountMap(cells, (8, 8)))}
    tile = rgba(api.get("/api/layers/density/0/0/0", params=result))
    assert np.argwhere(tile[..., 3]).mean(axis=0) + 0.5 == pytest.approx((48, 176))
    assert not rgba(api.get("/api/layers/plants/0/0/0", params=result))[..., 3].any()
    assert api.get("/api/result", params=result).json()["figures"]["count"] == 8


def test_the_papers_figures(api, project):
    write_raster(project / "plain.tif", np.full((3, 200, 500), 90, np.uint8))
    result = write_known_count(project, "plain.tif", [(10 * n + 5, 50) for n in range(45)])
    figures = api.get("/api/result", params={"result": result, "seeds": 60, "manual": 50}).json()["figures"]
    expected = {"count": 45, "plants_per_10000_pixels": 4.5, "trait": None, "emergence_percent": 75}
    assert (expected | {"manual_emergence_percent": 83.3, "count_error_percent": -10}).items() <= figures.items()
    assert api.get("/api/result", params={"result": result, "seeds": 0}).status_code == 422
    record = project / result / "result.json"
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"task": "variety", "trait": "Dongdou 1"}))
    assert api.get("/api/result", params={"result": result}).json()["figures"]["trait"] == "Dongdou 1"


@pytest.mark.parametrize("scene", ["plot.tif", "plain.tif"])
def test_drawn_shapes_land_on_the_clicks(api, project, scene):
    write_raster(project / "plain.tif", np.full((3, 300, 300), 90, np.uint8))
    drawn = {"scene": scene, "corners": [[20, 30], [220, 30], [220, 130], [20, 130]]}
    for kind, layout, pieces in (("boundary", {}, 1), ("plots", {"rows": 2, "columns": 3}, 6)):
        names = [api.post(f"/api/shapes/{kind}", json=drawn | layout).json()["shapes"] for _ in range(2)]
        areas = read_areas(project / names[0]).in_pixels(open_scene(project / scene).grid)
        assert names[0] != names[1] and len(areas) == pieces
        assert areas.union().bounds == pytest.approx((20, 30, 220, 130), abs=0.01)
        tile = rgba(api.get("/api/layers/shapes/0/0/0", params={"scene": scene, "shapes": names[0]}))
        assert tile[30, 50, 3] > 200 and tile[55, 50, 3] == 0


def test_both_languages_have_every_phrase():
    english, chinese = (json.loads((STATIC / f"{name}.json").read_bytes()) for name in ("en", "zh"))
    sources = "".join(path.read_text(encoding="utf-8") for path in STATIC.iterdir() if path.suffix != ".json")
    used = re.findall(r'(?:say\(|data-(?:say|say-placeholder|none)=)"([\w.-]+)"', sources)
    assert set(used) <= set(english) == set(chinese)
    assert not [phrase for phrase in (*english.values(), *chinese.values()) if re.search("--[a-z]|`|MSDETECT_", phrase)]
    for key, phrase in english.items():
        assert set(re.findall(r"{\w+}", phrase)) == set(re.findall(r"{\w+}", chinese[key])), key
