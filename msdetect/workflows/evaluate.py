"""`msdetect evaluate`: a model's counts against labels or hand counts."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.core.parallel import cores, ordered_map
from msdetect.core.progress import track
from msdetect.core.project import Project
from msdetect.counting.counter import TiledCount
from msdetect.evaluation.detections import Counting
from msdetect.evaluation.figures import (
    Row,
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
from msdetect.formats.tables import write_table
from msdetect.imagery.pictures import write_picture
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.labels.dataset import find_labelled
from msdetect.options.evaluate import EvaluateOptions
from msdetect.reporting.evaluation_charts import scatter_chart, sweep_chart
from msdetect.reporting.evaluation_folder import evaluation_folder, write_rows
from msdetect.reporting.evaluation_picture import mistakes_picture, worst_part
from msdetect.reporting.preview import preview
from msdetect.workflows.models import choose_models, with_overrides
from msdetect.workflows.running import workflow

_SMALL_PIXELS = 30e6  # Scenes this small cannot fill the cores alone, so several run at once.


@workflow(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> dict[str, Any]:
    """Score a model on `data`, and write tables and pictures to `output` or a folder in `evaluations/`.

    Count errors are over the rows of `scenes`: one a scene, or one a plot. A figure that cannot be had is None.
    """
    project = Project(options.project)
    given, shapes = project.data(options.data), None if options.plots is None else as_areas(options.plots)
    if options.truth and (options.radius or options.classes):
        raise InputError("--radius and --classes apply to labels, not to hand counts. Leave them out, or --truth.")
    if options.truth_column and not options.truth:
        raise InputError("--truth-column names a column of --truth COUNTS.csv. Give both, or neither.")
    table = HandCounts.read(options.truth, options.truth_column) if options.truth else None
    if table:
        truths = from_hand_counts(table, _open_scenes(given, options.source_bands), shapes, options.plot_id)
    else:
        truths = from_labels(find_labelled(given, options.source_bands, options.classes), shapes, options.plot_id)
    chosen = choose_models(options.model, [one.scene for one in truths], project)[0]
    chosen = with_overrides(chosen, options.preset, options.merge, options.conf)
    card = chosen.card
    for one in truths:
        one.scene.resolve(card.bands)
    if options.traits and not card.task:
        raise InputError(f"{chosen.name} classifies no trait. Leave out --traits, or train a model with --task.")
    if card.task and (source := options.traits or (table and table.table.find(card.task) and options.truth)):
        truths = with_traits(truths, source, card.task)
    reach = (
        choose_radius(options.radius, [one.labelled for one in truths if one.labelled]) if card.is_detector else None
    )
    scorer = Scorer(
        chosen,
        reach,
        Counting(options.tile, options.overlap, options.device),
        only_labelled_classes=bool(options.classes),
    )
    default = project.evaluations / f"{given[0].resolve().stem}-{Path(chosen.name).stem}"
    with (
        evaluation_folder(options.output, default, "evaluation.json", given) as (folder, result),
        folder.rewriting(result) as draft,
    ):
        scores, rows, doubts = zip(*_score_all(truths, scorer, draft))
        result |= _summary(scores, [row for part in rows for row in part], scorer, truths[0].scene)
        result["doubts"] = list(dict.fromkeys(doubt for part in doubts for doubt in part))
        _write_tables(result, truths, scores, draft)
    return result


def _open_scenes(given: Sequence[PathLike], source_bands: str | Sequence[str] | None) -> list[Scene]:
    paths = {path.resolve(): path for place in given for path in scene_paths(place)}
    if not paths:
        raise InputError(f"There is no imagery in {', '.join(map(str, given))}. Give the images that were counted.")
    return [open_scene(path, source_bands) for path in paths.values()]


def _score_all(truths: Sequence[Truth], scorer: Scorer, folder: Path) -> list[tuple[Score, list[Row], tuple[str, ...]]]:
    stems = [one.scene.path.resolve().stem for one in truths]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]

    def run(job: tuple[Truth, str]) -> tuple[Score, list[Row], tuple[str, ...]]:
        truth, stem = job
        score, counted = truth.score(scorer)
        for name, rgb in _pictures(score, counted).items():
            if rgb is not None:
                write_picture(folder / f"{stem}-{name}.jpg", rgb)
        return score, truth.rows(score, counted, scorer), counted.count.doubts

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
        "sweep": sweep_rows(scores),
        "whole_plot": whole_plot_rows(scores),
    }


def _write_tables(result: Row, truths: Sequence[Truth], scores: Sequence[Score], folder: Path) -> None:
    write_rows(
        folder / "summary.csv", [{k: v for k, v in result.items() if k != "folder" and not isinstance(v, list | dict)}]
    )
    write_rows(folder / "scenes.csv", result["scenes"])
    scatter_chart({result["model"]: result["scenes"]}, folder / "scatter.png")
    if not result["sweep"]:
        return
    write_rows(folder / "sweep.csv", result["sweep"])
    sweep_chart(result["sweep"], result["confidence"], folder / "sweep.png")
    by_scene = [{"path": str(t.scene.path)} | row for t, s in zip(truths, scores) for row in whole_plot_rows([s])]
    totals = [{"path": "all"} | row for row in result["whole_plot"]] * (len(truths) > 1)
    write_rows(folder / "whole_plot.csv", by_scene + totals)
    mistakes = [
        (str(truth.scene.path), kind, *centre)
        for truth, score in zip(truths, scores)
        if score.matched
        for kind, plants in (("missed", score.matched.missed), ("false", score.matched.false))
        for centre in plants.centres.round(1).tolist()
    ]
    headings = ("path", "mistake", "x", "y")
    write_table(folder / "mistakes.csv", {name: [row[i] for row in mistakes] for i, name in enumerate(headings)})
