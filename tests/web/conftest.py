import json
import shutil
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fastapi.testclient import TestClient

import msdetect
from msdetect.web.app import create_app
from tests.web.browsing import Visitor
from tools.benchmark_web import chromium, serving


@pytest.fixture(scope="session")
def field(tmp_path_factory):
    """A small simulated flight: band files, labels and a seven-band plot.tif."""
    folder = tmp_path_factory.mktemp("field")
    msdetect.simulate(folder, size=20)
    return folder


@pytest.fixture
def project(tmp_path, field):
    folder = tmp_path / "田 project"
    folder.mkdir()
    shutil.copy(field / "plot.tif", folder)
    return folder


@pytest.fixture
def connect(project):
    """Make a client of the app in this process. No socket is opened, whatever address it claims."""
    clients = []

    def make(address="http://localhost:8000", peer="127.0.0.1", **options):
        clients.append(TestClient(create_app(project, **options), address, client=(peer, 50000)).__enter__())
        return clients[-1]

    yield make
    for client in clients:
        client.__exit__(None, None, None)


@pytest.fixture
def api(connect):
    return connect()


@pytest.fixture(scope="session")
def own_folders(tmp_path_factory):
    """Variables that keep a server's settings and recycle bin out of the user's."""
    return {f"XDG_{kind}_HOME": str(tmp_path_factory.mktemp(kind.lower())) for kind in ("CONFIG", "DATA")}


@pytest.fixture
def serve(project, own_folders):
    """Start `msdetect serve` on loopback. Returns the process and a client."""
    with ExitStack() as servers:
        yield lambda: servers.enter_context(serving(project, **own_folders))


@pytest.fixture(scope="session")
def site(tmp_path_factory, own_folders):
    """The project, the client and the browser that all the tests of the page share."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    root = tmp_path_factory.mktemp("site") / "田 project"
    root.mkdir()
    with serving(root, **own_folders) as (_, client), chromium() as browser:
        yield root, client, browser


@pytest.fixture
def visitor(site, request):
    """Someone with a new browser window, in a project that is empty."""
    with Visitor(*site, request.node.name) as someone:
        yield someone


@pytest.fixture
def finish():
    """Wait for the job that a response started, and return its last state."""

    def wait(client, response):
        assert response.status_code == 202, response.text
        job = response.json()
        while job["state"] in ("waiting", "running"):
            time.sleep(0.1)
            job = client.get(f"/api/jobs/{job['id']}").json()
        return job

    return wait


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append({"path": self.path, "authorization": self.headers["Authorization"], **body})
        refusal = server.refusal(body)
        self.send_response(status := 400 if refusal else server.status)
        self.send_header("Retry-After", "17")
        self.end_headers()
        if status != 200:
            message = refusal or f"No model for {self.headers['Authorization']}"
            self.wfile.write(json.dumps({"error": {"message": message}}).encode())
            return
        for piece in server.pieces:
            self.send_choice({"delta": {"content": piece}})
            server.may_go_on.wait()
        self.send_choice({"delta": {}, "finish_reason": server.finish_reason})

    def send_choice(self, choice):
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def chat():
    """A loopback endpoint that speaks OpenAI's protocol, and keeps what it is sent."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), ChatHandler)
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    server.requests, server.status, server.pieces = [], 200, ["The stand ", "is <b>even</b>."]
    server.finish_reason, server.refusal = "stop", lambda body: None
    server.may_go_on = threading.Event()
    server.may_go_on.set()
    server.handle_error = lambda *_: None  # The app hangs up on a silent endpoint.
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield server
    server.may_go_on.set()
    server.shutdown()
    server.server_close()
