"""`stack`: band files to one aligned GeoTIFF, or raw captures to one each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from statistics import median
from typing import TypedDict

from msdetect.cameras.profiles import Capture
from msdetect.core.bands import band_set, set_name
from msdetect.core.errors import InputError
from msdetect.core.notes import warn
from msdetect.core.parallel import cores, ordered_map
from msdetect.core.progress import track
from msdetect.core.project import Project
from msdetect.imagery.captures import open_capture
from msdetect.imagery.flights import at_resolution, common_grid, in_usual_order, split_by_band
from msdetect.imagery.opening import Source
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import find_bands
from msdetect.imagery.stacking import NoSpaceError, refuse_to_lose, require_space, residuals, stack_bytes, write_stack
from msdetect.options.stack import StackOptions
from msdetect.rasters.opened import OpenedFiles
from msdetect.workflows.running import workflow

_MAX_WORKERS = 6
_SUFFIXES = (".tif", ".tiff")

Residuals = dict[str, float | None]


class Stack(TypedDict):
    path: str
    bands: list[str]
    width: int
    height: int
    residual_px: Residuals
    residual_before_px: Residuals


class Failure(TypedDict):
    capture: str
    error: str


class CaptureStacks(TypedDict):
    path: str
    bands: list[str]
    residual_px: Residuals
    residual_before_px: Residuals
    stacks: list[Stack]
    failed: list[Failure]


@workflow(StackOptions)
def stack(options: StackOptions) -> Stack | CaptureStacks:
    """Align a flight's band files, or the bands of one file, and write them as one GeoTIFF. Tiles are joined.

    Returns the stack's `path`, `bands` and size. `residual_before_px` and `residual_px` give each band's median
    distance from the reference band, in the stack's pixels, or None where it was not measured. Several raw captures
    give a folder: `stacks` then describes each, and `failed` names those that could not be stacked.
    """
    project = Project(options.project)
    wanted = band_set(options.bands) if options.bands else None
    found = find_bands(project.data(options.sources))
    if isinstance(found, list) and len(found) > 1:
        if options.resolution:
            raise InputError("Raw captures have no pixel size in metres. Leave out --resolution.")
        return _stack_captures(found, wanted, Path(options.output or project.stacks), options)

    scene = _open_capture(found[0], options) if isinstance(found, list) else _open_mosaics(found, options)
    wanted = wanted or scene.bands
    names = scene.resolve(wanted)
    grid = scene.grid if scene.is_capture else common_grid(list(scene.layers_for(names)))
    scene = replace(scene, grid=at_resolution(grid, options.resolution, scene.path) if options.resolution else grid)
    target = Path(options.output or project.root)
    if not options.output or target.suffix.lower() not in _SUFFIXES:
        if target.suffix and not target.is_dir():
            raise InputError(f"{target} would be a GeoTIFF. Give -o a name that ends in .tif, or a folder.")
        target /= f"{set_name(wanted)}.tif"
    require_space(target, stack_bytes(scene, names))
    return _stack_scene(scene, names, target, options.force)


def _open_capture(capture: Capture, options: StackOptions) -> Scene:
    return open_capture(capture.lead, capture, OpenedFiles(), options.align)


def _open_mosaics(source: Source, options: StackOptions) -> Scene:
    scene = source.open(options.source_bands)
    return scene if scene.is_capture else split_by_band(scene, options.align)


def _stack_scene(scene: Scene, names: Sequence[str], target: Path, force: bool, workers: int | None = None) -> Stack:
    inputs = [file for layer in (*scene.layers, *scene.layers_for(names)) for file in layer.raster.files]
    if target.exists() and any(target.samefile(file) for file in inputs):
        raise InputError(f"{target} is one of the band files. Give the stack another name with -o.")
    if not force:
        refuse_to_lose(target, scene)
    before, after = residuals(scene, names)
    write_stack(scene, names, target, workers)
    width, height = scene.grid.width, scene.grid.height
    return Stack(
        path=str(target), bands=list(names), width=width, height=height, residual_px=after, residual_before_px=before
    )


def _stack_captures(
    captures: Sequence[Capture], wanted: Sequence[str] | None, folder: Path, options: StackOptions
) -> CaptureStacks:
    if folder.suffix.lower() in _SUFFIXES or folder.is_file():
        raise InputError(f"{len(captures)} captures give a stack each, so -o needs a folder, not {folder}.")
    usual = Counter(in_usual_order(capture.bands) for capture in captures)
    bands = wanted or max(usual, key=lambda found: (usual[found], len(found)))
    titles = _titles(captures)

    def stack_one(index: int) -> Stack | InputError:
        target = folder / f"{titles[index]}.tif"
        try:
            scene = _open_capture(captures[index], options)
            names = scene.resolve(bands)
            require_space(target, stack_bytes(scene, names) * (len(captures) - index))
            return _stack_scene(scene, names, target, options.force, workers=1)
        except NoSpaceError:
            raise
        except InputError as error:
            return error.with_traceback(None)

    outcomes = ordered_map(stack_one, range(len(captures)), min(cores(), _MAX_WORKERS))
    results = list(track(outcomes, "Stacking captures", len(captures)))
    stacks = [result for result in results if not isinstance(result, InputError)]
    failed = [Failure(capture=title, error=str(r)) for title, r in zip(titles, results) if isinstance(r, InputError)]
    if not stacks:
        raise InputError(f"None of the {len(captures)} captures could be stacked. {failed[0]['error']}")
    for failure in failed:
        warn("capture-failed", "Left out the capture {capture}. {error}", **failure)
    return CaptureStacks(
        path=str(folder),
        bands=stacks[0]["bands"],
        residual_px=_medians([one["residual_px"] for one in stacks]),
        residual_before_px=_medians([one["residual_before_px"] for one in stacks]),
        stacks=stacks,
        failed=failed,
    )


def _titles(captures: Sequence[Capture]) -> list[str]:
    """Each capture's name, after its folders' where two folders hold the same name."""
    if len({capture.name for capture in captures}) == len(captures):
        return [capture.name for capture in captures]
    folders = [capture.lead.resolve().parent.parts for capture in captures]
    shared = max(1, len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders)))))
    return ["_".join([*parts[shared:], capture.name]) for parts, capture in zip(folders, captures)]


def _medians(per_stack: Sequence[Residuals]) -> Residuals:
    measured = {band: [v for values in per_stack if (v := values.get(band)) is not None] for band in per_stack[0]}
    return {band: round(median(values), 3) if values else None for band, values in measured.items()}
