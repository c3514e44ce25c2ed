"""Counting one scene, from values to a value. Nothing is written."""

from dataclasses import replace
from typing import Any

import shapely

from msdetect.core.areas import Areas
from msdetect.core.classes import chosen_classes
from msdetect.core.count import Count
from msdetect.core.model import Model
from msdetect.core.notes import collect_notes
from msdetect.counting.counter import TiledCount, count_tiles
from msdetect.counting.resume import Resumable
from msdetect.counting.runtime import open_runtime
from msdetect.counting.scan import Runner
from msdetect.counting.traits import named_trait, plot_traits
from msdetect.field.ground import on_grid
from msdetect.field.plots import check_plots
from msdetect.formats.shapes import as_areas
from msdetect.imagery.placement import as_opened, place
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.options.common import ModelSource
from msdetect.options.count import SceneOptions
from msdetect.workflows.models import choose_models, with_overrides
from msdetect.workflows.running import described
from msdetect.workflows.scaling import grid_of_shapes, with_scale


def count_scene(scene: Any, model: ModelSource = "starter", **options: Any) -> Count:
    """Count the plants in one scene, each plant once, and return a `Count`. Nothing is written.

    `scene` is a `Scene` or anything that `open_scene` takes. `model` is a `Model`, a model's path, "starter",
    or "auto", which first learns this scene without labels.
    `boundary` and `plots` are each a file, a GeoDataFrame or shapely polygons; polygons with no CRS may be in the
    scene's pixels or in its own CRS. Only the plants centred inside them are counted.
    """
    settings = SceneOptions(**options)
    with collect_notes() as notes:
        opened = place(open_scene(scene, settings.source_bands), settings.pixel_size)
        (chosen,) = choose_models(model, [opened], None, settings, [settings.boundary, settings.plots])
        count = with_scale(count_with(opened, chosen, settings), opened, settings.row_spacing)
    return replace(count, notes=tuple(notes))


count_scene.__doc__ = described(count_scene.__doc__, SceneOptions)


def count_with(
    scene: Scene, model: Model, options: SceneOptions, runner: Runner | None = None, resume: Resumable | None = None
) -> Count:
    """`runner` runs the tiles elsewhere, and `resume` keeps them in case the count is interrupted."""
    model = with_overrides(model, options.preset, options.merge, options.conf)
    if options.classes:
        chosen_classes(options.classes, model.card.classes)
    boundary = (
        None if options.boundary is None else on_grid(as_areas(options.boundary), grid_of_shapes(scene), "boundary")
    )
    # A photograph's own position is too rough for plots.
    plots = None if options.plots is None else on_grid(as_areas(options.plots), as_opened(scene).grid, "plots")
    if plots is not None:
        check_plots(plots, scene.grid, options.plot_id)
    limits = [areas.union() for areas in (boundary, plots) if areas is not None]
    within = Areas.of([shapely.intersection_all(limits)]) if limits else None
    tiling: dict[str, Any] = {"tile": options.tile, "overlap": options.overlap, "device": options.device}
    tiled = count_tiles(scene, model, within=within, runner=runner, resume=resume, **tiling)
    if plots is not None and model.card.task:
        plots = _with_traits(plots, tiled, model)
    count = replace(
        tiled.count, boundary=boundary, plots=plots, plot_id=options.plot_id, details=_details(tiled, model, tiling)
    )
    return count.of_classes(options.classes)


def _details(tiled: TiledCount, model: Model, tiling: dict[str, Any]) -> dict[str, Any]:
    card = model.card
    thresholds = card.model_dump(include={"confidence", "density_weight", "iou", "merge"}) if card.is_detector else {}
    details: dict[str, Any] = {
        "settings": {**tiling, **thresholds, "scale": tiled.image.scale.tolist()},
        "calibrated": card.validation is not None,
    }
    return details | {"task": card.task} | named_trait(tiled.trait_logits, card) if card.task else details


def _with_traits(plots: Areas, tiled: TiledCount, model: Model) -> Areas:
    traits = plot_traits(tiled.image, plots, model.card, open_runtime(model, "cpu"))
    columns = {key: [str(trait[key] or "") for trait in traits] for key in traits[0]}
    return replace(plots, attributes=plots.attributes | columns)
