"""What the assistant is told. With its picture and a reply, it fits the 4,000 tokens of a small local model."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.grid import Window
from msdetect.imagery.pictures import encode_picture
from msdetect.imagery.scene import Scene
from msdetect.web.tiles import view_picture

TEXT_TOKENS = 2400
_REPORT_TOKENS = 1200
_TURN_TOKENS = 8  # A chat template's own, around each message.
_PICTURE_SIDE = 768  # Up to about 750 tokens.
_LANGUAGES = {"en": "English", "zh": "Simplified Chinese"}
_LEFT_OUT = (
    *("name", "source", "folder", "report", "files", "dates", "check", "inputs", "subject", "notes", "blocks"),
    *("plots", "scenes", "size_classes", "validation", "likely_weeds", "acres", "area_m2", "signatures"),
)
_PLOT_COLUMNS = ("plot", "count", "missing", "emergence_percent")
_TOKEN = re.compile(r" ?[A-Za-z]{1,4}|[\x00-\x7f]")
_BRIEF = (
    "You advise an agronomist. The picture is a drone view of a field or a part of it. The report is of the whole "
    "counted area, and was computed by a plant-counting program: quote its figures, do not count plants yourself, and "
    "say so if a figure that you need is not in it. Lengths are in the report's unit. Answer in {language}, in plain "
    "text without Markdown.\n\nReport: {report}"
)


def tokens_in(text: str) -> int:
    """More than a model's own count, as a rule: four letters, a digit or a sign make one, and other characters two."""
    return len(_TOKEN.findall(text)) + 2 * sum(not character.isascii() for character in text)


def picture_for_model(scene: Scene, view: str | None, area: Sequence[float] | None) -> np.ndarray:
    whole = scene.grid.window
    window = Window(*map(round, area or whole)).intersection(whole)
    window = whole if window.is_empty else window
    return view_picture(scene, view, window, min(1, _PICTURE_SIDE / max(window.width, window.height)))[..., :3]


def report_for_model(described: Mapping[str, Any] | None) -> dict[str, Any]:
    """A count's figures and warnings, with as many of its plots as there is room for, the poorest first."""
    if described is None:
        return {"count": "not counted yet"}
    summary, figures = described["summary"] or {}, dict(described["figures"])
    figures[figures.pop("trait_name")] = figures.pop("trait") or "unknown"
    known = {key: value for key, value in summary.items() if key not in _LEFT_OUT} | figures
    known |= {"only_a_small_trial_area": described["trial"]}
    report = {
        key: round(value, 3) if isinstance(value, float) else value for key, value in known.items() if value is not None
    }
    _fill(report, "warnings", list(dict.fromkeys([*described["doubts"], *summary.get("notes", ())]))[:3])
    if plots := summary.get("plots"):
        columns = [column for column in _PLOT_COLUMNS if column in plots[0]]
        counted = sorted((plot for plot in plots if plot.get("count") is not None), key=lambda plot: plot["count"])
        report |= {"plots_in_all": len(plots), "plot_columns": columns}
        _fill(report, "poorest_plots", [[plot.get(column) for column in columns] for plot in counted])
    return report


def _fill(report: dict[str, Any], key: str, items: list[Any]) -> None:
    room = _REPORT_TOKENS - tokens_in(_as_json(report))
    for item in items:
        room -= tokens_in(_as_json(item)) + 1
        if room < 0:
            return
        report.setdefault(key, []).append(item)


def conversation(
    turns: Sequence[Mapping[str, str]], rgb: np.ndarray, report: Mapping[str, Any], language: str
) -> list[dict[str, Any]]:
    """The latest question, after as many earlier questions and answers as fit.

    The picture and the report go with that question, since both may have changed and some models lack a system role.
    """
    text = (
        f"{_BRIEF.format(language=_LANGUAGES[language], report=_as_json(report))}\n\nQuestion: {turns[-1]['content']}"
    )
    room, start = TEXT_TOKENS - tokens_in(text), len(turns) - 1
    if room < 0:
        raise InputError("The question is too long for a small model. Ask it in shorter parts.")
    for index in reversed(range(start)):
        room -= tokens_in(turns[index]["content"]) + _TURN_TOKENS
        start = index if room >= 0 and turns[index]["role"] == "user" else start
    picture = f"data:image/jpeg;base64,{base64.b64encode(encode_picture(rgb, '.jpg')).decode()}"
    parts = [{"type": "image_url", "image_url": {"url": picture}}, {"type": "text", "text": text}]
    return [*map(dict, turns[start:-1]), {"role": "user", "content": parts}]


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
