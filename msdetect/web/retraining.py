"""Training from the page: a new model, then the old model's error beside the new one's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msdetect.core.errors import InputError
from msdetect.core.model import write_model
from msdetect.core.notes import collect_notes, warn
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
from msdetect.workflows.models import choose_models, new_model_path
from msdetect.workflows.train import train_model


def retrain(project: ServedProject, old: str | None, scenes: list[Path] | None, **options: Any) -> dict[str, Any]:
    """Train on the labels of `scenes`, or else on all. Both errors are of the ground that training holds out.

    The new model's comes from its card, where no piece of that ground is scored by thresholds that it chose.
    """
    with collect_notes() as notes:
        reading = options.get("source_bands"), options.get("classes")
        labelled, given = (find_labelled(places, *reading) if places else [] for places in own_split([project.root]))
        if scenes is not None:
            labelled, given = [item for item in (*labelled, *given) if item.scene.path.resolve() in scenes], []
        if not labelled:
            raise InputError("The chosen images have no labels. Complete a few patches on them first.")
        for file in (file for item in (*labelled, *given) for file in item.scene.files):
            project.inside(file)
        held_out = given or hold_out(labelled, options.get("seed", 0))[1]
        model = train_model(labelled, validation=given, **options)
        write_model(model, path := new_model_path(project, model.card.bands, model.card.arch))
        old_errors = _score(project, old, held_out) if old else None
    name, figures = project.name(path), model.card.summary()["validation"]
    new = _errors(name, figures["plants"], figures["accuracy"] * figures["plants"], figures.get("f1"))
    return model.card.summary() | {"model": name, "new": new, "old": old_errors, "notes": notes}


def _score(project: ServedProject, name: str, held_out: Sequence[LabelledScene]) -> dict[str, Any] | None:
    try:
        scorer = Scorer(choose_models(project.model(name), [held_out[0].scene], None)[0], _radius(held_out))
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
