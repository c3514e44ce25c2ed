"""A conversation with a real llama.cpp server. MSDETECT_TEST_GGUF names its model, and a small one will do."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import httpx2
import numpy as np
import pytest

from msdetect.web.assistant import Endpoint
from msdetect.web.prompt import TEXT_TOKENS, conversation, report_for_model
from tests.web.grounds import write_known_count

KEY = "made-up-for-this-test"


@pytest.fixture(scope="module")
def llama():
    if not (shutil.which("llama-server") and os.environ.get("MSDETECT_TEST_GGUF")):
        pytest.skip("needs llama-server on the PATH, and a model's file in MSDETECT_TEST_GGUF")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    limits = ["--ctx-size", "4000", "--n-predict", "16", "--parallel", "1", "--threads", "1", "--temp", "0"]
    command = ["llama-server", "--model", os.environ["MSDETECT_TEST_GGUF"], "--port", port, "--api-key", KEY, *limits]
    client = httpx2.Client(
        base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {KEY}"}, trust_env=False
    )
    with subprocess.Popen([*command, "--host", "127.0.0.1"]) as server, client:
        try:
            while not is_ready(client):
                assert server.poll() is None
                time.sleep(0.2)
            yield client
        finally:
            server.terminate()


def is_ready(client):
    with suppress(httpx2.TransportError):
        return client.get("/health").is_success
    return False


def test_a_conversation(llama, connect, project):
    write_known_count(project, "plot.tif", [(50, 50)] * 30)
    api, field = connect(endpoint=Endpoint(f"{llama.base_url}/v1", "any", KEY)), {"name": "plot.tif"}
    for question in ("Write a long essay about this field.", "And what should I do next? Answer at length."):
        api.post("/api/field/chat", params=field, json={"content": question}).raise_for_status()
        while (view := api.get("/api/field", params=field).json())["answering"]:
            time.sleep(0.2)
    assert [turn["role"] for turn in view["chat"]] == ["user", "assistant"] * 2
    for reply in view["chat"][1::2]:
        assert len(reply["content"].split()) > 3 and reply["notice"].endswith("cut short. Ask the model to go on.")

    refused = connect(endpoint=Endpoint(f"{llama.base_url}/v1", "any", "wrong"))
    answer = refused.post("/api/assistant", json={"scene": "plot.tif", "messages": [{"role": "user", "content": "Hi"}]})
    assert json.loads(answer.text)["code"] == "key"


@pytest.mark.parametrize(
    "sentence", ["Row 12 lacks 37 plants, so replant it before the rain. ", "第12行缺苗37株，请在雨前补种。"]
)
def test_the_longest_prompt_fits_by_the_models_own_count(llama, sentence):
    plots = [{"plot": f"P-{number}", "count": number, "emergence_percent": number / 8} for number in range(800)]
    figures = {"count": 1, "trait_name": "variety", "trait": None}
    report = report_for_model({"summary": {"plots": plots}, "figures": figures, "doubts": [], "trial": False})
    turns = [{"role": ("user", "assistant")[number % 2], "content": sentence * 3} for number in range(99)]
    *earlier, question = conversation(turns, np.zeros((8, 8, 3), np.uint8), report, "en")
    messages = [*earlier, question | {"content": question["content"][1]["text"]}]
    prompt = llama.post("/apply-template", json={"messages": messages}).json()["prompt"]
    tokens = llama.post("/tokenize", json={"content": prompt}).json()["tokens"]
    assert TEXT_TOKENS / 2 < len(tokens) < 1.1 * TEXT_TOKENS
