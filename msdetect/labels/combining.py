"""One scene's labels from all the files that label it, and the ground on which they are complete."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.labels import Labels
from msdetect.core.notes import inform, warn
from msdetect.core.plants import Plants
from msdetect.imagery.ground import valid_ground
from msdetect.imagery.scene import Scene
from msdetect.labels.coverage import ground_of_labels
from msdetect.labels.drawing import EDGE_TOLERANCE_PX, box_shapes
from msdetect.labels.matching import Match
from msdetect.labels.merging import merge_plants
from msdetect.labels.patches import areas_of

_LEAST_FIELD_SHARE = 0.05  # With labels on less of a mosaic, it is not worth reading it all to find its nodata.


def combine_labels(scene: Scene, matches: list[Match], is_tile_set: bool) -> tuple[Labels, tuple[Path, ...]]:
    """The labels in the scene's pixels, and the files that they came from. For `is_tile_set`, see `coverage`."""
    # A layer that lies on a flight and on its stacks is read from the scene that is kept.
    direct = {match.drawing.path for match in matches if match.scene is scene}
    matches = [match for match in matches if match.scene is scene or match.drawing.path not in direct]
    parts = [match.drawing.moved(partial(match.to_grid, target=scene.grid)).labels() for match in matches]
    frames = [match.outline(scene.grid) for match in matches]
    is_by_hand = [match.drawing.is_saved for match in matches]
    plants = merge_plants([part.plants for part in parts], shapely.bounds(frames), is_by_hand)
    whole = shapely.box(*scene.grid.window)
    ground = _complete_ground(scene, matches, parts, frames, is_tile_set) & whole
    plants = plants[shapely.dwithin(whole, box_shapes(plants.boxes), EDGE_TOLERANCE_PX * 2)]
    # Just short of the far edges, so that a point there is still in the last pixel.
    limits = np.array(scene.grid.window[2:] * 2) - 1e-6 * plants.is_point[:, None]
    plants = replace(plants, boxes=np.clip(plants.boxes, 0, limits))
    files = tuple(dict.fromkeys(match.drawing.path for match in matches))
    if ground.area >= whole.area * (1 - 1e-6):
        return Labels(plants), files
    shapely.prepare(ground)
    shows = shapely.dwithin(ground, box_shapes(plants.boxes), 1e-3)
    if not shows.all():
        inform(
            "labels-outside-complete-areas",
            "{labels} labels of {scene} lie outside the complete areas and are left out.",
            scene=scene.path,
            labels=(~shows).sum(),
        )
    return Labels(plants[shows], areas_of(ground)), files


def _complete_ground(
    scene: Scene, matches: list[Match], parts: list[Labels], frames: list[shapely.Geometry], is_tile_set: bool
) -> shapely.Geometry:
    """Patches and accepted pictures are complete. Other files may rely on complete areas in a file of their own."""
    is_declared = any(part.complete and not match.link for match, part in zip(matches, parts))
    has_plants = any(len(part.plants) for part in parts)
    pieces = []
    for match, part, frame in zip(matches, parts, frames):
        if has_plants and not match.link and not len(match.drawing):  # An empty file does not make this scene bare.
            continue
        if part.complete is not None:
            pieces.append(part.complete.union() & frame)
        elif match.link or match.drawing.is_accepted:
            pieces.append(frame)
        elif not is_declared:
            pieces.append(_inferred_ground(scene, part.plants, frame, is_tile_set))
            if (share := pieces[-1].area / frame.area) < 0.999:
                warn(
                    "labels-cover-part",
                    "{file} does not say which ground is fully labelled, so only the {share:.0%} of "
                    "{scene} that lies among its labels is used. To choose the ground yourself, draw polygons "
                    "labelled 'complete'.",
                    file=match.drawing.path,
                    share=share,
                    scene=match.scene.path,
                )
    return shapely.union_all([shapely.Polygon(), *pieces])


def _inferred_ground(scene: Scene, plants: Plants, frame: shapely.Geometry, is_tile_set: bool) -> shapely.Geometry:
    """Nodata has no plants to label, so labels all over the rest make the whole frame complete."""
    ground = ground_of_labels(plants, frame, is_tile_set) & frame
    if _LEAST_FIELD_SHARE <= ground.area / frame.area < 0.999:
        land = valid_ground(scene).union() & frame
        if 0 < land.area < 0.999 * frame.area and ground_of_labels(plants, land, is_tile_set) is land:
            return frame
    return ground
