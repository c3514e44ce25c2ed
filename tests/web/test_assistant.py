import base64
import io
import json
import logging

import numpy as np
import pytest
from PIL import Image

from msdetect.core.errors import InputError
from msdetect.web.assistant import Endpoint
from tests.web.grounds import write_known_count, write_raster

KEY = "sk-made-up-for-this-test"
QUESTION = {"scene": "plot.tif", "messages": [{"role": "user", "content": "How is the stand?"}]}


def events(response):
    return [json.loads(line) for line in response.text.splitlines()]


def test_the_picture_and_report_reach_the_endpoint(connect, project, chat, caplog):
    caplog.set_level(logging.DEBUG)
    pixels = np.full((3, 200, 400), 30, np.uint8)
    pixels[1, :, 300:] = 220
    write_raster(project / "plain.tif", pixels)
    about = {"result": write_known_count(project, "plain.tif", [(50, 50)] * 30), "seeds": 40, "manual": 32}
    api = connect(endpoint=Endpoint(chat.url, "vision", KEY))
    assert KEY not in api.get("/api/project").text and not chat.requests

    asked = QUESTION | {"scene": "plain.tif", "about": about, "area": [200, 0, 400, 100], "language": "zh"}
    assert events(api.post("/api/assistant", json=asked)) == [{"text": piece} for piece in chat.pieces]
    (sent,) = chat.requests
    assert (sent["path"], sent["model"], sent["authorization"]) == ("/v1/chat/completions", "vision", f"Bearer {KEY}")
    image, text = sent["messages"][0]["content"]
    shown = np.array(Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].partition(",")[2]))))
    assert np.abs(shown - pixels[:, :100, 200:].transpose(1, 2, 0).astype(int)).mean() < 2
    report = json.loads(text["text"].partition("Report: ")[2].partition("\n")[0])
    expected = {"count": 30, "emergence_percent": 75, "manual_emergence_percent": 80, "variety": "unknown"}
    assert expected.items() <= report.items()
    assert "Chinese" in text["text"] and text["text"].endswith("How is the stand?")
    assert project.name not in text["text"] and KEY not in caplog.text


@pytest.mark.parametrize(
    ("status", "words"),
    [(401, "refused the key"), (429, "Ask again in 17 s"), (404, "No model for"), (500, "answered 500"), (302, "302")],
)
def test_a_refusal_is_explained_without_the_key(connect, chat, status, words):
    chat.status = status
    (event,) = events(connect(endpoint=Endpoint(chat.url, "vision", KEY)).post("/api/assistant", json=QUESTION))
    assert words in event["error"] and KEY not in event["error"]


def test_a_slow_endpoint_is_explained_after_what_it_has_said(connect, chat):
    chat.may_go_on.clear()
    api = connect(endpoint=Endpoint(chat.url, "vision", timeout=1))
    first, last = events(api.post("/api/assistant", json=QUESTION))
    assert first == {"text": chat.pieces[0]} and "silent for 1 s" in last["error"]


def test_there_are_no_canned_answers(api, connect, chat):
    answer = api.post("/api/assistant", json=QUESTION)
    assert answer.status_code == 503 and "--assistant-url" in answer.json()["detail"]
    chat.pieces = []
    assert (
        events(connect(endpoint=Endpoint(chat.url, "vision")).post("/api/assistant", json=QUESTION))[0]["code"]
        == "empty"
    )


def test_an_endpoint_needs_a_web_address_and_a_model():
    for url, model in (("localhost:11434", "vision"), ("", "vision"), ("http://localhost/v1", "")):
        with pytest.raises(InputError, match="--assistant-url"):
            Endpoint(url, model)
