"""Models that the page makes without being asked: from a field's own pixels, and from corrections."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.labels import Labels
from msdetect.core.model import Model, write_model
from msdetect.core.plants import Plants
from msdetect.imagery.scene import Scene
from msdetect.labels.dataset import LabelledScene
from msdetect.labels.patches import areas_of
from msdetect.options.common import Adapting
from msdetect.reporting.correction_files import read_corrections
from msdetect.training.few_labels import continue_training
from msdetect.web.project import ServedProject
from msdetect.web.results import kept_count, model_of
from msdetect.workflows.corrections import checked_patches, marks_file
from msdetect.workflows.models import choose_models

_SECONDS = 6
_CHECKED_WIDTHS = 2  # Someone who clicks a plant has also seen the ground this many plants' widths around it.


def learn_field(
    project: ServedProject,
    scenes: list[str],
    source_bands: str | None = None,
    boundary: Path | None = None,
    plots: Path | None = None,
    **options: Any,
) -> dict[str, str]:
    """Learn the scenes without labels, as `count` does. Those that cannot be opened are left for it to name."""
    opened = project.readable_scenes(scenes, source_bands)
    model = choose_models("auto", opened, project, Adapting(**options), [boundary, plots])[0]
    return {"model": project.name(project.models / model.name) if model.card.is_auto else "starter"}


def learn_corrections(
    project: ServedProject, scene: str, source_bands: str | None, result: str, output: str
) -> dict[str, str | None]:
    """Go on from the count's model. The answer's `model` is None if that did not help."""
    opened, count = project.scene(scene, source_bands), kept_count(project, project.path(result))
    start = choose_models(project.model(model_of(project, count)), [opened], None)[0]
    model = continue_training(start, [_corrected_ground(project, opened, count)], seconds=_SECONDS)
    if model is start:
        return {"model": None}
    write_model(_only_for(opened, model), project.root / output)
    return {"model": output}


def _corrected_ground(project: ServedProject, scene: Scene, count: Count) -> LabelledScene:
    """The checked patches and the ground around each click, with the corrected count's plants as labels."""
    marks = read_corrections(marks_file(project, scene.signature))
    clicked = Plants.join([marks.added, marks.removed])
    reach = _CHECKED_WIDTHS * clicked.sizes.max(axis=1, keepdims=True)
    windows = [patch.link.window for patch in checked_patches(project, scene.signature)]
    boxes = np.vstack([np.hstack([clicked.centres - reach, clicked.centres + reach]), np.reshape(windows, (-1, 4))])
    ground = shapely.union_all(shapely.box(*boxes.T)) if len(boxes) else shapely.Polygon()
    ground &= count.covered.union()
    if count.plants is None or ground.is_empty:
        raise InputError("There are no corrections to learn from. Click a few of the count's mistakes first.")
    shapely.prepare(ground)
    plants = count.plants[shapely.intersects(ground, shapely.box(*count.plants.boxes.T))]
    return LabelledScene(scene, Labels(plants, areas_of(ground)))


def _only_for(scene: Scene, model: Model) -> Model:
    """A few clicks on one field must not make a model the default for all the others."""
    scales = {scene.signature: model.card.scale} | model.card.scales
    return model.with_changes(is_auto=True, scales=scales)
