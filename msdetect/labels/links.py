"""A patch's link to the scene that it was cut from. Both its picture and its Labelme file hold it."""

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
from msdetect.labels.picture_match import has_picture
from msdetect.rasters.provenance import beside, relative_path

FORMAT_VERSION = 2  # Version 1 had no signature, and held its source's absolute path.


class NewerPatch(InputError):
    """Its format is not known to this version."""


@dataclass(frozen=True, eq=False)
class Link:
    source: Path
    bands: tuple[str, ...]  # The source's own, in order, so that it can be opened again.
    grid: Grid  # The source's, when the patch was cut.
    window: Window
    shown: shapely.Geometry | None = None  # In the patch's pixels, where the rest of its picture is blank.
    signature: str | None = None  # Of the source's content.

    @classmethod
    def to(cls, scene: Scene, window: Window, shown: shapely.Geometry | None = None) -> "Link":
        return cls(scene.path, scene.bands, scene.grid, Window(*map(int, window)), shown, scene.signature)

    @classmethod
    def from_record(cls, record: Any, file: Path) -> "Link":
        try:
            if record.get("version", 1) > FORMAT_VERSION:
                raise NewerPatch(f"{file} was made by a newer msdetect. Upgrade msdetect to use it.")
            recorded = record["source"], record.get("last_seen", record["source"])
            places = [place for text in recorded if (place := beside(file, text))]
            source = next((place for place in places if place.exists()), places[0]).resolve()
            width, height = record["size"]
            grid = Grid.restored(width, height, record["transform"], record["crs"])
            window = Window(*map(int, record["window"]))
            if window.is_empty or window.intersection(grid.window) != window:
                raise ValueError(window)
            shown, signature = shapely.from_wkt(record["shown"]), record.get("signature")
            return cls(source, tuple(map(str, record["bands"])), grid, window, shown, signature and str(signature))
        except NewerPatch:
            raise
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

    def is_on(self, scene: Scene, picture: Path) -> bool:
        """Whether a scene has the pixels that the patch was cut from, whatever it is called now."""
        is_on_map = self.grid.crs and scene.grid.crs
        if not is_on_map and self.grid.window != scene.grid.window:
            return False
        frame = self.frame if is_on_map else scene.grid.crop(self.window)
        try:
            return self.signature == scene.signature or has_picture(scene, picture, frame, self.shown)
        except InputError:  # The scene is damaged, or in a CRS that has nothing to do with the patch's.
            return False
        except OSError:  # With no picture and no signature, only the recorded place says which scene it was.
            return self.signature is None and scene.path.resolve() == self.source

    def record(self, file: Path) -> dict[str, Any]:
        """As JSON, to be stored in `file`."""
        place = relative_path(self.source, file)
        return {
            "version": FORMAT_VERSION,
            "source": self.source.name if Path(place).is_absolute() else place,  # It may be on another drive.
            "signature": self.signature,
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
