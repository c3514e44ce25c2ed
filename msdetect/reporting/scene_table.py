"""`scenes.csv`: a line for each scene of a count."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msdetect.formats.tables import write_table
from msdetect.reporting.result_folder import ResultFolder

_TABLES, _RECORD = ("scenes.csv", "scenes.xlsx"), ".scenes.json"
_OPTIONAL = (
    "area_ha",
    "plants_per_ha",
    "pixel_size",
    "scale_from",
    "longitude",
    "latitude",
    "trait",
    "trait_probability",
)


def write_scene_table(folder: Path, scenes: Sequence[Mapping[str, Any]], failed: Sequence[Mapping[str, Any]]) -> Path:
    """The scenes in order, then those that failed, with no count. Returns the CSV file's path."""
    lines = [_line(scene) for scene in scenes] + [
        {"scene": Path(one["path"]).name, "error": one["error"]} for one in failed
    ]
    table = {
        heading: [line.get(heading) for line in lines] for heading in dict.fromkeys(h for line in lines for h in line)
    }
    with ResultFolder(folder, _RECORD).rewriting({}) as draft:
        for name in _TABLES:
            write_table(draft / name, table)
    return folder / _TABLES[0]


def _line(scene: Mapping[str, Any]) -> dict[str, Any]:
    line = {"scene": Path(scene["path"]).absolute().name, "count": scene["count"]}
    if len(scene["classes"] or ()) > 1:
        line |= {f"count_{name}": plants for name, plants in scene["classes"].items()}
    if any(scene["by_hand"].values()):
        line |= {f"{change}_by_hand": plants for change, plants in scene["by_hand"].items()}
    line |= {key: scene[key] for key in _OPTIONAL if scene.get(key) is not None}
    return line | {"model": scene["model"], "folder": Path(scene["folder"]).name, "doubts": " ".join(scene["doubts"])}
