"""Counts and their reports as the page and the assistant see them."""

import json
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely

from msdetect.core.count import Count
from msdetect.core.files import fingerprint
from msdetect.core.project import COUNTS
from msdetect.field.ground import SQUARE_METRES, pixel_size
from msdetect.reporting.results import RESULT, read_count
from msdetect.web.project import ServedProject
from msdetect.workflows.report import SUMMARY

REPORTS = "reports"  # Inside a count's folder.
TRIAL = "-trial"  # Ends the name of the run of a count on a small area.
_DENSITY_PIXELS = 10_000


def kept_count(folder: Path) -> Count:
    """Read once, and kept until it is counted again."""
    return _read_once(folder, fingerprint(folder / RESULT)) if (folder / RESULT).is_file() else read_count(folder)


@lru_cache(maxsize=4)
def _read_once(folder: Path, _version: str) -> Count:
    return read_count(folder)


def results_of(project: ServedProject, scene: Path) -> list[dict[str, Any]]:
    """The scene's counts, by the page or the command, newest first."""
    found = []
    for file in (file for runs in ("*", "*/*") for file in (project.root / COUNTS).glob(f"{runs}/{RESULT}")):
        name = project.name(file.parent)
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(file.read_bytes())
            if "/." not in name and (file.parent / record["source_from_here"]).resolve() == scene:
                about = {"result": name, "count": record["count"], "model": record["model"]["name"]}
                found.append((file.stat().st_mtime, about | {"trial": _is_trial(file.parent)}))
    found.sort(key=lambda pair: pair[0], reverse=True)
    return [about | {"time": datetime.fromtimestamp(time).astimezone().isoformat()} for time, about in found]


def latest_report(folder: Path) -> Path | None:
    """None if the scene has been counted again since."""
    files = [folder / RESULT, *(folder / REPORTS).glob(f"*/{SUMMARY}")]
    latest = max(filter(Path.is_file, files), key=lambda file: file.stat().st_mtime_ns, default=None)
    return latest.parent if latest and latest.name == SUMMARY else None


def describe(
    project: ServedProject, folder: Path, report: Path | None, seeds: int | None, manual: int | None
) -> dict[str, Any]:
    count = kept_count(folder)
    record = json.loads((folder / RESULT).read_bytes())
    files = [file for place in (report, folder) if place for file in sorted(place.iterdir()) if file.is_file()]
    return {
        "result": project.name(folder),
        "trial": _is_trial(folder),
        "model": count.model.get("name"),
        "calibrated": count.model.get("validation") is not None,
        "has_plants": count.plants is not None,
        "doubts": list(count.doubts),
        "figures": _figures(count) | _variety(record) | emergence(count.total, seeds, manual),
        "report": report and project.name(report),
        "summary": report and json.loads((report / SUMMARY).read_bytes()),
        "files": [project.name(file) for file in files],
    }


def emergence(count: float, seeds: int | None, manual: int | None) -> dict[str, float]:
    """Emergence is plants / seeds sown, by the model's count and by a manual one."""
    figures: dict[str, float] = {}
    if seeds:
        figures |= {"seeds_sown": seeds, "emergence_percent": 100 * count / seeds}
    if manual is not None:
        figures |= {"manual_count": manual, "count_minus_manual": count - manual}
    if manual:
        figures["count_error_percent"] = 100 * (count - manual) / manual
    if seeds and manual is not None:
        figures["manual_emergence_percent"] = 100 * manual / seeds
    return {name: round(value, 1) for name, value in figures.items()}


def _figures(count: Count) -> dict[str, Any]:
    """Densities are of the ground that was counted, not of the whole picture."""
    pixels = float(shapely.area(count.covered.shapes).sum())
    figures = {"count": round(count.total), "width": count.grid.width, "height": count.grid.height}
    densities = {"plants_per_10000_pixels": round(_DENSITY_PIXELS * count.total / pixels, 3)} if pixels else {}
    if pixels and count.grid.pixel_metres:
        hectares = pixels * float(pixel_size(count.grid).prod()) / SQUARE_METRES["ha"]
        densities |= {"hectares": round(hectares, 5), "plants_per_ha": round(count.total / hectares)}
    return figures | densities


def _variety(record: dict[str, Any]) -> dict[str, Any]:
    """Only a multitask regressor knows it. Its task may be another trait, which then goes by its own name."""
    task, trait = record.get("task") or "variety", record.get("trait")
    return {"trait_name": task, "trait": trait, "trait_probability": record.get("trait_probability")}


def _is_trial(folder: Path) -> bool:
    return folder.parent.name.endswith(TRIAL)
