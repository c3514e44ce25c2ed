"""The scale of a scene's count: from its georeference, its camera, a pixel size or a row spacing."""

import math
from dataclasses import replace

import numpy as np

from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.core.notes import inform, warn
from msdetect.imagery.placement import as_opened, place, scale_source
from msdetect.imagery.scene import Scene


def grid_of_shapes(scene: Scene) -> Grid:
    """The grid on which a user drew a boundary or plots: that of the file, if it has a CRS or a world file."""
    own = as_opened(scene).grid
    return scene.grid if own.transform.is_identity else own


def with_scale(count: Count, scene: Scene, row_spacing: float | None) -> Count:
    """The count of a scene from `place`, rescaled so that its rows are `row_spacing` metres apart if that is given.

    Its `details` gain `pixel_size` and `scale_from`, and a note says where the scale came from.
    """
    if row_spacing and (pixels := _row_spacing_in_pixels(count)):
        scene = place(scene, row_spacing / pixels, "row spacing")
    elif row_spacing:
        warn(
            "scale-without-rows",
            "No rows were found in {name}, so the row spacing gives no scale.",
            name=scene.path.name,
        )
    source, sides = scale_source(scene), scene.grid.pixel_metres
    if source == "height above take-off":
        inform(
            "scale-from-height",
            "The scale comes from the camera's height above the place of take-off, which is wrong on a slope. "
            "--row-spacing or --pixel-size corrects it.",
        )
    elif source and source != "georeference":
        inform("scale-from", "The scale comes from the {source}.", source=source)
    details = {
        "pixel_size": sides and float(f"{math.sqrt(math.prod(sides)):.5g}"),
        "scale_from": source,
        "is_photograph": scene.is_capture,
    }
    return replace(count, grid=scene.grid, scene=scene, tiles=scene.tiles, details=count.details | details)


def _row_spacing_in_pixels(count: Count) -> float | None:
    from msdetect.field.blocks import find_row_spacing  # Only now, since it brings in SciPy.

    if count.plants is None:
        raise InputError("A regressor does not find plants, so it finds no rows. Give --pixel-size, not --row-spacing.")
    sides = np.array(count.grid.pixel_metres or (1.0, 1.0))
    points = count.plants.centres[count.is_crop] * sides / math.sqrt(sides.prod())
    if (spacing := find_row_spacing(points)) is None:
        return None
    narrowest = np.linalg.eigh(np.cov(points.T)).eigenvectors[:, 0]
    return spacing if np.ptp(points @ narrowest) > 0.9 * spacing else None  # A single row has no spacing.
