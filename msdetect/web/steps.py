"""Which job a field needs next, and what the end of a job changes in its state.

Nothing is queued ahead. A step is due whenever its inputs differ from those of its last run, so a restarted server
goes on from the stored state.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msdetect.core.files import file_signature, fingerprint, unused
from msdetect.options.count import CountOptions
from msdetect.options.report import ReportOptions
from msdetect.web.field import Field
from msdetect.web.jobs import Job
from msdetect.web.overviews import needs_overviews
from msdetect.web.project import numbered_file
from msdetect.web.results import CHECK, record_of
from msdetect.web.schemas import checked_options
from msdetect.workflows.corrections import corrections_version

CORRECTIONS_TO_LEARN = 10  # Fewer teach too little to be worth a new count.
_ADAPTING = ("source_bands", "boundary", "plots", "plant_size", "minutes", "device")
_KEPT_IN_STEP = ("overviews", "count", "update_report")  # The others are due only until they have started.


class Step(NamedTuple):
    options: dict[str, Any]  # Of the function in `tasks` that has the step's name.
    inputs: str = "once"  # A digest of all that the result depends on.


def _overviews(field: Field) -> Step | None:
    if field.members or not needs_overviews(field.scene):
        return None
    return Step({"scene": field.name, "source_bands": field.settings.source_bands}, fingerprint(*field.scene.files))


def _count(field: Field) -> Step | None:
    """Until a field has been learnt, the starter gives a first look."""
    state, project = field.state, field.project
    if not state.run:
        return None
    ground = fingerprint(field.members, field.settings.boundary, field.settings.plots)
    if state.ground not in (None, ground):  # In the same folder, the earlier counts would stay beside the new ones.
        field.ask_for_count(state.area)
    state.ground, field.settings.model = ground, field.model  # The default model may change; this one stays.
    options = _count_options(field)
    model = "starter" if field.model == "auto" else options["model"]
    options |= {"model": model, "area": state.area, "output": project.root / str(state.run)}
    imagery = list(_versions_of_members(field)) if field.members else [field.scene.signature]
    inputs = _digest(options | {"model": model if model == "starter" else Path(model), "output": state.run}, *imagery)
    return Step(options | {"scenes": [field.path]}, inputs)


def _count_options(field: Field) -> dict[str, Any]:
    """Metres between rows give a scale to imagery that has none."""
    settings = field.settings
    is_scale = settings.row_spacing and settings.spacing_unit == "m" and not settings.pixel_size
    is_scale = is_scale and not field.scene.grid.pixel_metres
    changes = {"model": field.model} | ({} if is_scale else {"row_spacing": None})
    return checked_options(field.project, settings.model_copy(update=changes), CountOptions)


def _versions_of_members(field: Field) -> Iterator[int | str]:
    """Their sizes, since reading every file at each look would be slow, and the corrections of those that have any."""
    yield from ((field.project.root / name).stat().st_size for name in field.members)
    for scene in field.state.outcomes.get("count", {}).get("scenes", ()):
        signature = record_of(field.project.root / scene["folder"]).get("signature")
        if signature and (version := corrections_version(field.project, signature)) != fingerprint():
            yield version


def _report(field: Field) -> Step | None:
    state, project, settings = field.state, field.project, field.settings
    is_folder = bool(field.members)
    result = (state.result if "count" in state.outcomes else None) if is_folder else field.result
    if result is None:
        return None
    state.report = state.report or project.name(unused(project.reports / field.title))
    (project.root / state.report).mkdir(parents=True, exist_ok=True)  # So that no namesake takes it.
    spacings = {name: getattr(settings, name) for name in ("row_spacing", "plant_spacing")}
    options = checked_options(project, settings.model_copy(update=dict.fromkeys(spacings)), ReportOptions)
    options |= {
        name: f"{value:f}px" if settings.spacing_unit == "px" else value for name, value in spacings.items() if value
    }
    options |= {"scene": field.name, "result": result, "earlier": settings.earlier, "manual": settings.manual}
    sources = [state.finished.get("count"), *sorted((project.root / state.report / CHECK).glob("*.json"))]
    for name in filter(None, (None if is_folder else result, settings.earlier)):
        record = record_of(project.path(name))
        sources += [record.get("model"), corrections_version(project, record.get("signature") or "")]
    return Step(options | {"output": project.root / state.report}, _digest(options, *sources))


def _learn_field(field: Field) -> Step | None:
    if field.settings.model != "auto" or not field.state.run or field.state.area or "count" in field.state.failures:
        return None
    options = {name: value for name, value in _count_options(field).items() if name in _ADAPTING}
    return Step(options | {"scenes": field.members or [field.name]})


def _learn_corrections(field: Field) -> Step | None:
    is_due = field.settings.learns and field.state.unlearnt >= CORRECTIONS_TO_LEARN
    return learning_step(field) if is_due and field.result else None


def learning_step(field: Field) -> Step:
    """Each field has one model that its corrections change, so that the list of models stays short."""
    state, project = field.state, field.project
    if not state.corrected_model:
        state.corrected_model = project.name(numbered_file(project.models, f"{field.title}-corrected", ".msd"))
    options = {
        "scene": field.name,
        "source_bands": field.settings.source_bands,
        "result": field.result,
        "output": state.corrected_model,
    }
    return Step(options)


def _digest(options: dict[str, Any], *others: Any) -> str:
    """Files among the options stand for their contents, so that moving the project starts nothing again."""
    values = {name: file_signature(value) if isinstance(value, Path) else value for name, value in options.items()}
    return fingerprint(sorted(values.items()), *others)


class Rule(NamedTuple):
    step: Callable[[Field], Step | None]
    waits_for: tuple[str, ...] = ()  # Kinds of job during which it does not start.


RULES = {
    "overviews": Rule(_overviews),
    "count": Rule(_count, ("update_report",)),
    "learn_field": Rule(_learn_field, ("count", "learn_corrections", "train")),
    "learn_corrections": Rule(_learn_corrections, ("count", "learn_field", "train")),
    "update_report": Rule(_report, ("count",)),
}


def begin(field: Field, job: Job) -> None:
    field.jobs[job.kind] = job
    field.state.failures.pop(job.kind, None)
    if job.kind not in _KEPT_IN_STEP:
        field.state.outcomes.pop(job.kind, None)
    if job.kind == "learn_corrections":
        field.state.unlearnt = 0


def conclude(field: Field, job: Job) -> None:
    state = field.state
    del field.jobs[job.kind]
    state.finished[job.kind] = job.inputs if job.kind in _KEPT_IN_STEP else ""
    if job.state == "done":
        state.outcomes[job.kind] = job.result
        _use_result(field, job.kind, job.result)
        return
    state.outcomes.pop(job.kind, None)
    if job.error or job.kind in ("overviews", "update_report"):  # The page then offers to try again.
        state.failures[job.kind] = job.error or "The job was cancelled."
    if job.kind == "learn_field" and field.settings.model == "auto":
        field.settings.model = "starter"
    if job.kind == "count" and job.state == "cancelled":
        state.run = None


def _use_result(field: Field, kind: str, result: Any) -> None:
    match kind:
        case "count":
            folder = Path(result["scenes"][0]["folder"])
            field.state.result = (folder.parent if field.members else folder).as_posix()
        case "learn_field" if field.settings.model == "auto":
            field.use_model(result["model"])
        case "learn_corrections" | "train" if result["model"]:
            field.use_model(result["model"])
        case "plots":
            field.settings.draft_plots = Path(result["path"]).as_posix()
