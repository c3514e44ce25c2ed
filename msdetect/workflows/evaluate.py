"""`msdetect evaluate`: a model's counts against labels or hand counts."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import numpy as np
import shapely

from msdetect.core.count import Count
from msdetect.core.errors import InputError, some_of
from msdetect.core.files import PathLike
from msdetect.core.model import Model, trained_ground
from msdetect.core.notes import Note, warn
from msdetect.core.parallel import cores, ordered_map
from msdetect.core.progress import track
from msdetect.core.project import Project
from msdetect.counting.counter import TiledCount
from msdetect.evaluation.detections import CountSettings
from msdetect.evaluation.figures import (
    Row,
    class_rows,
    count_figures,
    detection_figures,
    sweep_rows,
    trait_accuracy,
    whole_plot_rows,
)
from msdetect.evaluation.hand_counts import HandCounts
from msdetect.evaluation.matching import choose_radius
from msdetect.evaluation.scenes import Score, Scorer
from msdetect.evaluation.truths import Truth, from_hand_counts, from_labels, with_traits
from msdetect.formats.shapes import as_areas
from msdetect.formats.tables import read_table
from msdetect.imagery.pictures import write_picture
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import find_scenes, open_scene, scene_paths
from msdetect.labels.dataset import find_labelled
from msdetect.options.evaluate import EvaluateOptions
from msdetect.reporting.evaluation_charts import scatter_chart, sweep_chart
from msdetect.reporting.evaluation_folder import evaluation_folder, write_rows, writing
from msdetect.reporting.evaluation_picture import mistakes_picture, worst_part
from msdetect.reporting.preview import preview
from msdetect.workflows.models import choose_models, with_overrides
from msdetect.workflows.running import workflow

_SLIVER = 0.01  # A model's record of its ground is rounded, so ground beside it may seem to share this much.
_SMALL_PIXELS = 30e6  # Scenes this small cannot fill the cores alone, so several run at once.


class EvaluateResult(TypedDict):
    model: str
    actual: float
    count: float
    accuracy: float | None
    mae: float
    rmse: float
    bias: float
    rmae: float | None
    rrmse: float | None
    r2: float | None
    r2_pearson: float | None
    r2_paper: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    map50: float | None
    map50_95: float | None
    recall50_95: float | None
    trait_accuracy: float | None
    trained_share: float
    confidence: float | None
    radius: dict[str, Any] | None
    scenes: list[Row]
    classes: list[Row]
    sweep: list[Row]
    whole_plot: list[Row]
    doubts: list[str]
    data: list[str]
    folder: str
    files: list[str]
    notes: NotRequired[list[Note]]


@workflow(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> EvaluateResult:
    """Score a model against the labels in `data`, or against the hand counts in `truth`.

    Writes tables and pictures to `output` or a folder in `evaluations/`. Returns the crop's `count` and `actual`
    number, the count's errors over the rows of `scenes` (one a scene, or one a plot), and `precision`, `recall` and
    `f1`. `classes` has a row for each class where there are several. A figure that cannot be computed is None.
    """
    project = Project(options.project)
    given = project.data(options.data)
    truths = _read_truths(options, given)
    model = choose_models(options.model, [truth.scene for truth in truths], project, options)[0]
    model = with_overrides(model, options.preset, options.merge, options.conf)
    card = model.card
    for truth in truths:
        truth.scene.resolve(card.bands)
    if options.traits and not card.task:
        raise InputError(f"{model.name} classifies no trait. Leave out --traits, or train a model with --task.")
    if card.task and (table := options.traits or _table_with(card.task, options.truth)):
        truths = with_traits(truths, table, card.task)
    labelled = [truth.labelled for truth in truths if truth.labelled]
    radius = choose_radius(options.radius, labelled) if card.is_detector else None
    settings = CountSettings(options.tile, options.overlap, options.device)
    scorer = Scorer(model, radius, settings, are_classes_chosen=bool(options.classes))
    default = project.evaluations / f"{given[0].resolve().stem}-{Path(model.name).stem}"
    with (
        evaluation_folder(options.output, default, "evaluation.json", given) as (folder, result),
        writing(folder, result) as draft,
    ):
        scores, rows, counts = zip(*_score_all(truths, scorer, draft))
        result |= _summary(scores, [row for part in rows for row in part], scorer, truths[0].scene)
        result["trained_share"] = _trained_share(model, counts)
        result["doubts"] = list(dict.fromkeys(doubt for count in counts for doubt in count.doubts))
        _write_tables(result, truths, scores, draft)
    return cast(EvaluateResult, result)


def _read_truths(options: EvaluateOptions, given: Sequence[Path]) -> list[Truth]:
    if options.truth and (options.radius or options.classes):
        raise InputError("--radius and --classes apply to labels, not to hand counts. Leave them out, or --truth.")
    if options.truth_column and not options.truth:
        raise InputError("--truth-column names a column of --truth COUNTS.csv. Give both, or neither.")
    plots = None if options.plots is None else as_areas(options.plots)
    if not options.truth:
        return from_labels(find_labelled(given, options.source_bands, options.classes), plots, options.plot_id)
    table = HandCounts.read(options.truth, options.truth_column)
    return from_hand_counts(table, _open_scenes(given, options.source_bands, plots is not None), plots, options.plot_id)


def _table_with(column: str, path: PathLike | None) -> PathLike | None:
    return path if path and read_table(path, expect=[column]).find(column) else None


def _trained_share(model: Model, counts: Sequence[Count]) -> float:
    """The share of the scored ground whose labels the model has learnt. Warns if there is any."""
    grounds = [count.covered.union() for count in counts]
    learnt = [trained_ground(model.card, count.signature or "", count.grid) for count in counts]
    areas = shapely.area(shapely.intersection(grounds, learnt))
    areas[areas < _SLIVER * shapely.area(grounds)] = 0
    if share := float(areas.sum() / (shapely.area(grounds).sum() or 1)):
        warn(
            "scored-on-training-ground",
            "{model} was trained or calibrated on {share:.0%} of the scored ground ({scenes}), so these scores are "
            "too good. For a fair score, use labels that the model has not seen.",
            model=model.name,
            share=share,
            scenes=some_of(count.source.name for count, area in zip(counts, areas) if area),
        )
    return round(share, 4)


def _open_scenes(given: Sequence[Path], source_bands: str | Sequence[str] | None, join_tiles: bool) -> list[Scene]:
    """Plots lie across a mosaic's tiles, but hand counts of images are of each file."""
    paths = {path.resolve(): path for place in given for path in scene_paths(place)}
    if not paths:
        raise InputError(f"There is no imagery in {', '.join(map(str, given))}. Give the images that were counted.")
    sources = find_scenes(given).sources if join_tiles else list(paths.values())
    return [open_scene(source, source_bands) for source in sources]


def _score_all(truths: Sequence[Truth], scorer: Scorer, folder: Path) -> list[tuple[Score, list[Row], Count]]:
    stems = [one.scene.path.resolve().stem for one in truths]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]

    def run(job: tuple[Truth, str]) -> tuple[Score, list[Row], Count]:
        truth, stem = job
        score, counted = truth.score(scorer)
        for name, rgb in _pictures(score, counted).items():
            if rgb is not None:
                write_picture(folder / f"{stem}-{name}.jpg", rgb)
        return score, truth.rows(score, counted, scorer), replace(counted.count, overview=None)

    if len(truths) == 1 or any(one.scene.grid.width * one.scene.grid.height > _SMALL_PIXELS for one in truths):
        return list(map(run, zip(truths, stems)))
    return list(track(ordered_map(run, zip(truths, stems), cores() + 1), "Evaluating", len(truths)))


def _pictures(score: Score, counted: TiledCount) -> dict[str, np.ndarray | None]:
    if score.matched is None:
        return {"count": preview(counted.count)}
    return {"mistakes": mistakes_picture(counted, score.matched), "worst": worst_part(counted, score.matched)}


def _summary(scores: Sequence[Score], rows: list[Row], scorer: Scorer, scene: Scene) -> Row:
    if not rows:
        raise InputError(f"{scene.path} wholly covers none of the plots that have a true count. Check the plots.")
    card = scorer.model.card
    return {
        "model": scorer.model.name,
        **count_figures([row["count"] for row in rows], [row["actual"] for row in rows]),
        **detection_figures(scores),
        "trait_accuracy": trait_accuracy(rows),
        "confidence": card.confidence if card.is_detector else None,
        "radius": asdict(scorer.radius) if scorer.radius else None,
        "scenes": rows,
        "classes": class_rows(scores),
        "sweep": sweep_rows(scores),
        "whole_plot": whole_plot_rows(scores),
    }


def _write_tables(result: Row, truths: Sequence[Truth], scores: Sequence[Score], folder: Path) -> None:
    write_rows(
        folder / "summary.csv", [{k: v for k, v in result.items() if k != "folder" and not isinstance(v, list | dict)}]
    )
    write_rows(folder / "scenes.csv", result["scenes"])
    write_rows(folder / "classes.csv", result["classes"])
    scatter_chart({result["model"]: result["scenes"]}, folder / "scatter.png")
    if not result["sweep"]:
        return
    write_rows(folder / "sweep.csv", result["sweep"])
    sweep_chart(result["sweep"], result["confidence"], folder / "sweep.png")
    by_scene = [{"path": str(t.scene.path)} | row for t, s in zip(truths, scores) for row in whole_plot_rows([s])]
    totals = [{"path": "all"} | row for row in result["whole_plot"]] * (len(truths) > 1)
    write_rows(folder / "whole_plot.csv", by_scene + totals)
    mistakes = [
        {"path": str(truth.scene.path), "mistake": kind, "x": x, "y": y}
        for truth, score in zip(truths, scores)
        if score.matched
        for kind, plants in (("missed", score.matched.missed), ("false", score.matched.false))
        for x, y in plants.centres.round(1).tolist()
    ]
    write_rows(folder / "mistakes.csv", mistakes, headings=("path", "mistake", "x", "y"))
