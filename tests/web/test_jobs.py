import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import psutil
import rasterio

import msdetect
from msdetect.reporting.results import read_count

COUNT = {"scene": "plot.tif", "model": "starter"}


def test_posting_a_file_gives_the_commands_json(api, project, cli):
    answer = api.post(
        "/api/count", files={"file": ("a.tif", (project / "plot.tif").read_bytes())}, data={"model": "starter"}
    )
    expected = cli("count", "uploads/a/a.tif", "--model", "starter", cwd=project)
    expected["scenes"][0]["folder"] = answer.json()["scenes"][0]["folder"]
    assert answer.json() == expected and expected["count"] > 20
    refused = api.post(
        "/api/count?tile=3&model=starter", files={"file": ("a.tif", (project / "plot.tif").read_bytes())}
    )
    assert refused.status_code == 400 and "--tile" in refused.json()["detail"]


def test_twenty_counts_at_once_each_get_their_own_result(serve, project, tmp_path):
    with rasterio.open(project / "plot.tif") as raster:
        pixels, profile, bands = raster.read(), raster.profile, raster.descriptions
    crops = [tmp_path / f"{number}.tif" for number in range(20)]
    for number, path in enumerate(crops):
        with rasterio.open(path, "w", **profile | {"width": 200 + 8 * number}) as crop:
            crop.write(pixels[:, :, : crop.width])
            crop.descriptions = bands
    _, client = serve()

    def count(path):
        return client.post("/api/count?model=starter", files={"file": ("result.tif", path.read_bytes())}).json()

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(count, crops))
    stored = [read_count(project / answer["scenes"][0]["folder"]) for answer in answers]
    assert [count.grid.width for count in stored] == [200 + 8 * number for number in range(20)]
    assert [count.total for count in stored] == [answer["count"] for answer in answers]
    assert (
        answers[-1]["count"]
        == msdetect.count(crops[-1], model="starter", output=tmp_path)["count"]
        > answers[0]["count"]
    )


def test_cancelling_stops_only_that_job(api, project, finish):
    started = [api.post("/api/jobs/count", json=COUNT) for _ in range(4)]
    for response in (started[3], started[0]):
        api.delete(f"/api/jobs/{response.json()['id']}")
    assert [finish(api, response)["state"] for response in started] == ["cancelled", "done", "done", "cancelled"]
    assert len(api.get("/api/scene", params={"scene": "plot.tif"}).json()["results"]) == 2


def test_killing_the_server_loses_no_correction_and_the_job_runs_again(serve, finish):
    server, client = serve()
    patch = client.post("/api/patches", json={"scene": "plot.tif", "point": [100, 100]}).json()
    saved = [patch]

    def keep_editing():
        with suppress(httpx2.TransportError):
            while True:
                plants = [*saved[-1]["plants"], {"box": [50, 50, 60, 60]}]
                edit = {"patch": patch["patch"], "revision": saved[-1]["revision"], "plants": plants, "complete": True}
                saved.append(client.put("/api/patches", json=edit).raise_for_status().json())

    with ThreadPoolExecutor() as pool:
        editing = pool.submit(keep_editing)
        while len(saved) < 5 and not editing.done():
            time.sleep(0.01)
        job = client.post("/api/jobs/count", json=COUNT).json()
        while client.get(f"/api/jobs/{job['id']}").json()["state"] == "waiting":
            time.sleep(0.01)
        time.sleep(0.1)
        workers = psutil.Process(server.pid).children()
        server.kill()
        editing.result()
    assert workers and all(map(has_ended, workers))

    _, client = serve()
    (found,) = client.get("/api/patches", params={"scene": "plot.tif"}).json()
    assert len(found["plants"]) - len(saved[-1]["plants"]) in (0, 1) and found["complete"]
    assert "Run it again" in client.get(f"/api/jobs/{job['id']}").json()["detail"]
    assert finish(client, client.post("/api/jobs/count", json=COUNT))["result"]["count"] > 20


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
        return False
    return True
