"""`stack`: band files to one aligned GeoTIFF, or raw captures to one each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from statistics import median
from typing import Any

from msdetect.cameras.profiles import Capture
from msdetect.core.bands import band_set, set_name
from msdetect.core.errors import InputError
from msdetect.core.files import refuse_to_replace
from msdetect.core.notes import warn
from msdetect.core.parallel import cores, ordered_map
from msdetect.core.progress import track
from msdetect.core.project import Project
from msdetect.imagery.captures import open_capture
from msdetect.imagery.flights import at_resolution, common_grid, in_usual_order
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_together
from msdetect.imagery.stacking import NoSpaceError, is_stack_of, require_space, residuals, stack_bytes, write_stack
from msdetect.options.stack import StackOptions
from msdetect.workflows.running import workflow

_MAX_WORKERS = 6
_SUFFIXES = (".tif", ".tiff")


@workflow(StackOptions)
def stack(options: StackOptions) -> dict[str, Any]:
    """Align a flight's band files, by default those in the current folder, and write them as one GeoTIFF.

    Several raw captures give a folder of stacks. Residuals are medians, in the stack's pixels.
    """
    project = Project(options.project)
    wanted = band_set(options.bands) if options.bands else None
    found = open_together(project.data(options.sources), options.source_bands, options.align)
    if isinstance(found, list):
        if options.resolution:
            raise InputError("Raw captures have no pixel size in metres. Leave out --resolution.")
        return _stack_captures(found, wanted, Path(options.output or project.stacks), options.align, options.force)

    wanted = wanted or found.bands
    names = found.resolve(wanted)
    grid = found.grid if found.is_capture else common_grid(list(found.layers_for(names)))
    scene = replace(found, grid=at_resolution(grid, options.resolution, found.path) if options.resolution else grid)
    target = Path(options.output or project.root)
    if not options.output or target.suffix.lower() not in _SUFFIXES:
        if target.suffix and not target.is_dir():
            raise InputError(f"{target} would be a GeoTIFF. Give -o a name that ends in .tif, or a folder.")
        target /= f"{set_name(wanted)}.tif"
    require_space(target, stack_bytes(scene, names))
    return _stack_scene(scene, names, target, options.force)


def _stack_scene(
    scene: Scene, names: Sequence[str], target: Path, force: bool, workers: int | None = None
) -> dict[str, Any]:
    inputs = [file for layer in (*scene.layers, *scene.layers_for(names)) for file in layer.raster.files]
    if target.exists() and any(target.samefile(file) for file in inputs):
        raise InputError(f"{target} is one of the band files. Give the stack another name with -o.")
    if not is_stack_of(target, scene):
        refuse_to_replace(target, force)
    before, after = residuals(scene, names)
    write_stack(scene, names, target, workers)
    size = {"width": scene.grid.width, "height": scene.grid.height}
    return {"path": str(target), "bands": list(names), **size, "residual_px": after, "residual_before_px": before}


def _stack_captures(
    captures: Sequence[Capture], wanted: Sequence[str] | None, folder: Path, align: bool, force: bool
) -> dict[str, Any]:
    if folder.suffix.lower() in _SUFFIXES or folder.is_file():
        raise InputError(f"{len(captures)} captures give a stack each, so -o needs a folder, not {folder}.")
    usual = Counter(in_usual_order(capture.bands) for capture in captures)
    bands = wanted or max(usual, key=lambda found: (usual[found], len(found)))
    titles = _titles(captures)

    def stack_one(index: int) -> dict[str, Any]:
        target = folder / f"{titles[index]}.tif"
        try:
            scene = open_capture(captures[index].lead, captures[index], align)
            names = scene.resolve(bands)
            require_space(target, stack_bytes(scene, names) * (len(captures) - index))
            return _stack_scene(scene, names, target, force, workers=1)
        except NoSpaceError:
            raise
        except InputError as error:
            return {"capture": titles[index], "error": str(error)}

    outcomes = ordered_map(stack_one, range(len(captures)), min(cores(), _MAX_WORKERS))
    results = list(track(outcomes, "Stacking captures", len(captures)))
    stacks, failed = [r for r in results if "error" not in r], [r for r in results if "error" in r]
    if not stacks:
        raise InputError(f"None of the {len(captures)} captures could be stacked. {failed[0]['error']}")
    for failure in failed:
        warn("capture-failed", "Left out the capture {capture}. {error}", **failure)
    medians = {key: _medians([result[key] for result in stacks]) for key in ("residual_px", "residual_before_px")}
    return {"path": str(folder), "bands": stacks[0]["bands"], **medians, "stacks": stacks, "failed": failed}


def _titles(captures: Sequence[Capture]) -> list[str]:
    """Each capture's name, after its folders' where two folders hold the same name."""
    if len({capture.name for capture in captures}) == len(captures):
        return [capture.name for capture in captures]
    folders = [capture.lead.resolve().parent.parts for capture in captures]
    shared = max(1, len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders)))))
    return ["_".join([*parts[shared:], capture.name]) for parts, capture in zip(folders, captures)]


def _medians(per_stack: Sequence[dict[str, float | None]]) -> dict[str, float | None]:
    measured = {band: [v for values in per_stack if (v := values.get(band)) is not None] for band in per_stack[0]}
    return {band: round(median(values), 3) if values else None for band, values in measured.items()}
