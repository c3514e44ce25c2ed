import base64
import io
import json
import logging
import os

import numpy as np
import pytest
from PIL import Image

from msdetect.core.errors import InputError
from msdetect.web.assistant import Endpoint
from msdetect.web.prompt import TEXT_TOKENS, conversation, report_for_model, tokens_in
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


def test_a_reply_that_is_cut_short_says_so(connect, chat):
    api = connect(endpoint=Endpoint(chat.url, "vision"))
    for chat.finish_reason in ("length", None):
        assert events(api.post("/api/assistant", json=QUESTION))[-1]["code"] == "cut-short"
    chat.pieces, chat.finish_reason = [], "length"  # A reasoning model that used up its room on thought.
    assert "ran out of room" in events(api.post("/api/assistant", json=QUESTION))[0]["error"]


def test_a_reasoning_model_gets_its_limit_under_the_name_that_it_asks_for(connect, chat):
    refusal = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    )
    chat.refusal = lambda body: "max_tokens" in body and refusal
    answer = connect(endpoint=Endpoint(chat.url, "o4")).post("/api/assistant", json=QUESTION | {"max_tokens": 50})
    assert events(answer) == [{"text": piece} for piece in chat.pieces]
    assert chat.requests[-1]["max_completion_tokens"] == 50


def test_a_long_chat_about_many_plots_keeps_its_newest_turns_and_poorest_plots():
    plots = [{"plot": f"小区{number}", "count": 500 - number, "missing": number} for number in range(400)]
    figures = {"count": 120_200, "trait_name": "variety", "trait": None}
    report = report_for_model({"summary": {"plots": plots}, "figures": figures, "doubts": [], "trial": False})
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " + "word " * 100} for n in range(41)]
    *earlier, question = conversation(turns, np.zeros((8, 8, 3), np.uint8), report, "en")
    text = question["content"][1]["text"]
    assert earlier[0]["role"] == "user" and earlier == turns[-1 - len(earlier) : -1]
    assert '"poorest_plots": [["小区399", 101, 399]' in text and '"plots_in_all": 400' in text
    assert tokens_in(text + "".join(turn["content"] for turn in earlier)) <= TEXT_TOKENS
    with pytest.raises(InputError, match="too long"):
        conversation([{"role": "user", "content": "word " * 3000}], np.zeros((8, 8, 3), np.uint8), report, "en")


def test_a_key_set_in_the_page_is_kept_privately_and_goes_only_to_its_own_address(connect, chat, tmp_path):
    file = tmp_path / "settings" / "assistant.json"
    setup = {"url": chat.url, "model": "vision"}
    connect(assistant_file=file).put("/api/assistant/setup", json=setup | {"key": KEY}).raise_for_status()
    assert os.name == "nt" or file.stat().st_mode & 0o077 == 0
    api = connect(assistant_file=file)
    for changes in ({"model": "another"}, {"url": f"{chat.url}/elsewhere"}):
        api.put("/api/assistant/setup", json=setup | changes)
        assert KEY not in api.get("/api/project").text
        api.post("/api/assistant", json=QUESTION)
    assert [sent["authorization"] for sent in chat.requests] == [f"Bearer {KEY}", None]

    tablet = connect("http://laptop:8000", "192.0.2.9", token="t" * 20)
    assert (
        tablet.put("/api/assistant/setup", json=setup, headers={"Authorization": f"Bearer {'t' * 20}"}).status_code
        == 403
    )
