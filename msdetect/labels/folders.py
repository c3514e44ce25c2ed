"""Where the imagery and label files of DATA are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.imagery.sources import scene_paths
from msdetect.labels.formats import SUFFIXES
from msdetect.labels.yolo import CLASS_LISTS

_IMAGES = ("images", "jpegimages")
_LABELS = ("labels", "annotations")
_TRAIN, _VAL = ("train",), ("val", "valid", "validation")
_NEVER = ("truth", "counts", "models", "test")


@dataclass(eq=False)
class Shelf:
    """Scenes that lie together, and the files that may label them."""

    scenes: list[Path]
    beside: list[Path]  # Among other files, so they are labels only if they name a scene.
    filed: list[Path]  # In a folder of labels, or chosen by the user.
    wanted: set[Path] | None = field(default=None)  # The scenes that the user chose, if not all.


def shelves(data: Sequence[PathLike]) -> list[Shelf]:
    found = []
    chosen: dict[Path, Shelf] = {}
    for path in map(Path, data):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        path = path.resolve() if path.name in ("", "..") and path != Path() else path
        if path.is_dir() and not _holds_labels(path):
            found += _shelves_in(path)
        elif path.is_dir() or path.suffix.lower() in SUFFIXES:
            filed = _label_files(path, deep=True) if path.is_dir() else [path]
            found.append(Shelf(_scenes_for(path if path.is_dir() else path.parent), [], filed))
        else:
            if path.parent not in chosen:
                chosen[path.parent] = Shelf([], *_files_for(path.parent), set())
                found.append(chosen[path.parent])
            chosen[path.parent].scenes.append(path)
            chosen[path.parent].wanted = set(chosen[path.parent].scenes)
    return found


def own_split(data: Sequence[PathLike]) -> tuple[list[Path], list[Path]]:
    """DATA as training and validation data, where its folders have `train` and `val` folders, as `slice` writes."""
    train: list[Path] = []
    val: list[Path] = []
    for path in map(Path, data):
        split = [
            root for root in (path, *_children(path, _IMAGES)) if _children(root, _TRAIN) and _children(root, _VAL)
        ]
        train += _children(split[0], _TRAIN) if split else [path]
        val += _children(split[0], _VAL) if split else []
    return train, val


def subfolders(data: Sequence[PathLike]) -> list[Path]:
    """Where to look when DATA itself has no labels."""
    folders = [child for path in map(Path, data) if path.is_dir() for child in _listed(path) if child.is_dir()]
    return [folder for folder in folders if folder.name.casefold() not in _NEVER + _IMAGES + _LABELS + _TRAIN + _VAL]


def _shelves_in(folder: Path) -> Iterator[Shelf]:
    beside, filed = _files_for(folder)
    for images in _children(folder, _IMAGES):
        beside += _label_files(images)
    scenes = _scenes_in(folder)
    yield Shelf(scenes, beside, filed)
    if scenes == [folder]:  # One flight, whose labels may lie beside its folder.
        yield Shelf(scenes, *_files_for(folder.resolve().parent), set(scenes))
    for flight in scenes:
        if flight.is_dir() and flight != folder:
            yield Shelf([flight], *_files_for(flight))
    for split in _children(folder, _TRAIN + _VAL):
        yield from _shelves_in(split)


def _scenes_in(folder: Path) -> list[Path]:
    """With those in `images`, `images/train` and `images/val`."""
    images = _children(folder, _IMAGES)
    places = [folder, *images, *(split for root in images for split in _children(root, _TRAIN + _VAL))]
    skipped = _NEVER + _IMAGES + _LABELS + _TRAIN + _VAL
    scenes = [(place, scene) for place in places for scene in scene_paths(place)]
    return [scene for place, scene in scenes if scene == place or scene.name.casefold() not in skipped]


def _scenes_for(folder: Path) -> list[Path]:
    """The scenes that the label files in a folder may belong to."""
    depth = next((depth for depth in (0, 1) if _named(folder, depth) in _LABELS), None)
    return _scenes_in(folder) + ([] if depth is None else _scenes_in(_above(folder, depth + 1)))


def _files_for(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files beside a folder's scenes, and those in its folder of labels."""
    filed = _children(folder, _LABELS)
    if _named(folder, 0) in _IMAGES:
        filed += _children(_above(folder, 1), _LABELS)
    elif _named(folder, 1) in _IMAGES:
        filed += [
            split for root in _children(_above(folder, 2), _LABELS) for split in _children(root, [_named(folder, 0)])
        ]
    return _label_files(folder), [file for place in filed for file in _label_files(place, deep=True)]


def _holds_labels(folder: Path) -> bool:
    return _named(folder, 0) in _LABELS or _named(folder, 1) in _LABELS


def _label_files(folder: Path, deep: bool = False) -> list[Path]:
    files = []
    for path in _listed(folder):
        if path.suffix.lower() in SUFFIXES and path.name not in CLASS_LISTS and not path.name.endswith(".aux.xml"):
            files.append(path)
        elif deep and path.is_dir() and path.name.casefold() not in _NEVER:
            files += _label_files(path)
    return files


def _listed(folder: Path) -> list[Path]:
    """Without hidden files and Excel's lock files."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))


def _children(folder: Path, names: Sequence[str]) -> list[Path]:
    return (
        [path for path in _listed(folder) if path.name.casefold() in names and path.is_dir()] if folder.is_dir() else []
    )


def _above(folder: Path, levels: int) -> Path:
    for _ in range(levels):
        folder = folder.parent if folder.name else folder.resolve().parent
    return folder


def _named(folder: Path, levels: int) -> str:
    above = _above(folder, levels)
    return (above.name or above.resolve().name).casefold()
