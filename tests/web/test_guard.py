import os

import numpy as np
import pytest
import rasterio

from msdetect.core.errors import InputError
from msdetect.web.server import token_for
from tests.web.grounds import write_raster

TOKEN = "0123456789abcdef0123"
VRT = """<VRTDataset rasterXSize="8" rasterYSize="8"><VRTRasterBand dataType="Byte"><Description>NIR</Description>
<SimpleSource><SourceFilename>{}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"""


@pytest.fixture
def outside(project):
    return write_raster(project.parent / "outside.tif", np.full((3, 8, 8), 9, np.uint8))


def uploaded(project):
    return sorted(path.relative_to(project).as_posix() for path in project.glob("uploads/*/*"))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example:8000", "Origin": "http://other.example:8000"},
        {"Host": "localhost.other.example"},
    ],
)
def test_other_sites_are_refused(api, project, headers):
    files = {"file": ("a.tif", (project / "plot.tif").read_bytes())}
    assert api.get("/api/project", headers=headers).status_code == 403
    assert api.post("/api/uploads", files=files, headers=headers).status_code == 403
    assert not uploaded(project)


def test_the_page_itself_and_programs_are_served(api):
    own = {"Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}
    assert (
        api.get("/api/project", headers=own).json()["scenes"]
        == api.get("/api/project").json()["scenes"]
        == ["plot.tif"]
    )
    assert (
        "default-src 'self'"
        in api.get("/", headers={"Sec-Fetch-Site": "cross-site"}).headers["content-security-policy"]
    )
    assert "/api/count" in api.get("/api/openapi.json").json()["paths"]


def test_any_address_but_loopback_gets_a_token():
    assert [token_for(host, None) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    tokens = {token_for(host, None) for host in ("0.0.0.0", "::", "", "192.0.2.7", "laptop")}
    assert len(tokens) == 5 and all(len(token) >= 32 for token in tokens)
    with pytest.raises(InputError, match="MSDETECT_TOKEN"):
        token_for("0.0.0.0", "short")


def test_another_machine_needs_the_token(connect):
    assert connect(peer="192.0.2.9").get("/api/project").status_code == 403
    client = connect("http://laptop:8000", "192.0.2.9", token=TOKEN)
    for path in ("/", "/api/project", "/static/main.js", "/?token=wrong", "/?token=é"):
        assert client.get(path).status_code == 401
    assert client.get("/api/project", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert TOKEN not in str(client.get(f"/?token={TOKEN}").url)
    assert client.get("/api/project").status_code == 200


def test_names_cannot_leave_the_project(api, project, outside):
    (project / "counts").mkdir()
    for name in ("../outside.tif", "counts/../../outside.tif", "..\\outside.tif", str(outside), "", "a\0", "x" * 999):
        assert api.get("/api/scene", params={"scene": name}).status_code == 404
        assert api.get("/api/file", params={"path": name}).status_code == 404
        assert api.post("/api/jobs/report", json={"result": name}).status_code == 404
    for option in ("model", "plots", "boundary"):
        assert api.post("/api/jobs/count", json={"scene": "plot.tif", option: str(outside)}).status_code == 404


def test_a_fields_settings_cannot_leave_the_project(api, outside):
    changes = [{"result": ".."}, *({"settings": {name: "../outside.tif"}} for name in ("model", "plots", "sowing"))]
    for change in changes:
        assert api.patch("/api/field", params={"name": "plot.tif"}, json=change).status_code == 404
    assert api.patch("/api/field", params={"name": "plot.tif"}, json={"settings": {"output": "x"}}).status_code == 422


def test_only_listed_files_are_renamed_or_deleted_and_none_is_replaced(api, project):
    for name in ("notes.txt", "a.csv", "b.csv"):
        (project / name).write_text(name)
    for path, name in (("notes.txt", "x"), (".", "x"), ("a.csv", "b"), ("a.csv", "../c"), ("a.csv", ".c")):
        assert api.patch("/api/file", json={"path": path, "name": name}).status_code == 400
    assert [api.delete("/api/file", params={"path": path}).status_code for path in ("notes.txt", ".")] == [400, 400]
    assert [(project / name).read_text() for name in ("notes.txt", "a.csv", "b.csv")] == ["notes.txt", "a.csv", "b.csv"]


def test_only_outputs_are_downloaded(api, project):
    (project / "notes.txt").write_text("private")
    assert api.get("/api/file", params={"path": "notes.txt"}).status_code == 404


def test_links_cannot_leave_the_project(api, project, outside):
    try:
        (project / "link.tif").symlink_to(outside)
    except OSError:
        pytest.skip("this account cannot make links")
    assert api.get("/api/project").json()["scenes"] == ["plot.tif"]
    assert "outside the project" in api.get("/api/scene", params={"scene": "link.tif"}).json()["detail"]


def test_a_vrt_reaches_only_the_project(api, project, outside):
    for name in ("a.vrt", "a.tif"):
        assert api.post("/api/uploads", files={"file": (name, VRT.format(outside))}).status_code == 400
    assert not uploaded(project)
    (project / "out.vrt").write_text(VRT.format(outside), encoding="utf-8")
    (project / "in.vrt").write_text(VRT.format(project / "plot.tif"), encoding="utf-8")
    assert "outside the project" in api.get("/api/tiles/0/0/0", params={"scene": "out.vrt"}).json()["detail"]
    assert api.post("/api/jobs/count", json={"scene": "out.vrt"}).status_code == 400
    assert api.get("/api/tiles/0/0/0", params={"scene": "in.vrt"}).status_code == 200


def test_an_upload_cannot_borrow_overviews(api, project, outside):
    with rasterio.open(project / "plot.tif", "r+") as raster:
        raster.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(outside))
    answer = api.post("/api/uploads", files={"file": ("a.tif", (project / "plot.tif").read_bytes())})
    assert "overviews kept elsewhere" in answer.json()["detail"]


def test_uploads_get_safe_names_and_folders_of_their_own(api, project, outside):
    for name in ("../../田 1.TIF", "C:\\data\\田 1.TIF", ".a<b>.tif"):
        assert api.post("/api/uploads", files={"file": (name, outside.read_bytes())}).status_code == 200
    assert uploaded(project) == ["uploads/_a_b_/_a_b_.tif", "uploads/田_1-2/田 1.TIF", "uploads/田_1/田 1.TIF"]


def test_bad_uploads_leave_nothing(connect, project):
    api, image = connect(upload_bytes=2 << 20), (project / "plot.tif").read_bytes()
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.tif"\r\n\r\n'
    (project / "uploads" / ".unfinished-long-ago").mkdir(parents=True)
    os.utime(project / "uploads" / ".unfinished-long-ago", (1e9, 1e9))
    answers = {
        "over the limit of 2 MB": api.post("/api/uploads", files={"file": ("a.tif", bytes(3 << 20))}),
        "over the limit": api.post("/api/count", content=iter([start, bytes(3 << 20)]), headers=form),
        "ends too soon": api.post("/api/uploads", content=start + image[:999], headers=form),
        "a.tif cannot be read": api.post("/api/uploads", files={"file": ("a.tif", image[:9999])}),
        "a.tif is empty": api.post("/api/uploads", files={"file": ("a.tif", b"")}),
        "Two files": api.post("/api/uploads", files=[("file", (name, b"1")) for name in ("a.csv", "A.csv")]),
        "not a multipart form": api.post("/api/count", json={}),
    }
    for cause, answer in answers.items():
        assert answer.status_code in (400, 413) and cause in answer.json()["detail"]
    assert not list((project / "uploads").iterdir())
