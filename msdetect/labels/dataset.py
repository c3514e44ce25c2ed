"""Labelled imagery: each piece of ground once, with all its labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from msdetect.core.errors import InputError, some_of
from msdetect.core.files import PathLike, atomic, one_or_many
from msdetect.core.labels import Labels
from msdetect.core.notes import Note, add_note, inform, warn
from msdetect.core.plants import ONE_CLASS, Plants
from msdetect.formats.tables import folded
from msdetect.imagery.ground import valid_ground
from msdetect.imagery.scene import Scene
from msdetect.labels.coco import coco_document
from msdetect.labels.combining import combine_labels
from msdetect.labels.coverage import are_labelled_tiles
from msdetect.labels.drawing import COMPLETE
from msdetect.labels.folders import SceneGroup, scene_groups, subfolders
from msdetect.labels.formats import FORMATS, check_format, write_labels
from msdetect.labels.labelme import write_json
from msdetect.labels.links import picture_link
from msdetect.labels.matching import Matcher
from msdetect.labels.patches import areas_of
from msdetect.rasters.provenance import relative_path


class NoLabels(InputError):
    """DATA has no faults, but none of it is labelled yet."""


@dataclass(frozen=True, eq=False)
class LabelledScene:
    """A `scene` and its `labels`, which are in the scene's pixels. `files` are where the labels came from."""

    scene: Scene
    labels: Labels
    files: tuple[Path, ...] = ()

    @property
    def ground(self) -> shapely.Geometry:
        """Where every plant is labelled, in the scene's pixels."""
        whole = shapely.box(*self.scene.grid.window)
        return whole if self.labels.complete is None else self.labels.complete.union() & whole

    def layer_labels(self) -> Labels:
        """The labels for a GIS layer, which states their ground. Nodata is no part of that."""
        return replace(self.labels, complete=areas_of(self.ground & valid_ground(self.scene).union()))


class Imagery(NamedTuple):
    labelled: list[LabelledScene]
    unlabelled: list[Scene]


def find_labelled(
    data: PathLike | Sequence[PathLike],
    source_bands: str | Sequence[str] | None = None,
    classes: str | Sequence[str] | None = None,
) -> list[LabelledScene]:
    """Read labels of any supported format, and match them to their imagery.

    `data` is one or more images, folders or label files. `source_bands` names the bands of files that do not name
    their own, as "R,G,B,NIR". `classes` keeps only some classes, as "corn,bean".

    Returns a `LabelledScene` for each scene that has labels, ready to train on. All have the same list of class
    names. A flight and its stacks are one scene, and so are all the patches cut from one. Raises InputError if
    there are no labels, or if a label file is damaged.
    """
    labelled, _, matcher = _search(one_or_many(data), source_bands, classes)
    if not labelled:
        raise _no_labels(one_or_many(data), matcher)
    return labelled


def find_imagery(
    data: PathLike | Sequence[PathLike],
    source_bands: str | Sequence[str] | None = None,
    classes: str | Sequence[str] | None = None,
) -> Imagery:
    """Like `find_labelled`, but with the scenes that have no labels too. Either list may be empty."""
    labelled, paths, matcher = _search(one_or_many(data), source_bands, classes)
    flights = defaultdict(list)
    for path in paths:
        try:
            scene = matcher.open(path)
            flights[scene.flight].append(scene)
        except InputError as error:
            warn("scene-unreadable", "{scene} is left out. {cause}", scene=path.name, cause=error)
    used = {item.scene.flight for item in labelled}
    return Imagery(labelled, [_fullest(views) for flight, views in flights.items() if flight not in used])


def convert_labels(
    data: Sequence[PathLike],
    folder: PathLike,
    format: str,
    source_bands: str | Sequence[str] | None = None,
    classes: str | Sequence[str] | None = None,
) -> list[Path]:
    """Write the labels of DATA into a new folder as `labelme`, `yolo`, `coco` or `geojson`, one file a scene."""
    check_format(format)
    folder, found = Path(folder), find_labelled(data, source_bands, classes)
    if folder.exists():
        raise InputError(f"{folder} already exists. Choose a new folder for the converted labels.")
    stems = [entry.scene.path.resolve().stem for entry in found]
    if repeated := [stem for stem, times in Counter(stems).items() if times > 1]:
        raise InputError(f"Several scenes are named {repeated[0]}. Convert them one at a time.")
    images = [relative_path(entry.scene.path, folder / stem) for stem, entry in zip(stems, found)]
    with atomic(folder) as draft:
        if format == "coco":
            entries = [(image, entry.scene.grid, entry.labels) for image, entry in zip(images, found)]
            write_json(draft / "annotations.json", coco_document(entries))
        else:
            for stem, image, entry in zip(stems, images, found):
                labels = entry.layer_labels() if format == "geojson" else entry.labels
                write_labels(draft / f"{stem}{FORMATS[format]}", labels, entry.scene.grid, image, format)
    return sorted(folder.iterdir())


def _search(
    data: Sequence[PathLike], source_bands: str | Sequence[str] | None, classes: str | Sequence[str] | None
) -> tuple[list[LabelledScene], list[Path], Matcher]:
    """The labelled scenes, the paths of the other scenes in DATA, and the record of what was left out."""
    groups = scene_groups(data)
    matcher = Matcher(source_bands, _given_scenes(groups))
    matches = [match for group in groups for match in matcher.matches(group)]
    if not matches and not matcher.unchecked and not matcher.lost_patches:
        deeper = scene_groups(subfolders(data))
        matches = [match for group in deeper for match in matcher.matches(group)]
        groups += deeper if matches or not _given_scenes(groups) else []
    given = {path.resolve() for path in _given_scenes(groups)}
    views = defaultdict(list)
    for scene in (scene for path, scene in matcher.scenes.items() if path in given):
        views[scene.flight].append(scene)
    by_scene = defaultdict(list)
    for match in matches:
        fitting = [view for view in views[match.scene.flight] if match.fits(view)]
        by_scene[_fullest(fitting or [match.scene])].append(match)
    images = [(shapely.bounds(match.drawing.shapes), match.frame.window) for match in matches if not match.link]
    is_tile_set = are_labelled_tiles(images)
    found = [LabelledScene(scene, *combine_labels(scene, group, is_tile_set)) for scene, group in by_scene.items()]
    found = [entry for entry in found if entry.labels.complete is None or len(entry.labels.complete)]
    if matches and not found:
        raise InputError(
            f"{matches[0].drawing.path} has too few labels to show which ground they cover. Draw a polygon "
            f"labelled {COMPLETE!r} around ground in which every plant is labelled, or use `msdetect label`."
        )
    flights = {entry.scene.flight for entry in found}
    used = {path for path, scene in matcher.scenes.items() if scene.flight in flights}
    used |= {file.resolve() for entry in found for file in entry.scene.files}
    imagery = _given_scenes([group for group in groups if not group.is_only_labels])
    unlabelled = [path for path in imagery if path.resolve() not in used and not picture_link(path)]
    if found and unlabelled:
        inform(
            "scenes-without-labels",
            "These images have no labels: {scenes}.",
            scenes=some_of(p.name for p in unlabelled),
        )
    if unlabelled or not found:
        matcher.unused_files |= matcher.doubtful_files
    _note_left_out(matcher, bool(found))
    return _with_classes(found, classes) if found else [], unlabelled, matcher


def _given_scenes(groups: list[SceneGroup]) -> list[Path]:
    return list({path.resolve(): path for group in groups for path in group.wanted or group.scenes}.values())


def _fullest(views: list[Scene]) -> Scene:
    """Of several views of one flight: its folder, which has every band, or else the stack that has most."""
    return max(views, key=lambda scene: (scene.path.is_dir(), len(scene.bands), scene.grid.width * scene.grid.height))


def _with_classes(found: list[LabelledScene], classes: str | Sequence[str] | None) -> list[LabelledScene]:
    """Names that differ only in letter case are one class."""
    spelling: dict[str, str] = {}
    for name in (name for entry in found for name in entry.labels.plants.names):
        spelling.setdefault(folded(name), name)
    asked = [name.strip() for name in (classes.split(",") if isinstance(classes, str) else classes or ())]
    if unknown := [name for name in asked if folded(name) not in spelling]:
        raise InputError(
            f"No label in {found[0].files[0].parent} has the class {unknown[0]!r}. "
            f"Give --classes some of: {', '.join(spelling.values())}."
        )
    kept = list(dict.fromkeys(folded(name) for name in asked)) or sorted(spelling)
    names = tuple(spelling[key] for key in kept) or ONE_CLASS
    if len(names) > 1 and not asked:
        inform(
            "several-classes",
            "The labels have {number} classes: {classes}. To keep only some, give --classes.",
            number=len(names),
            classes=some_of(names),
        )

    def chosen(plants: Plants) -> Plants:
        numbers = [kept.index(folded(name)) if folded(name) in kept else -1 for name in plants.names]
        renumbered = replace(plants, classes=np.array(numbers, int)[plants.classes], names=names)
        return renumbered[renumbered.classes >= 0]

    return [replace(entry, labels=replace(entry.labels, plants=chosen(entry.labels.plants))) for entry in found]


def _note_left_out(matcher: Matcher, has_labels: bool) -> None:
    if matcher.unchecked and has_labels:
        warn(
            "patches-unchecked",
            "These patches are left out, because nobody has saved or accepted them: {patches}.",
            patches=_unchecked(matcher),
        )
    if unused := matcher.unused_files:
        warn(
            "label-files-unused",
            "These label files are left out: {files}. {first_cause}",
            files=some_of(path.name for path in unused),
            first_cause=next(iter(unused.values())),
        )
    for source, patches in matcher.lost_patches.items():
        add_note(_lost_patches(source, patches))


def _lost_patches(source: Path, patches: list[str]) -> Note:
    figures: dict[str, Any] = {"scene": source.name, "patches": some_of(dict.fromkeys(patches), most=3)}
    if source.exists():
        return Note.of(
            "patches-of-replaced-scene",
            "{scene} is no longer the image that these patches were cut from, so they are left out: {patches}. "
            "To use them, put the earlier image in the project's folder, under any name.",
            **figures,
        )
    return Note.of(
        "patches-of-missing-scene",
        "These patches were cut from {scene}, which is missing, so they are left out: {patches}. "
        "To use them, put that image in the project's folder, under any name.",
        **figures,
    )


def _unchecked(matcher: Matcher) -> str:
    return some_of(dict.fromkeys(patch.path.name for patch in matcher.unchecked), most=20)


def _no_labels(data: Sequence[PathLike], matcher: Matcher) -> InputError:
    where = some_of(Path(path).resolve() for path in data)
    if matcher.lost_patches:
        return NoLabels(f"No usable labels in {where}. {_lost_patches(*next(iter(matcher.lost_patches.items())))}")
    if matcher.unchecked:
        return NoLabels(
            f"No labels in {where} have been checked: {_unchecked(matcher)}. Open these "
            "patches in Labelme, then correct and save each one, or tick its 'accepted' flag."
        )
    if matcher.unused_files:
        return NoLabels(f"No usable labels in {where}. {next(iter(matcher.unused_files.values()))}")
    return NoLabels(
        f"No labels found for {where}. Put label files beside the imagery, under the same name, or in labels/; "
        "`msdetect label SCENE` makes a start."
    )
