"""`info`: what msdetect sees in a scene, a folder, a label file or a model."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyproj import CRS

from msdetect.core.errors import InputError
from msdetect.core.model import load_model
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.imagery.stacking import common_type
from msdetect.labels.dataset import NoLabels, find_labelled
from msdetect.labels.drawing import COMPLETE
from msdetect.labels.formats import SUFFIXES, read_drawings
from msdetect.labels.patches import Patch
from msdetect.options.info import InfoOptions
from msdetect.workflows.running import workflow


@workflow(InfoOptions)
def info(options: InfoOptions) -> dict[str, Any]:
    """Describe a file or folder. The keys of the dictionary depend on what `path` is.

    A scene gives `bands`, `width`, `height`, `pixel_metres` and `crs`. A label file gives `count` and `classes`. A
    folder gives its `scenes` and, if it has labels, their `count`. A model gives its card.
    """
    path = Path(options.path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if path.is_dir():
        return _folder(path, options.source_bands)
    if path.suffix.lower() == ".msd":
        return load_model(path).card.summary()
    if path.suffix.lower() in (*SUFFIXES, ".zip"):
        return _label_file(path)
    return _scene(open_scene(path, options.source_bands))


def _scene(scene: Scene) -> dict[str, Any]:
    grid = scene.grid
    crs = CRS(grid.crs) if grid.crs else None
    return {
        "path": str(scene.path),
        "bands": list(scene.bands),
        "width": grid.width,
        "height": grid.height,
        "type": common_type(scene, scene.bands).name,
        "pixel_metres": grid.pixel_metres and [float(f"{side:.4g}") for side in grid.pixel_metres],
        "crs": crs and (":".join(crs.to_authority() or ()) or crs.name),
        "date": scene.date,
        "files": [str(file) for file in scene.files],
    }


def _label_file(path: Path) -> dict[str, Any]:
    drawings = read_drawings(path)
    classes = Counter(name for drawing in drawings for name in drawing.classes)
    complete = classes.pop(COMPLETE, 0)
    result = {
        "path": str(path),
        "count": classes.total(),
        "classes": dict(classes),
        "complete_areas": complete,
        "images": [drawing.image for drawing in drawings if drawing.image],
        "crs": next((CRS(drawing.crs).name for drawing in drawings if drawing.crs), None),
    }
    for patch in (Patch.of(drawing) for drawing in drawings if drawing.link is not None):
        result |= {"source": str(patch.link.source), "checked": patch.is_checked}
    return result


def _folder(path: Path, source_bands: str | Sequence[str] | None) -> dict[str, Any]:
    """A folder that is or holds just one scene is described as that scene."""
    paths = scene_paths(path)
    result: dict[str, Any] = {"path": str(path)}
    if paths and (len(paths) == 1 or paths[0] == path):
        result |= _scene(open_scene(paths[0], source_bands))
    elif paths:
        result["bands"] = list(open_scene(paths[0], source_bands).bands)
    result["scenes"] = [str(scene) for scene in paths]
    with suppress(NoLabels):
        found = find_labelled([path], source_bands)
        classes = sum((Counter(item.labels.plants.per_class()) for item in found), Counter[str]())
        result.setdefault("bands", list(found[0].scene.bands))
        result |= {"labelled": len(found), "count": classes.total(), "classes": dict(classes)}
    if "bands" not in result:
        raise InputError(f"{path} holds no imagery and no labels for any. Give a scene, a label file or a model.")
    return result
