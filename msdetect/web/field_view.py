"""All that the page needs in order to draw a field's screens."""

from pathlib import Path
from typing import Any

from msdetect.core.bands import INDICES
from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.imagery.naming import UnknownBandsError
from msdetect.imagery.pictures import INDEX_COLOURS, stretch
from msdetect.imagery.scene import Scene
from msdetect.web.field import Field
from msdetect.web.overviews import needs_overviews
from msdetect.web.project import ServedProject
from msdetect.web.results import describe, files_in, results_of, summary_in
from msdetect.web.tiles import views

_SCALE_STOPS = 8
_SHOWN_OUTCOMES = ("train", "stack", "plots", "label", "learn_corrections")


def field_view(field: Field) -> dict[str, Any]:
    """While it is `busy`, the view will change without anyone's doing."""
    state = field.state
    view = state.model_dump(mode="json", include={"name", "settings", "page", "chat", "unlearnt"}) | {
        "jobs": [job.summary() | {"result": None} for job in field.jobs.values()],
        "busy": bool(field.jobs or field.is_answering or field.changed_at),
        "answering": field.is_answering,
        "failures": [{"kind": kind, "error": error} for kind, error in state.failures.items()],
        "outcomes": {kind: state.outcomes.get(kind) for kind in _SHOWN_OUTCOMES},
        "members": field.members,
    }
    if field.members:
        return view | {"model": field.model, "folder": _folder(field)}
    try:
        scene = scene_details(field.project, field.scene)
    except UnknownBandsError as error:
        return view | {"needs": {"option": "source_bands", "reason": field.project.tidy(error)}}
    return view | {"model": field.model, "scene": scene, "result": described_result(field)}


def scene_details(project: ServedProject, scene: Scene) -> dict[str, Any]:
    return {
        "width": scene.grid.width,
        "height": scene.grid.height,
        "pixel_metres": scene.grid.pixel_metres,
        "bands": scene.bands,
        "date": scene.date,
        "is_flight": len(scene.layers) > 1,
        "views": list(views(scene)),
        "version": fingerprint(*scene.files),
        "ready": not needs_overviews(scene),
        "results": results_of(project, scene),
    }


def colour_scale(scene: Scene, index: str) -> dict[str, Any] | None:
    """The values at the two ends of an index's view, and the colours from one to the other."""
    if index not in INDICES:
        return None
    low, high = stretch(scene, scene.resolve([index]))[0].tolist()
    return {"low": low, "high": high, "colours": INDEX_COLOURS[:: 255 // _SCALE_STOPS].tolist()}


def described_result(field: Field) -> dict[str, Any] | None:
    """The count that is shown, with its report and the figures that were typed."""
    if (result := field.result) is None:
        return None
    project, settings = field.project, field.settings
    described = describe(project, project.path(result), _report(field, result), settings.planted, settings.manual)
    return described | {"report_version": field.state.finished.get("update_report")}


def described_files(field: Field) -> dict[str, Any]:
    """The field's count or counts, as `downloads.archive` takes them."""
    if described := _folder(field) if field.members else described_result(field):
        return described
    raise InputError("This image has no count yet. Count it first.")


def _report(field: Field, result: str | None) -> Path | None:
    outcome = field.state.outcomes.get("update_report")
    is_current = outcome and outcome["result"] == result and "update_report" not in field.state.failures
    return field.project.root / outcome["report"] if outcome and is_current and outcome["report"] else None


def _folder(field: Field) -> dict[str, Any] | None:
    """The counts of a folder's scenes, as `count` gave them, with their report."""
    counted, project = field.state.outcomes.get("count"), field.project
    if not (counted and field.state.result):
        return None
    report = _report(field, field.state.result)
    places = [report, project.root / field.state.result]
    places += [project.root / counted["scouting"]["folder"]] if counted["scouting"] else []
    return counted | {
        "result": field.state.result,
        "version": field.state.finished.get("count"),
        "report": report and project.name(report),
        "summary": summary_in(report),
        "files": files_in(project, places),
    }
