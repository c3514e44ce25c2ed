"""Writing a scene's patches and their labels as a data set."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely

from msdetect.core.errors import InputError
from msdetect.core.files import atomic, atomic_files
from msdetect.core.grid import Grid, Window
from msdetect.core.labels import Labels
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.core.progress import track
from msdetect.imagery.pictures import eight_bit, picture
from msdetect.imagery.scene import Scene
from msdetect.labels.coco import coco_document
from msdetect.labels.drawing import box_shapes
from msdetect.labels.formats import FORMATS, write_labels
from msdetect.labels.labelme import write_json
from msdetect.labels.links import Link, write_linked_picture
from msdetect.labels.patches import areas_of, cropped, write_patch_labels
from msdetect.labels.yolo import CLASS_LISTS, yolo_text
from msdetect.rasters.masks import mask_of

ULTRALYTICS = "ultralytics"
_LEAST_VISIBLE = 0.25  # Of a box's area; ultralytics would learn a thinner sliver as a plant.
_WHITE, _PADDING = 255, 114  # The greys of blank ground: for printing, and as ultralytics pads.


@dataclass(frozen=True, eq=False)
class Cut:
    name: str
    window: Window
    split: str = ""  # "train" or "val", for patches.
    plot: shapely.Geometry | None = None  # In the scene's pixels.


@dataclass(frozen=True, eq=False)
class Slicer:
    scene: Scene
    labels: Labels | None
    format: str
    bands: tuple[str, ...] | None
    output: Path
    prefix: str  # Starts the name of every file that belongs to this scene alone, except a plot's.

    def earlier_files(self, cuts: Sequence[Cut]) -> list[Path]:
        """What an earlier run on this scene left. With another tile size, it would mix training and validation."""
        stems = {cut.name.casefold() for cut in cuts}
        folders = [self.output / root / split for root in ("", "images", "labels") for split in ("", "train", "val")]
        files = [file for folder in folders if folder.is_dir() for file in folder.iterdir() if file.is_file()]
        own = re.compile(rf"{re.escape(self.prefix)}(_\d+_\d+)?\..*")
        return [file for file in files if own.fullmatch(file.name) or file.name.partition(".")[0].casefold() in stems]

    def write(self, cuts: Sequence[Cut], replacing: Sequence[Path]) -> list[Labels | None]:
        """Write every cut or none, and return the labels of each."""
        with atomic_files(self.output, replacing) as draft:
            if self.format == ULTRALYTICS:
                self._write_data_yaml(draft, cuts)
            written = ordered_map(lambda cut: self._write_picture(draft, cut), cuts)
            parts = list(track(written, "Slicing", len(cuts)))
            coco = defaultdict(list)
            for cut, (link, labels) in zip(cuts, parts):
                if self.format == "coco" and labels is not None:
                    coco[cut.split].append((f"{cut.name}.png", link.frame, labels))
                else:
                    self._write_labels(draft, cut, link, labels)
            for split, images in coco.items():
                write_json(draft / split / f"{self.prefix}.coco.json", coco_document(images))
        return [labels for _, labels in parts]

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(box_shapes(self.labels.plants.boxes if self.labels else ()))

    def _write_picture(self, draft: Path, cut: Cut) -> tuple[Link, Labels | None]:
        labels, shown = self._visible(cut)
        link = Link.to(self.scene, cut.window, shown)
        folder = Path("images", cut.split) if self.format == ULTRALYTICS else Path(cut.split)
        if self.format == ULTRALYTICS:
            bands = eight_bit(self.scene, cut.window, self.bands or self.scene.bands)
            pixels = np.dstack(list(bands.data if bands.valid is None else bands.data * bands.valid))
        else:
            pixels = picture(self.scene, cut.window, bands=self.bands)
        if shown is not None:
            blank = ~mask_of(shown, Window(0, 0, pixels.shape[1], pixels.shape[0]))
            pixels[blank] = _PADDING if self.format == ULTRALYTICS else _WHITE
        path = draft / folder / f"{cut.name}.png"
        if pixels.shape[2] in (1, 3):
            write_linked_picture(
                path, pixels if pixels.shape[2] == 3 else pixels[..., 0], link.record(self.output / folder / path.name)
            )
        else:
            _write_pages(path.with_suffix(".tif"), pixels)
        if self.format == "geojson" and link.frame.crs:
            _write_georeference(path, link.frame)
        return link, labels

    def _visible(self, cut: Cut) -> tuple[Labels | None, shapely.Geometry | None]:
        """The cut's labels, None if it has no labelled ground, and the part of it to show, None for all."""
        shown = cut.plot and shapely.transform(cut.plot, lambda xy: xy - cut.window[:2])
        if self.labels is None:
            return None, shown
        plants = self.labels.plants[np.sort(self._tree.query(shapely.box(*cut.window)))]
        if self.format == ULTRALYTICS:
            plants = _mostly_inside(plants, cut.window)
        labels = cropped(Labels(plants, self.labels.complete), cut.window)
        seen = shown or shapely.box(0, 0, cut.window.width, cut.window.height)
        complete = seen if labels.complete is None else labels.complete.union() & seen
        if not complete.area:
            return None, shown
        is_partial = complete.area < seen.area - 1e-3
        if is_partial and self.format in ("labelme", "geojson"):
            areas = areas_of(complete)
        else:  # Other programs know nothing of complete areas, so the rest of the picture is left blank.
            areas, shown = None, areas_of(complete).union() if is_partial else shown
        if shown is None:
            return Labels(labels.plants, areas), None
        return Labels(labels.plants[shapely.intersects_xy(shown, labels.plants.centres)], areas), shown

    def _write_labels(self, draft: Path, cut: Cut, link: Link, labels: Labels | None) -> None:
        if self.format == "labelme":
            path, record = draft / cut.split / f"{cut.name}.json", link.record(self.output / cut.split / cut.name)
            write_patch_labels(path, labels or Labels(Plants.from_boxes()), record, accepted=labels is not None)
        elif labels is not None and self.format == ULTRALYTICS:
            with atomic(draft / "labels" / cut.split / f"{cut.name}.txt") as path:
                path.write_text(yolo_text(labels, (cut.window.width, cut.window.height), labels.plants.names), "ascii")
        elif labels is not None:
            path, classes = draft / cut.split / f"{cut.name}{FORMATS[self.format]}", Path(cut.split, CLASS_LISTS[0])
            if self.format == "yolo" and (self.output / classes).exists() and not (draft / classes).exists():
                (draft / classes).write_bytes((self.output / classes).read_bytes())  # Other scenes' numbers stay true.
            write_labels(path, labels, link.frame, f"{cut.name}.png", self.format)

    def _write_data_yaml(self, draft: Path, cuts: Sequence[Cut]) -> None:
        bands = self.bands or self.scene.bands
        names = self.labels.plants.names if self.labels else ()
        text = (
            f"# Bands: {', '.join(bands)}\ntrain: images/train\nval: images/val\nchannels: {len(bands)}\n"
            f"names: {json.dumps(names, ensure_ascii=False)}\n"
        )
        earlier = self.output / "data.yaml"
        others = set(self.output.glob("images/*/*")) - set(self.earlier_files(cuts))
        if earlier.exists() and others and earlier.read_bytes() != text.encode():
            raise InputError(f"{earlier} describes a data set with other bands or classes. Choose another folder.")
        (draft / "data.yaml").write_bytes(text.encode())


def _mostly_inside(plants: Plants, window: Window) -> Plants:
    inside = replace(plants, boxes=np.clip(plants.boxes, window[:2] * 2, window[2:] * 2))
    return plants[inside.sizes.prod(axis=1) >= _LEAST_VISIBLE * plants.sizes.prod(axis=1)]


def _write_pages(path: Path, pixels: np.ndarray) -> None:
    """One TIFF page a band is the only way in which ultralytics reads more than three."""
    from tifffile import imwrite

    with atomic(path) as draft:
        imwrite(draft, np.moveaxis(pixels, 2, 0), photometric="minisblack", compression="zlib")


def _write_georeference(picture_path: Path, grid: Grid) -> None:
    """The sidecar from which GDAL and QGIS place a PNG."""
    root = Element("PAMDataset")
    SubElement(root, "SRS").text = grid.crs
    SubElement(root, "GeoTransform").text = ", ".join(map(repr, grid.transform.to_gdal()))
    picture_path.with_name(f"{picture_path.name}.aux.xml").write_bytes(tostring(root))
