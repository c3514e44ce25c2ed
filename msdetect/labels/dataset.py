"""Labelled imagery: each piece of ground once, with all its labels."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.core.grid import Grid
from msdetect.core.labels import Labels
from msdetect.core.plants import ONE_CLASS, Plants
from msdetect.imagery.scene import Scene
from msdetect.labels.coverage import labelled_ground
from msdetect.labels.drawing import COMPLETE
from msdetect.labels.folders import Shelf, shelves, subfolders
from msdetect.labels.matching import Match, Matcher
from msdetect.labels.merging import merge_plants

log = logging.getLogger(__name__)


class NoLabels(InputError):
    """DATA is sound, but none of it is labelled yet."""


@dataclass(frozen=True, eq=False)
class LabelledScene:
    scene: Scene
    labels: Labels
    files: tuple[Path, ...]  # Where the labels came from.


def find_labelled(
    data: Sequence[PathLike],
    source_bands: str | Sequence[str] | None = None,
    classes: str | Sequence[str] | None = None,
) -> list[LabelledScene]:
    """The labelled scenes in DATA: scenes, folders of them, or label files. All share one list of class names.

    A flight and its stacks come once, and so do all the patches of one scene. `classes` keeps only those classes.
    """
    matcher = Matcher(source_bands)
    places = shelves(data)
    matches = [match for shelf in places for match in matcher.matches(shelf)]
    if not matches and not matcher.unchecked:
        deeper = shelves(subfolders(data))
        matches, places = [match for shelf in deeper for match in matcher.matches(shelf)], places + deeper
    if not matches:
        raise _no_labels(data, matcher)
    by_flight = defaultdict(list)
    for match in matches:
        by_flight[match.scene.flight].append(match)
    offered = _offered_scenes(places, matcher)
    found = [_combined(_best_scene(offered.get(flight, []), group), group) for flight, group in by_flight.items()]
    _mention_left_out(places, matcher, matches, {s.path for flight in by_flight for s in offered.get(flight, [])})
    found = [entry for entry in found if entry.labels.complete is None or len(entry.labels.complete)]
    if not found:
        raise InputError(
            f"{matches[0].drawing.path} has too few labels to show which ground they cover. Draw a polygon "
            f"labelled {COMPLETE!r} around ground in which every plant is labelled, or use `msdetect label`."
        )
    return _with_classes(found, classes)


def _offered_scenes(places: list[Shelf], matcher: Matcher) -> dict[object, list[Scene]]:
    """The scenes in DATA that can stand for each flight: its folder, and those that are open anyway."""
    paths = {path.resolve() for shelf in places for path in shelf.scenes}
    offered = defaultdict(list)
    for scene in matcher.opened():
        if scene.path.resolve() in paths:
            offered[scene.flight].append(scene)
    return offered


def _best_scene(offered: list[Scene], matches: list[Match]) -> Scene:
    """The flight's folder if DATA has it, since that has every band."""
    drawn_on = [match.scene for match in matches]
    # Without a georeference, nothing carries labels from one grid to another.
    usable = [s for s in offered if all((s.grid.crs and m.frame.crs) or s.grid == m.scene.grid for m in matches)]
    return max(usable or drawn_on, key=lambda scene: (scene.path.is_dir(), scene in drawn_on, len(scene.bands)))


def _combined(scene: Scene, matches: list[Match]) -> LabelledScene:
    # A layer that lies on a flight and on its stacks is read from the scene that is kept.
    direct = {match.drawing.path for match in matches if match.scene is scene}
    matches = [match for match in matches if match.scene is scene or match.drawing.path not in direct]
    parts = [match.drawing.moved(lambda xy: _carried(xy, match.frame, scene.grid)).labels() for match in matches]  # noqa: B023
    frames = [_outline(match.frame, scene.grid) for match in matches]
    plants = merge_plants([part.plants for part in parts], shapely.bounds(frames))
    whole = shapely.box(*scene.grid.window)
    ground = shapely.intersection(_complete_ground(matches, parts, frames), whole)
    plants = replace(plants, boxes=np.clip(plants.boxes, 0, scene.grid.window[2:] * 2))
    files = tuple(dict.fromkeys(match.drawing.path for match in matches))
    if ground.area >= whole.area * (1 - 1e-6):
        return LabelledScene(scene, Labels(plants), files)
    shapely.prepare(ground)
    shows = shapely.dwithin(ground, shapely.box(*plants.boxes.T), 1e-3) | shapely.intersects_xy(ground, plants.centres)
    if not shows.all():
        log.info("%s: %d labels outside the complete areas are left out.", scene.path, (~shows).sum())
    pieces = shapely.get_parts(ground)
    return LabelledScene(scene, Labels(plants[shows], Areas(pieces[shapely.area(pieces) > 0])), files)


def _complete_ground(matches: list[Match], parts: list[Labels], frames: list[shapely.Polygon]) -> shapely.Geometry:
    """Patches and accepted pictures are complete. Other files may rely on complete areas in a file of their own."""
    is_declared = any(part.complete and match.drawing.link is None for match, part in zip(matches, parts))
    pieces = []
    for match, part, frame in zip(matches, parts, frames):
        if part.complete is not None:
            pieces.append(part.complete.union() & frame)
        elif match.drawing.link is not None or match.drawing.is_accepted:
            pieces.append(frame)
        elif not is_declared:
            pieces.append(labelled_ground(part.plants, frame) & frame)
            if pieces[-1].area < 0.999 * frame.area:
                log.warning(
                    "%s does not say which ground is fully labelled, so only the %.0f%% of %s that lies among its "
                    "labels is used. To choose the ground, draw polygons labelled %r.",
                    *(match.drawing.path, 100 * pieces[-1].area / frame.area, match.scene.path, COMPLETE),
                )
    return shapely.union_all(pieces)


def _carried(pixels: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    if source == target:
        return pixels
    return target.to_pixels(source.to_map(pixels), source.crs).round(4)  # Rounded, so that patches still abut.


def _outline(frame: Grid, target: Grid) -> shapely.Polygon:
    return shapely.transform(shapely.box(*frame.window), lambda xy: _carried(xy, frame, target))


def _with_classes(found: list[LabelledScene], classes: str | Sequence[str] | None) -> list[LabelledScene]:
    """Names that differ only in letter case are one class."""
    spelling: dict[str, str] = {}
    for name in (name for entry in found for name in entry.labels.plants.names):
        spelling.setdefault(name.casefold(), name)
    asked = [name.strip() for name in (classes.split(",") if isinstance(classes, str) else classes or ())]
    if unknown := [name for name in asked if name.casefold() not in spelling]:
        raise InputError(
            f"No label in {found[0].files[0].parent} has the class {unknown[0]!r}. "
            f"Give --classes some of: {', '.join(spelling.values())}."
        )
    kept = list(dict.fromkeys(name.casefold() for name in asked)) or sorted(spelling)
    names = tuple(spelling[key] for key in kept) or ONE_CLASS
    if len(names) > 1 and not asked:
        log.info("The labels have %d classes: %s. All are kept; --classes chooses.", len(names), _some(names))

    def chosen(plants: Plants) -> Plants:
        numbers = [kept.index(name.casefold()) if name.casefold() in kept else -1 for name in plants.names]
        renumbered = replace(plants, classes=np.array(numbers, int)[plants.classes], names=names)
        return renumbered[renumbered.classes >= 0]

    return [replace(entry, labels=replace(entry.labels, plants=chosen(entry.labels.plants))) for entry in found]


def _mention_left_out(places: list[Shelf], matcher: Matcher, matches: list[Match], used: set[Path]) -> None:
    used = used | {match.scene.path for match in matches}
    scenes = dict.fromkeys(path for shelf in places for path in shelf.scenes if path not in used)
    if bare := [path for path in scenes if not path.name or path.with_suffix("") not in matcher.pictures]:
        log.info("Left out, with no labels of their own: %s.", _some(path.name or path for path in bare))
    if matcher.unchecked:
        log.warning("Left out, as nobody has saved or accepted them: %s.", _some(p.name for p in matcher.unchecked))
    if orphans := [f"{path.name} ({why})" for path, why in matcher.orphans.items()]:
        log.warning("Left out, as they fit no scene: %s.", _some(orphans))


def _no_labels(data: Sequence[PathLike], matcher: Matcher) -> InputError:
    where = _some(Path(path).resolve() for path in data)
    if matcher.unchecked:
        return NoLabels(
            f"No labels in {where} have been checked: {_some(path.name for path in matcher.unchecked)}. Open these "
            "patches in Labelme, then correct and save each one, or tick its 'accepted' flag."
        )
    if matcher.orphans:
        path, why = next(iter(matcher.orphans.items()))
        return NoLabels(f"No labels in {where} fit a scene. {path}: {why}. Name each label file after its image.")
    return NoLabels(
        f"No labels found for {where}. Put label files beside the imagery, under the same name, or in labels/; "
        "`msdetect label SCENE` makes a start."
    )


def _some(items: Iterable[object], most: int = 8) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
