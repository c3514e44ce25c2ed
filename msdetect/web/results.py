"""Counts and their reports as the page and the assistant see them."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.field.ground import SQUARE_METRES, pixel_size
from msdetect.imagery.scene import Scene
from msdetect.reporting.report_folder import SUMMARY
from msdetect.reporting.results import RESULT, read_count
from msdetect.web.project import ServedProject
from msdetect.workflows.corrections import corrections_version, marks_on, with_corrections

REPORTS = "reports"  # Inside a count's folder.
CHECK = "check"  # Inside a report's folder.
TRIAL = "-trial"  # Ends the name of the run of a count on a small area.
_DENSITY_PIXELS = 10_000
_REWRITE_POLLS = 25


def kept_count(project: ServedProject, folder: Path) -> Count:
    """A count with every correction so far, even those that its files do not have yet."""
    record = record_of(folder)
    if not record:
        return read_count(folder)  # It says what is wrong.
    files = filter(Path.is_file, (folder / RESULT, folder / "plants.gpkg"))
    count = _stored(project, folder, fingerprint(*files))
    return _corrected(project, folder, count, corrections_version(project, count.signature or ""))


@lru_cache(maxsize=4)
def _stored(project: ServedProject, folder: Path, _version: str) -> Count:
    count = read_count(folder)
    if count.signature is None:  # Format version 1.
        with suppress(InputError, ValueError):
            scene = project.scene(project.name(count.source), ",".join(count.bands))
            return replace(count, signature=scene.signature)
    return count


@lru_cache(maxsize=4)
def _corrected(project: ServedProject, folder: Path, count: Count, _version: str) -> Count:
    if count.signature is None:
        return count
    return with_corrections(project, count.uncorrected, marks_on(project, count.signature, folder))


def record_of(folder: Path) -> dict[str, Any]:
    """A count's result.json, or nothing. While a job replaces the count's files, this waits for it."""
    for _ in range(_REWRITE_POLLS):
        try:
            return _read_json(folder / RESULT, fingerprint(folder / RESULT))
        except FileNotFoundError:
            if not any(folder.glob("earlier*")):
                break
            time.sleep(0.02)
        except (OSError, ValueError):
            break
    return {}


@lru_cache(maxsize=2048)
def _read_json(file: Path, _version: str) -> dict[str, Any]:
    record = json.loads(file.read_bytes())
    return record if isinstance(record, dict) else {}


def summary_in(report: Path | None) -> dict[str, Any] | None:
    with suppress(OSError):
        return _read_json(report / SUMMARY, fingerprint(report / SUMMARY)) if report else None
    return None


def _all_counts(project: ServedProject) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The folder and the record of each count, by the page or the command."""
    for folder in (folder for depth in ("*/", "*/*/") for folder in project.counts.glob(depth)):
        if "/." not in project.name(folder) and (record := record_of(folder)):
            yield folder, record


def results_of(project: ServedProject, scene: Scene | None = None) -> list[dict[str, Any]]:
    """The scene's counts, or else all the project's, newest first."""
    found = []
    for folder, record in _all_counts(project):
        with suppress(OSError, ValueError, LookupError, TypeError):
            source = (folder / record["source_from_here"]).resolve()
            if scene is None or _is_of(scene, source, record):
                about = {"result": project.name(folder), "count": record["count"], "model": record["model"]["name"]}
                made = datetime.fromtimestamp((folder / RESULT).stat().st_mtime).astimezone()
                about |= {"trial": is_trial(folder), "time": made.isoformat(timespec="microseconds")}
                found.append(about | {"image": source.name, "date": record["date"]})
    return sorted(found, key=lambda about: about["time"], reverse=True)


def _is_of(scene: Scene, source: Path, record: dict[str, Any]) -> bool:
    """A renamed image keeps its counts, and another image under the old name does not get them."""
    if not record.get("signature"):  # Format version 1.
        return source == scene.path and (record["grid"]["width"], record["grid"]["height"]) == scene.grid.window[2:]
    return record["signature"] == scene.signature and (source == scene.path or not source.exists())


def model_of(project: ServedProject, count: Count) -> str:
    """The project's name for the model that made a count; the starter, if that model is gone."""
    return next((name for name in project.model_cards() if Path(name).name == count.model.get("name")), "starter")


def latest_report(folder: Path) -> Path | None:
    """None if the scene has been counted again since."""
    files = [folder / RESULT, *(folder / REPORTS).glob(f"*/{SUMMARY}")]
    latest = max(filter(Path.is_file, files), key=lambda file: file.stat().st_mtime_ns, default=None)
    return latest.parent if latest and latest.name == SUMMARY else None


def describe(
    project: ServedProject, folder: Path, report: Path | None, seeds: int | None, manual: int | None
) -> dict[str, Any]:
    """`version` changes whenever the count's plants do."""
    count, record = kept_count(project, folder), record_of(folder)
    boxes = b"" if count.plants is None else count.plants.boxes.tobytes()
    return {
        "result": project.name(folder),
        "trial": is_trial(folder),
        "model": count.model.get("name"),
        "calibrated": count.model.get("validation") is not None,
        "has_plants": count.plants is not None,
        "version": fingerprint(project.name(folder), count.total, boxes),
        "by_hand": count.by_hand._asdict(),
        "classes": [] if count.plants is None else count.plants.names,
        "doubts": list(count.doubts),
        "notes": [project.tidy(note) for note in count.notes if note.is_warning],
        "figures": _figures(count) | _variety(record) | emergence(count.total, seeds, manual),
        "report": report and project.name(report),
        "summary": summary_in(report),
        "files": files_in(project, [report, folder]),
    }


def files_in(project: ServedProject, folders: list[Path | None]) -> list[str]:
    files = (file for folder in folders if folder for file in sorted(folder.glob("[!.]*")))
    return [project.name(file) for file in files if file.is_file()]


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


def is_trial(folder: Path) -> bool:
    return folder.parent.name.endswith(TRIAL)
