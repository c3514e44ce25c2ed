"""How a patch remembers the ground that it shows, both in its picture and in its Labelme file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import Image, PngImagePlugin

from msdetect.core.errors import InputError
from msdetect.core.files import atomic
from msdetect.core.grid import Grid, Window
from msdetect.imagery.scene import Scene
from msdetect.labels.labelme import LINK
from msdetect.rasters.provenance import beside, relative_path


@dataclass(frozen=True, eq=False)
class Link:
    source: Path
    bands: tuple[str, ...]  # The source's own, in order, so that it can be opened again.
    grid: Grid  # The source's, when the patch was cut.
    window: Window
    shown: shapely.Geometry | None = None  # In the patch's pixels, where the rest of its picture is blank.

    @classmethod
    def to(cls, scene: Scene, window: Window, shown: shapely.Geometry | None = None) -> "Link":
        return cls(scene.path, scene.bands, scene.grid, Window(*map(int, window)), shown)

    @classmethod
    def from_record(cls, record: Any, file: Path) -> "Link":
        try:
            places = [place for key in ("source", "last_seen") if (place := beside(file, record[key]))]
            source = next((place for place in places if place.exists()), places[0]).resolve()
            width, height = record["size"]
            grid = Grid.restored(width, height, record["transform"], record["crs"])
            window = Window(*map(int, record["window"]))
            return cls(source, tuple(record["bands"]), grid, window, shapely.from_wkt(record["shown"]))
        except (
            AttributeError,
            LookupError,
            OverflowError,
            TypeError,
            ValueError,
            shapely.errors.ShapelyError,
        ) as error:
            raise InputError(f"{file} has a damaged {LINK!r} entry. Restore it, or cut the patch again.") from error

    @property
    def frame(self) -> Grid:
        return self.grid.crop(self.window)

    def record(self, file: Path) -> dict[str, Any]:
        """As JSON, to be stored in `file`."""
        return {
            "source": relative_path(self.source, file),
            "last_seen": self.source.resolve().as_posix(),  # For patches that move without their source.
            "bands": self.bands,
            "size": (self.grid.width, self.grid.height),
            "transform": self.grid.transform[:6],
            "crs": self.grid.crs,
            "window": self.window,
            "shown": shapely.to_wkt(self.shown),
        }


def write_linked_picture(path: Path, pixels: np.ndarray, record: dict[str, Any]) -> None:
    """A PNG that keeps its link whichever program labels it."""
    notes = PngImagePlugin.PngInfo()
    notes.add_text(LINK, json.dumps(record))
    with atomic(path) as draft:
        Image.fromarray(pixels).save(draft, "PNG", pnginfo=notes, compress_level=1)


def picture_link(path: Path) -> Link | None:
    """None for any image but a patch's picture at the size at which it was cut."""
    if path.suffix.lower() != ".png":
        return None
    try:
        with PngImagePlugin.PngImageFile(path) as image:
            record, size = json.loads(image.info.get(LINK, "null")), image.size
    except (OSError, SyntaxError, ValueError):  # Opening it as a scene names the fault.
        return None
    link = Link.from_record(record, path) if record else None
    return link if link and size == (link.window.width, link.window.height) else None
