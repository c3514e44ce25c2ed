"""Training from the page: the `train` command, then the old model's error beside the new one's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msdetect.core.errors import InputError
from msdetect.core.notes import warn
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.counting.scale import typical_size
from msdetect.evaluation.figures import detection_figures
from msdetect.evaluation.matching import Radius, choose_radius
from msdetect.evaluation.scenes import Scorer
from msdetect.labels.dataset import LabelledScene, find_labelled
from msdetect.labels.folders import own_split
from msdetect.training.calibration import MATCH_RADIUS
from msdetect.training.splits import hold_out
from msdetect.web.project import ServedProject
from msdetect.workflows.models import choose_models
from msdetect.workflows.train import train


def retrain(
    project: ServedProject, old: str | None, minutes: float | None, source_bands: str | None, seed: int
) -> dict[str, Any]:
    """Both errors are of the ground that training holds out.

    The new model's comes from its card, where no piece of that ground is scored by thresholds that it chose.
    """
    labelled, given = (find_labelled(places, source_bands) if places else [] for places in own_split([project.root]))
    for file in (file for item in (*labelled, *given) for file in item.scene.files):
        project.inside(file)
    held_out = given or hold_out(labelled, seed)[1]
    trained = train(project=project, minutes=minutes, source_bands=source_bands, seed=seed)
    name, figures = project.name(Path(trained["model"])), trained["validation"]
    new = _errors(name, figures["plants"], figures["accuracy"] * figures["plants"], figures.get("f1"))
    return trained | {"model": name, "new": new, "old": _score(old, held_out) if old else None}


def _score(name: str, held_out: Sequence[LabelledScene]) -> dict[str, Any] | None:
    try:
        scorer = Scorer(choose_models(name, [held_out[0].scene], None)[0], _radius(held_out))
        scores = [scorer.score(item)[0] for item in track(held_out, "Evaluating", len(held_out))]
    except InputError as error:  # The new model is worth having without it.
        warn("old-model-not-compared", "{model} cannot be compared: {cause}", model=name, cause=error)
        return None
    labelled, counted = sum(score.actual for score in scores), sum(score.count for score in scores)
    return _errors(name, labelled, counted, detection_figures(scores)["f1"])


def _radius(held_out: Sequence[LabelledScene]) -> Radius:
    plants = Plants.join([item.labels.plants for item in held_out])
    return choose_radius(None, held_out) or Radius(MATCH_RADIUS * typical_size(plants), "px")


def _errors(model: str, labelled: float, counted: float, f1: float | None) -> dict[str, Any]:
    figures = {"labelled": round(labelled), "counted": round(counted), "f1": f1}
    return {"model": model, **figures, "error_percent": round(100 * (counted - labelled) / labelled, 1)}
