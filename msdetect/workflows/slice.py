"""`slice`: a scene as patches or plot images, with their labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.bands import band_set
from msdetect.core.errors import InputError, listed
from msdetect.core.grid import Window
from msdetect.core.labels import Labels
from msdetect.core.notes import Note, inform, warn
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.core.project import Project
from msdetect.field.plots import check_plots
from msdetect.formats.shapes import as_areas
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene
from msdetect.labels.dataset import NoLabels, find_labelled
from msdetect.labels.formats import check_format
from msdetect.labels.merging import usual_distance
from msdetect.labels.patches import file_stem, name_prefix, patch_name
from msdetect.labels.slices import ULTRALYTICS, Cut, Slicer
from msdetect.options.slice import LARGEST_TILE, SliceOptions
from msdetect.workflows.running import workflow

MAX_CUTS = 100_000
_VAL_SHARE = 0.2
_BOX_PER_SPACING = 0.75


class SliceResult(TypedDict):
    path: str
    format: str
    images: int
    train: int
    val: int
    labelled: int
    labels: int
    notes: NotRequired[list[Note]]


@workflow(SliceOptions)
def slice(options: SliceOptions) -> SliceResult:
    """Cut a scene into square patches, or into one image for each of `plots`, and write them with their labels.

    Patches go to `train` and `val` folders; `val` has the last fifth along the field. Returns the folder as `path`,
    the number of `images`, how many of them are `labelled`, and the number of `labels` in them.
    """
    format = options.format.lower()
    check_format(format, ULTRALYTICS)
    if options.plot_id and options.plots is None:
        raise InputError("--plot-id names a column of the plots. Give --plots too.")
    source = open_scene(options.scene, options.source_bands)
    output = Path(options.output or Project(options.project).slices)
    if output.is_file() or output.resolve() in {file.resolve().parent for file in source.files}:
        raise InputError(f"{output} is a file, or holds the scene itself. Give -o a folder of its own.")
    chosen = source.resolve(band_set(options.bands)) if options.bands else None
    labels = _labels(source, options.source_bands, options.classes, format)
    slicer = Slicer(source, labels, format, chosen, output, name_prefix(source, output))
    if options.plots is None:
        cuts = _tile_cuts(slicer, options.tile)
    else:
        cuts = _plot_cuts(source, as_areas(options.plots), options.plot_id)
    if (earlier := slicer.earlier_files(cuts)) and not options.force:
        raise InputError(
            f"{output} already holds slices such as {earlier[0].name}, which may have been corrected. "
            "Choose another folder, or pass --force to replace them."
        )
    cuts = _usable(slicer, cuts)
    if format == ULTRALYTICS and len(cuts) < 2:
        raise InputError(f"{source.path} gives one labelled image, and ultralytics needs two. Give a smaller --tile.")
    if options.plots is None or format == ULTRALYTICS:
        cuts = _split(cuts, labels)
    labelled = [part for part in slicer.write(cuts, earlier) if part is not None]
    return {
        "path": str(output),
        "format": format,
        "images": len(cuts),
        "train": sum(cut.split == "train" for cut in cuts),
        "val": sum(cut.split == "val" for cut in cuts),
        "labelled": len(labelled),
        "labels": sum(len(part.plants) for part in labelled),
    }


def _labels(
    scene: Scene, source_bands: str | Sequence[str] | None, classes: str | Sequence[str] | None, format: str
) -> Labels | None:
    is_needed = format == ULTRALYTICS
    try:
        found = find_labelled([scene.path], source_bands, classes)
    except NoLabels:
        if is_needed:
            raise
        return None
    item = next((item for item in found if (item.scene.files, item.scene.grid) == (scene.files, scene.grid)), None)
    labels = None if item is None else item.layer_labels() if format == "geojson" else item.labels
    if labels is None and is_needed:
        raise NoLabels(f"The labels near {scene.path} are of other scenes. Label it first, with `msdetect label`.")
    if labels and is_needed and (is_point := labels.plants.is_point).any():
        side = _BOX_PER_SPACING * usual_distance([labels.plants])
        inform(
            "points-as-boxes", "Points become boxes of {side:.0f} pixels, from the distance between plants.", side=side
        )
        boxes = np.where(is_point[:, None], Plants.from_centres(labels.plants.centres, side).boxes, labels.plants.boxes)
        return replace(labels, plants=replace(labels.plants, boxes=boxes))
    return labels


def _tile_cuts(slicer: Slicer, tile: int) -> list[Cut]:
    grid = slicer.scene.grid
    if grid.width * grid.height > MAX_CUTS * tile**2:
        raise InputError(f"{slicer.scene.path} would give more than {MAX_CUTS:,} patches. Give a larger --tile.")
    return [Cut(patch_name(slicer.prefix, window), window) for window in grid.window.blocks(tile, tile)]


def _plot_cuts(scene: Scene, areas: Areas, plot_id: str | None) -> list[Cut]:
    plots = check_plots(areas, scene.grid, plot_id)
    stems = [file_stem(name) for name in plots.names]
    times = Counter(stem.casefold() for stem in stems)
    cuts, missing = [], []
    for number, (name, stem, shape) in enumerate(zip(plots.names, stems, plots.areas.shapes), 1):
        if not (shown := shape & shapely.box(*scene.grid.window)).area:
            missing.append(name)
            continue
        bounds = np.round(shown.bounds, 3)
        window = Window(*map(int, np.floor(bounds[:2])), *map(int, np.ceil(bounds[2:])))
        if window.width * window.height > LARGEST_TILE**2:
            raise InputError(f"Plot {name!r} is too large for one image. Use --tile instead of --plots.")
        cuts.append(Cut(stem if times[stem.casefold()] == 1 else f"{stem}({number})", window, plot=shown))
    if missing:
        warn(
            "plots-outside",
            "Plots {plots} lie outside {scene}, and get no image.",
            plots=listed(missing),
            scene=scene.path,
        )
    return cuts


def _usable(slicer: Slicer, cuts: list[Cut]) -> list[Cut]:
    """Without cuts that show nothing and, for ultralytics, those that it would take for bare ground."""
    scene, labels = slicer.scene, slicer.labels
    if slicer.format == ULTRALYTICS and labels and labels.complete is not None:
        ground = labels.complete.union()
        cuts = [cut for cut in cuts if (ground & (cut.plot or shapely.box(*cut.window))).area > 1]

    def has_data(cut: Cut) -> bool:
        valid = scene.read(cut.window, (slicer.bands or scene.bands)[:1]).valid
        return valid is None or bool(valid.any())

    if not (kept := [cut for cut, is_kept in zip(cuts, ordered_map(has_data, cuts)) if is_kept]):
        raise InputError(f"{scene.path} has no data where it would be cut. Check the mosaic, and any plots.")
    return kept


def _split(cuts: list[Cut], labels: Labels | None) -> list[Cut]:
    """Validation is one end of the labelled ground, so that it borders the training ground along one line only."""
    windows = np.array([cut.window for cut in cuts])
    frames = shapely.box(*windows.T)
    areas = shapely.area(
        shapely.intersection(frames, labels.complete.union()) if labels and labels.complete else frames
    )
    areas = areas if np.count_nonzero(areas) > 1 else shapely.area(frames)
    width, height = np.ptp(windows[areas > 0, :2], axis=0)
    along = np.lexsort(windows.T[:2] if height > width else windows.T[1::-1])
    shares = areas[along].cumsum() / areas.sum()
    last_train = np.where(shares < 1 - 1e-9, np.abs(shares - (1 - _VAL_SHARE)), np.inf).argmin()
    return [replace(cuts[index], split="val" if rank > last_train else "train") for rank, index in enumerate(along)]
