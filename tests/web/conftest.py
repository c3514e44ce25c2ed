import json
import os
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from fastapi.testclient import TestClient

import msdetect
from msdetect.web.app import create_app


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


@pytest.fixture
def serve(project):
    """Start `msdetect serve` on loopback. Returns the process and a client."""
    started = []

    def start(*options, **variables):
        command = [sys.executable, "-m", "msdetect", "serve", "--port", "0", "--json", *options]
        process = subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, env=os.environ | variables)
        client = httpx2.Client(base_url=json.loads(process.stdout.readline())["url"], timeout=300, trust_env=False)
        started.append((process, client))
        return process, client

    yield start
    for process, client in started:
        client.close()
        process.terminate()
        process.communicate()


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
        self.send_response(server.status)
        self.send_header("Retry-After", "17")
        self.end_headers()
        if server.status != 200:
            message = f"No model for {self.headers['Authorization']}"
            self.wfile.write(json.dumps({"error": {"message": message}}).encode())
            return
        for piece in server.pieces:
            self.wfile.write(f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n".encode())
            server.may_go_on.wait()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def chat():
    """A loopback endpoint that speaks OpenAI's protocol, and keeps what it is sent."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), ChatHandler)
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    server.requests, server.status, server.pieces = [], 200, ["The stand ", "is <b>even</b>."]
    server.may_go_on = threading.Event()
    server.may_go_on.set()
    server.handle_error = lambda *_: None  # The app hangs up on a silent endpoint.
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield server
    server.may_go_on.set()
    server.shutdown()
    server.server_close()
