"""Where the imagery and label files of DATA are."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.labels.formats import SUFFIXES
from msdetect.labels.yolo import CLASS_LISTS

_IMAGES = ("images", "jpegimages")
_LABELS = ("labels", "annotations", "labeltxt")
_TRAIN, _VAL = ("train",), ("val", "valid", "validation")
_SUBSETS = (*_TRAIN, *_VAL, "default")  # CVAT has the last.
_SKIPPED = ("truth", "counts", "models", "reports", "evaluations", "comparisons", "test")


@dataclass(frozen=True, eq=False)
class SceneGroup:
    """Scenes that lie together, and the files that may label them."""

    scenes: list[Path]
    other_files: list[Path]  # Among files of all kinds, so they are labels only if they name a scene.
    label_files: list[Path]  # In a folder of labels, or chosen by the user.
    wanted: list[Path] | None = None  # The scenes that the user chose. The others are there to match their own labels.
    is_only_labels: bool = False  # The user gave the labels, and not these scenes.


def scene_groups(data: Sequence[PathLike]) -> list[SceneGroup]:
    found: list[SceneGroup] = []
    chosen: dict[Path, list[Path]] = {}
    for path in map(Path, data):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        if path.is_dir() and _labels_depth(path) is not None:
            found.append(SceneGroup(_scenes_for(path), [], _label_files(path, deep=True), is_only_labels=True))
        elif path.is_dir():
            found += _groups_in(path)
        elif path.suffix.lower() in SUFFIXES:
            found.append(SceneGroup(_scenes_for(path.parent), [], [path], is_only_labels=True))
        else:
            chosen.setdefault(path.parent, []).append(path)
    found += [_group_around(folder, scenes, *_files_for(folder)) for folder, scenes in chosen.items()]
    # Labels with no imagery near them are for the imagery in the rest of DATA.
    scenes = list(dict.fromkeys(scene for group in found for scene in group.wanted or group.scenes))
    return [group if group.scenes else replace(group, scenes=scenes, is_only_labels=True) for group in found]


def own_split(data: Sequence[PathLike]) -> tuple[list[Path], list[Path]]:
    """DATA as training and validation data, where its folders have `train` and `val` folders, as `slice` writes."""
    train: list[Path] = []
    val: list[Path] = []
    for path in map(Path, data):
        roots = [
            root for root in (path, *_children(path, _IMAGES)) if _children(root, _TRAIN) and _children(root, _VAL)
        ]
        train += _children(roots[0], _TRAIN) if roots else [path]
        val += _children(roots[0], _VAL) if roots else []
    return train, val


def subfolders(data: Sequence[PathLike], with_images: bool = False) -> list[Path]:
    """The subfolders that may be flights or data sets of their own; `with_images` adds `images`, `train` and `val`."""
    folders = [child for path in map(Path, data) if path.is_dir() for child in _listed(path) if child.is_dir()]
    skipped = _SKIPPED + _LABELS + (() if with_images else _IMAGES + _TRAIN + _VAL)
    return [folder for folder in folders if folder.name.casefold() not in skipped]


def _groups_in(folder: Path) -> Iterator[SceneGroup]:
    nearby, labels = _files_for(folder)
    nearby += [file for images in _children(folder, _IMAGES) for file in _label_files(images)]
    scenes = _scenes_in(folder)
    yield SceneGroup(scenes or (_scenes_below(folder) if labels else []), nearby, labels)
    # A flight or a mosaic in tiles may have its labels outside its folder.
    if not _children(folder, _LABELS) and (folder in scenes or (len(scenes) > 1 and _is_tiled_mosaic(folder))):
        nearby, labels = _files_for(_above(folder, 1))
        named = [file for file in nearby if file.name.casefold().startswith(_named(folder, 0))]
        yield _group_around(_above(folder, 1), [folder], named, labels)
    for split in _children(folder, _TRAIN + _VAL):
        yield from _groups_in(split)


def _is_tiled_mosaic(folder: Path) -> bool:
    """Asked only of a folder beside `labels`, and not of `images`, because the answer needs every file's header."""
    with suppress(InputError):
        is_in_project = _children(_above(folder, 1), _LABELS) and _named(folder, 0) not in _IMAGES
        return bool(is_in_project and open_scene(folder).tiles)
    return False


def _group_around(folder: Path, wanted: list[Path], nearby: list[Path], labels: list[Path]) -> SceneGroup:
    others: list[Path] = []
    with suppress(InputError):  # A fault among the neighbours is not these scenes'.
        others += _scenes_in(folder) if nearby or labels else []
    others += _scenes_below(folder) if labels and any(scene.is_dir() for scene in wanted) else []
    same = {scene.resolve() for scene in wanted}
    others = [scene for scene in others if scene.resolve() not in same]
    return SceneGroup(wanted + others, nearby, labels, wanted)


def _scenes_in(folder: Path) -> list[Path]:
    """With those in `images`, `images/train` and `images/val`."""
    images = _children(folder, _IMAGES)
    places = [folder, *images, *(split for root in images for split in _children(root, _SUBSETS))]
    return [scene for place in places for scene in scene_paths(place)]


def _scenes_below(folder: Path) -> list[Path]:
    scenes: list[Path] = []
    for child in subfolders([folder]):
        with suppress(InputError, OSError):
            scenes += scene_paths(child)
    return scenes


def _scenes_for(folder: Path) -> list[Path]:
    """The scenes that the label files in a folder may belong to."""
    depth = _labels_depth(folder)
    home = folder if depth is None else _above(folder, depth + 1)
    return ([] if depth is None else _scenes_in(folder)) + (_scenes_in(home) or _scenes_below(home))


def _files_for(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files beside a folder's scenes, and those in its folder of labels."""
    labels = _children(folder, _LABELS)
    if _named(folder, 0) in _IMAGES:
        labels += _children(_above(folder, 1), _LABELS)
    elif _named(folder, 1) in _IMAGES:
        roots = _children(_above(folder, 2), _LABELS)
        labels += [split for root in roots for split in _children(root, [_named(folder, 0)])]
    return _label_files(folder), [file for place in labels for file in _label_files(place, deep=True)]


def _labels_depth(folder: Path) -> int | None:
    """0 for `labels`, and 1 for `labels/train` and `labels/val`."""
    if _named(folder, 0) in _LABELS:
        return 0
    return 1 if _named(folder, 0) in _TRAIN + _VAL and _named(folder, 1) in _LABELS else None


def _label_files(folder: Path, deep: bool = False) -> list[Path]:
    files = []
    for path in _listed(folder):
        if path.suffix.lower() in SUFFIXES and path.name not in CLASS_LISTS and not path.name.endswith(".aux.xml"):
            files.append(path)
        elif deep and path.is_dir() and path.name.casefold() not in _SKIPPED:
            files += _label_files(path)
    return files


def _listed(folder: Path) -> list[Path]:
    """Without hidden files and Excel's lock files."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))


def _children(folder: Path, names: Sequence[str]) -> list[Path]:
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(path for path in entries if path.name.casefold() in names and path.is_dir())


def _above(folder: Path, levels: int) -> Path:
    for _ in range(levels):
        folder = folder.resolve().parent if folder.name in ("", "..") else folder.parent
    return folder


def _named(folder: Path, levels: int) -> str:
    above = _above(folder, levels)
    return (above.resolve() if above.name in ("", "..") else above).name.casefold()
