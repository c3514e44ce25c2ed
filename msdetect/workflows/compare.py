"""`msdetect compare`: band sets, dates and architectures, each trained with several seeds and tested on one ground."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from msdetect.core.bands import COLOUR, set_name, split_bands
from msdetect.core.configs import configs
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.core.model import REGRESSORS
from msdetect.core.notes import Note, inform, warn
from msdetect.core.progress import advance
from msdetect.core.project import Project
from msdetect.counting.cluster import connected
from msdetect.counting.runtime import choose_device
from msdetect.evaluation.duration import expected_minutes, in_words
from msdetect.evaluation.experiments import Choices, Line, Variant
from msdetect.evaluation.figures import Row
from msdetect.evaluation.matching import Radius, choose_radius
from msdetect.evaluation.runs import Outcome, Run, on_cluster
from msdetect.evaluation.study import Study, make_study
from msdetect.evaluation.truths import image_traits
from msdetect.imagery.scene import Scene
from msdetect.labels.dataset import find_labelled
from msdetect.options.common import Names
from msdetect.options.compare import CompareOptions
from msdetect.reporting.evaluation_comparison import Comparison
from msdetect.reporting.evaluation_folder import evaluation_folder, writing
from msdetect.reporting.result_folder import ResultFolder
from msdetect.training.recipe import PRESETS, Recipe, choose_recipe
from msdetect.workflows.running import workflow
from msdetect.workflows.train import choose_bands


class CompareResult(TypedDict):
    runs: int
    resumed: int
    minutes: float
    dates: list[str]
    test_plants: int
    tables: dict[str, list[Row]]
    failed: list[dict[str, str]]
    folder: str | None
    data: NotRequired[list[str]]
    files: NotRequired[list[str]]
    notes: NotRequired[list[Note]]


@workflow(CompareOptions)
def compare(options: CompareOptions) -> CompareResult:
    """Train models on several band sets, dates or architectures, and test them all on the same held-out ground.

    Writes tables and charts to `output` or a folder in `comparisons/`. Returns the `tables`, with a row for each model
    and date. Finished runs are kept in the cache, so the same call continues after an interruption.
    """
    project = Project(options.project)
    given = [path.resolve() for path in project.data(options.data)]
    archs, tasks = [name.lower() for name in _listed(options.arch)], _listed(options.task)
    if bool(options.traits) != bool(tasks or options.stratify):
        raise InputError("--traits TABLE goes with --task COLUMN or --stratify COLUMN. Give both, or neither.")
    on_gpu = bool(options.scheduler and options.device == "cuda") or choose_device(options.device) == "cuda"
    length: dict[str, Any] = {"minutes": options.minutes, "epochs": options.epochs, "batch": options.batch}
    recipe_for = partial(_recipe, preset=options.preset, on_gpu=on_gpu, weights=_weights(options.weights), **length)

    labelled = find_labelled(given, options.source_bands, options.classes)
    held = find_labelled([Path(options.test).resolve()], options.source_bands, options.classes) if options.test else []
    scenes = [item.scene for item in (*labelled, *held)]
    values = {
        c: image_traits(options.traits, c, [s.path for s in scenes])
        for c in (options.stratify, *tasks)
        if c and options.traits
    }
    if single := [name for name in tasks if len(set(values[name].values())) < 2]:
        raise InputError(
            f"The column {single[0]!r} of {options.traits} has only one value for these plots. Leave it out."
        )
    study = make_study(given, labelled, held, next(iter(values.values()), {}), options.seed)
    sets = _band_sets(options.bands, scenes)
    choices = Choices(
        sets, sets[0] if options.bands else choose_bands(scenes, None, None), archs, tasks, study.dates, options.preset
    )
    lines = choices.lines(
        [name.lower() for name in _listed(options.tables)] or choices.usual_tables(bool(options.bands))
    )
    if any(line.table == "colour" for line in lines):
        _check_colour(scenes, choices.all_bands)
    radius = choose_radius(options.radius, study.test)
    runs = _runs(
        lines, study, range(options.seed, options.seed + options.seeds), recipe_for, values, radius, options.device
    )

    outcomes = {run: outcome for run in runs if (outcome := run.cached_outcome())}
    left = [run for run in runs if run not in outcomes]
    with ExitStack() as stack:
        default = project.comparisons / given[0].stem
        folder, about = stack.enter_context(evaluation_folder(options.output, default, "comparison.json", given))
        client = stack.enter_context(connected(options.scheduler)) if options.scheduler and left else None
        result = _announce(runs, left, study, on_gpu, len(client.nthreads()) if client else 1)
        if options.dry_run:
            return cast(CompareResult, result | {"tables": {}, "failed": [], "folder": None})
        outcomes |= _collect(on_cluster(left, client) if client else ((run, run.execute()) for run in left), len(left))
        result |= about
        _write(lines, outcomes, folder, result)
    return cast(CompareResult, result)


def _listed(names: Names) -> list[str]:
    words = (word.strip() for text in ([names] if isinstance(names, str) else names or ()) for word in text.split(","))
    return list(dict.fromkeys(filter(None, words)))


def _weights(weights: PathLike | None) -> str | None:
    if weights is None or weights in ("none", "starter"):
        return weights and str(weights)
    if not Path(weights).is_file():
        raise InputError(f"There is no model at {weights}. Give --weights an .msd or .pt file, starter or none.")
    return str(Path(weights).resolve())


def _recipe(arch: str, preset: str | None, **options: Any) -> Recipe:
    """Under either preset, detectors and regressors each train as in the paper that describes their kind."""
    if preset in PRESETS:
        preset = "soybean-paper" if arch in REGRESSORS else "tobacco-paper"
    return replace(choose_recipe(arch=arch, preset=preset, **options), int8=False)  # Its models are not kept.


def _band_sets(bands: Names, scenes: Sequence[Scene]) -> list[tuple[str, ...]]:
    """Those given; else the named sets that all the scenes can give, fewest bands first, and all their bands."""
    if bands:
        specs = [one for spec in ([bands] if isinstance(bands, str) else bands) for one in _sets_in(spec)]
        return list(dict.fromkeys(choose_bands(scenes, None, spec) for spec in specs))
    found = []
    for name in (*configs("sets"), None):
        with suppress(InputError):
            found.append(choose_bands(scenes, None, name))
    by_content = {frozenset(scenes[0].resolve(one)): one for one in reversed(found)}
    return sorted(by_content.values(), key=lambda one: (len(one), set_name(one))) or [choose_bands(scenes, None, None)]


def _sets_in(spec: str) -> list[str]:
    """NIR,RGB,RGN is three sets, but R,G,NIR is one."""
    words = _listed(spec)
    return words if any(len(split_bands(word)) > 1 for word in words) else [spec]


def _check_colour(scenes: Sequence[Scene], bands: tuple[str, ...]) -> None:
    if lacking := [scene.path for scene in scenes if not {*COLOUR} <= {*scene.resolve(bands)}]:
        raise InputError(
            f"The colour table shifts a colour camera's R, G and B, which {','.join(bands)} of {lacking[0]} does not "
            "include. Give --bands RGB, or --tables without colour."
        )


def _runs(
    lines: Sequence[Line],
    study: Study,
    seeds: range,
    recipe_for: Callable[[str], Recipe],
    traits: dict[str, dict[Path, str]],
    radius: Radius | None,
    device: str,
) -> list[Run]:
    """A model that several tables show is trained once."""
    split, runs = cache(study.split), []
    for seed in seeds:
        for variant in dict.fromkeys(line.variant for line in lines):
            uses = [line for line in lines if line.variant == variant]
            tests = {line.date: study.test_of(line.date) for line in uses}
            shifts = tuple(dict.fromkeys(line.shift for line in uses))
            training, calibration = split(variant.date, seed)
            values, recipe = traits.get(variant.task or "", {}), recipe_for(variant.arch)
            runs.append(Run(variant, seed, recipe, training, calibration, tests, shifts, values, radius, device))
    return runs


def _announce(runs: Sequence[Run], left: Sequence[Run], study: Study, on_gpu: bool, workers: int) -> dict[str, Any]:
    each = {variant: expected_minutes(run, on_gpu) for variant, run in {r.variant: r for r in left}.items()}
    minutes = sum(each[run.variant] for run in left) / max(1, min(workers, len(left)))
    plants = sum(len(item.labels.plants) for item in study.test)
    models, done = len({run.variant for run in runs}), len(runs) - len(left)
    inform(
        "runs-planned",
        "Runs: {runs} ({models} × {seeds} seeds), tested on {plants:,} held-out plants.",
        runs=len(runs),
        models=models,
        seeds=len(runs) // models,
        plants=plants,
    )
    if done:
        inform("runs-resumed", "Already done: {done}.", done=done)
    if left:
        inform(
            "runs-time",
            "This takes very roughly {time}. After a stop, the same command goes on.",
            time=in_words(minutes),
        )
    if not workers:
        warn("no-workers", "The cluster has no workers yet. The runs start as they join.")
    return {
        "runs": len(runs),
        "resumed": done,
        "minutes": round(minutes, 1),
        "dates": study.dates,
        "test_plants": plants,
    }


def _collect(finished: Iterable[tuple[Run, Outcome]], total: int) -> dict[Run, Outcome]:
    outcomes = {}
    advance("Comparing", 0, total)
    for run, outcome in finished:
        outcomes[run] = outcome
        if "error" not in outcome:
            run.cache_outcome(outcome)
        ending = outcome.get("error", "done.")
        inform(
            "run-ended",
            "Run {number} of {total}, {run}: {ending}",
            number=len(outcomes),
            total=total,
            run=_name(run),
            ending=ending,
        )
        advance("Comparing", len(outcomes), total)
    return outcomes


def _name(run: Run) -> str:
    return f"{run.variant.name} on {set_name(run.variant.bands)}, {run.variant.date}, seed {run.seed}"


def _write(lines: Sequence[Line], outcomes: dict[Run, Outcome], folder: ResultFolder, result: dict[str, Any]) -> None:
    failed = [{"run": _name(run), "error": outcome["error"]} for run, outcome in outcomes.items() if "error" in outcome]
    if len(failed) == len(outcomes):
        raise InputError(failed[0]["error"])
    by_variant: dict[Variant, dict[int, Outcome]] = defaultdict(dict)
    for run, outcome in outcomes.items():
        if "error" not in outcome:
            by_variant[run.variant][run.seed] = outcome
    comparison = Comparison.of(lines, by_variant)
    result |= {"tables": comparison.tables(), "failed": failed}
    with writing(folder, result) as draft:
        comparison.write(result["tables"], draft)
