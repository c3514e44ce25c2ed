"""The part of `count` that makes one field of a drone's photographs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import InputError, some_of
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.notes import warn
from msdetect.field.scouting import GPS_REACH, Sample, Scouting, estimate, is_one_field
from msdetect.imagery.scene import Scene
from msdetect.reporting.scouting import ScoutingFigures


class ScoutingResult(ScoutingFigures):
    folder: str


@dataclass(frozen=True)
class FieldBoundary:
    """The boundary of a job's photographs. GPS places them only roughly, so each is counted whole."""

    areas: Areas  # In map coordinates.

    def is_far_from(self, photograph: Scene) -> bool:
        """Whether it surely shows none of the field."""
        grid = photograph.grid
        if not (grid.is_on_earth and grid.pixel_metres):
            return False
        reach = GPS_REACH / grid.pixel_metres[0]
        return not shapely.dwithin(self.areas.in_pixels(grid).shapes, shapely.box(*grid.window), reach).any()

    def recorded_in(self, count: Count) -> Count:
        """The count with this as its boundary, so that a report finds the same field."""
        if not count.grid.is_on_earth:
            raise InputError(f"{count.source} has no GPS position or no scale, so it has no place in the boundary.")
        return replace(count, boundary=self.areas.in_pixels(count.grid))


def centre_of(scene: Scene) -> list[float]:
    """The longitude and latitude of a scene that has a place on Earth."""
    return scene.grid.to_map(np.array(scene.grid.window[2:]) / 2, LONGITUDE_LATITUDE)[0].round(7).tolist()


def scout_flight(
    scenes: Sequence[Scene], samples: Sequence[Sample | None], boundary: FieldBoundary | None
) -> tuple[Scouting, Path] | None:
    """The field of the scenes that have a sample, and the folder of the first. None if they are no single field."""
    photographs = [scene for scene, sample in zip(scenes, samples) if sample]
    if not photographs or not is_one_field(np.array([centre_of(scene) for scene in photographs])):
        return None
    if unplaced := [scene.path.name for scene, sample in zip(scenes, samples) if not sample]:
        warn(
            "not-scouted",
            "The field's estimate leaves out {images}. Only photographs with a GPS position and a scale go into it.",
            images=some_of(unplaced),
        )
    if len(dates := sorted({scene.date for scene in photographs if scene.date})) > 1:
        warn(
            "scouting-dates",
            "The field's estimate mixes photographs of several dates ({dates}). Count each flight alone.",
            dates=some_of(dates),
        )
    field = estimate(list(filter(None, samples)), boundary.areas if boundary else None)
    return field, photographs[0].path.resolve().parent
