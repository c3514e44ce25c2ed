"""Time every command, library call and API route on a usual simulated field, and on one of ten times its area.

    python tools/benchmark_everything.py DIR

A command's process also times the library call inside it. Training is cut to a fixed length, so that what grows with
the field shows. An API route's memory is the peak of the server and its workers together.
"""

import argparse
import json
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx2
import psutil
from benchmark_web import serving
from processes import timed

SIZES = {"usual": 54, "ten times": 171}  # Metres a side.
COMMANDS = (
    "simulate . --size {size}",
    "info .",
    "stack --bands Band-7",
    "train --bands Band-7 --minutes 0.4 -o models/m.msd",
    "count Band-7.tif",
    "evaluate Band-7.tif",
    "compare . --bands RGN --seeds 1 --minutes 0.1",
    "plots --corners '0,0 {pixels},0 {pixels},{pixels} 0,{pixels}' --rows {plots} --columns {plots}",
    "report counts/Band-7 --plots plots.gpkg",
    "slice Band-7.tif -o ../slices",
    "label plot.tif",
    "convert models/m.msd -o m.onnx",
    "demo ../demo --minutes 0.1",
)
_SIZELESS = ("convert", "demo")
_WITH_CLOCK = """
import importlib, sys, time
from msdetect.cli import main
module = importlib.import_module(f"msdetect.workflows.{sys.argv[1]}")
function = getattr(module, sys.argv[1])
def clocked(*arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    print(time.perf_counter() - started)
    return result
setattr(module, sys.argv[1], clocked)
main()
"""

Line = tuple[str, str]


def commands(folder: Path, size: int) -> Iterator[Line]:
    for command in COMMANDS:
        words = shlex.split(command.format(size=size, pixels=size * 45, plots=size // 5))
        if size == min(SIZES.values()) or words[0] not in _SIZELESS:
            run = timed(sys.executable, "-c", _WITH_CLOCK, *words, "--json", cwd=folder)
            yield f"`{words[0]}`", f"{run.seconds:.1f} ({float(run.output.split()[0]):.1f}) s, {run.megabytes:.0f} MB"


class Api:
    def __init__(self, client: httpx2.Client) -> None:
        self.client, self.lines, self._peak = client, dict[str, str](), 0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while not self.client.is_closed:
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                self._peak = max(self._peak, sum(child.memory_info().rss for child in children))
            time.sleep(0.05)

    def __call__(self, route: str, place: dict[str, Any] | None = None, **request: Any) -> Any:
        """The answer, or its job's result."""
        (method, path), started, self._peak = route.split(), time.perf_counter(), 0
        response = self.client.request(method, "/api" + path.format(**place or {}), **request).raise_for_status()
        answer = response.json() if response.content and response.headers["content-type"].endswith("/json") else None
        while response.status_code == 202 and answer["state"] in ("waiting", "running"):
            time.sleep(0.03)
            answer = self.client.get(f"/api/jobs/{answer['id']}").json()
        seconds = time.perf_counter() - started
        if response.status_code == 202 and answer["error"]:
            sys.exit(f"{route}: {answer['error']}")
        time.sleep(0.06)
        self.lines[route] = f"{seconds:.{1 if seconds > 1 else 3}f} s, {self._peak >> 20} MB"
        return answer


def routes(api: Api, folder: Path) -> None:
    scene, tile = {"scene": "Band-7.tif"}, {"zoom": -3, "x": 0, "y": 0, "layer": "plants"}
    corners = [[0, 0], [2000, 0], [2000, 2000], [0, 2000]]
    api("GET /project")
    api("GET /scene", params=scene)
    api("POST /jobs/overviews", json=scene)
    api("GET /tiles/{zoom}/{x}/{y}", tile, params=scene)
    api("POST /shapes/boundary", json=scene | {"corners": corners})
    shapes = api("POST /shapes/plots", json=scene | {"corners": corners, "rows": 10, "columns": 10})
    api("GET /layers/shapes/{zoom}/{x}/{y}", tile, params=scene | shapes)
    job = api("POST /jobs/count", json=scene)
    api("GET /jobs/{id}", job)
    api("DELETE /jobs/{id}", job)
    result = {"result": job["result"]["scenes"][0]["folder"]}
    api("GET /layers/{layer}/{zoom}/{x}/{y}", tile, params=result)
    api("POST /jobs/report", json=result)
    api("GET /file", params={"path": api("GET /result", params=result)["files"][0]})
    api("GET /archive", params=result)
    api("POST /assistant", json=scene | {"about": result, "messages": [{"role": "user", "content": "How even?"}]})
    patch = api("POST /patches", json=scene | result | {"point": [900, 900]})
    api("GET /patches", params=scene)
    patch = api("PUT /patches", json={key: patch[key] for key in ("patch", "revision", "plants", "complete")})
    api("DELETE /patches", params={key: patch[key] for key in ("patch", "revision")})
    api("POST /jobs/train", json={"minutes": 0.1})
    api("POST /jobs/stack", json={"scene": "."})
    for route, fields in (("POST /uploads", {}), ("POST /count", {"model": "models/m.msd"})):
        with (folder / "plot.tif").open("rb") as file:
            api(route, files={"file": file}, data=fields)
    paths = api.client.get("/api/openapi.json").json()["paths"]
    if untimed := {f"{verb.upper()} {path[4:]}" for path in paths for verb in paths[path]} - set(api.lines):
        sys.exit(f"These routes were not timed: {untimed}")


class Assistant(BaseHTTPRequestHandler):
    """Stands in for a language model, and answers at once."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [{'delta': {'content': 'Even.'}}]})}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


def web(folder: Path) -> Iterator[Line]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Assistant) as assistant:
        threading.Thread(target=assistant.serve_forever, daemon=True).start()
        options = ("--assistant-url", f"http://127.0.0.1:{assistant.server_port}", "--assistant-model", "stand-in")
        started = time.perf_counter()
        with serving(folder, *options) as client:
            client.get("/").raise_for_status()
            yield "`serve`, until it answers", f"{time.perf_counter() - started:.1f} s"
            routes(api := Api(client), folder)
            client.close()
        assistant.shutdown()
    yield from ((f"`{route}`", figures) for route, figures in api.lines.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    options, table = parser.parse_args(), dict[str, list[str]]()
    for title in options.sizes:
        (folder := options.folder / title / "field").mkdir(parents=True)
        for part in (commands(folder, SIZES[title]), web(folder)):
            for name, figures in part:
                print(title, name, figures, file=sys.stderr)
                table.setdefault(name, []).append(figures)
        shutil.rmtree(folder.parent)
    print(f"| | {' | '.join(options.sizes)} |", *(f"| {n} | {' | '.join(c)} |" for n, c in table.items()), sep="\n")


if __name__ == "__main__":
    main()
