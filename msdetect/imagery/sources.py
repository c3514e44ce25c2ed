"""From the paths that users give to scenes: first what each path is, then opening it."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from msdetect.cameras.profiles import Capture, find_captures
from msdetect.core.errors import InputError, some_of
from msdetect.core.files import PathLike
from msdetect.core.notes import inform
from msdetect.imagery.exports import find_exports
from msdetect.imagery.folders import Contents, folder_contents, sort_files, subfolders_with_images
from msdetect.imagery.in_memory import InMemory, scene_in_memory
from msdetect.imagery.left_out import LeftOut, note_left_out
from msdetect.imagery.opening import BadSource, CaptureSource, FlightSource, Source, SourceBands, TileSource
from msdetect.imagery.scene import Scene
from msdetect.imagery.tiles import covering_tile, group_tiles
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.provenance import TAG, Provenance
from msdetect.rasters.raster import Raster


@dataclass
class FoundScenes:
    """The scenes among some paths, in the order of those paths, and the images that belong to none."""

    sources: list[Source] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def open_scene(
    source: "PathLike | Sequence[PathLike] | Source | Scene | InMemory", source_bands: SourceBands = None
) -> Scene:
    """Open imagery as a `Scene`, which `count_scene` counts. Pixels are read later, when they are needed.

    `source` is one of these:

    - the path of an image or a mosaic;
    - the path of a folder that holds one flight's band files, one raw capture, or the tiles of one mosaic;
    - a list of the paths of a mosaic's tiles;
    - a NumPy array of (height, width, bands), a PIL image, or an open rasterio dataset;
    - a `Scene`, which is returned as it is.

    `source_bands` names the bands in their order, as in "NG,NR,RE,NIR". It is needed only where the file does not name
    them; three bands without names are red, green and blue. Raises `InputError` if the imagery cannot be read, or is
    more than one scene.
    """
    if isinstance(source, Scene):
        return source
    if isinstance(source, Source):
        return source.open(source_bands)
    items = source if isinstance(source, list | tuple) else [source]
    if paths := [Path(item) for item in items if isinstance(item, str | os.PathLike)]:
        return _only_source(paths).open(source_bands)
    return scene_in_memory(source, source_bands)


def find_scenes(paths: Iterable[PathLike]) -> FoundScenes:
    """The scenes to count among files and folders, so that no ground is counted twice.

    Tiles of one mosaic become one scene. Exports, copies, maps and stacks of other imagery are left out, each with its
    reason and a note. A file that is missing or damaged stays among the sources, and fails when it is opened.
    """
    found = _find([Path(path) for path in paths], OpenedFiles())
    note_left_out(found.left_out)
    for source in found.sources:
        if isinstance(source, TileSource):
            message = "{tiles} tiles in {folder} are one mosaic, and are counted as one scene."
            inform("tiles-joined", message, tiles=len(source.files), folder=source.name)
    return found


def scene_paths(path: PathLike) -> list[Path]:
    """The paths in `path` that `open_scene` can take, one for each image that may have labels of its own.

    Unlike `find_scenes`, this keeps tiles apart, and keeps stacks and exports.
    """
    path, opened = Path(path), OpenedFiles()
    if not path.is_dir():
        return [path]
    return [source.path for source in _sources_of(folder_contents(path, opened), path, opened)]


def find_bands(paths: Sequence[Path]) -> Source | list[Capture]:
    """Files, and folders of them, as the bands or tiles of one scene; or their captures, if they are raw."""
    opened = OpenedFiles()
    captures, files = find_captures([path for path in paths if not path.is_dir()], opened)
    for found in (folder_contents(path, opened) for path in paths if path.is_dir()):
        if found.captures and not found.flight:
            captures += found.captures
        else:
            files += found.flight or [file for file in found.others if TAG not in opened[file].tags]
    if captures and files:
        raise InputError(f"{files[0]} is not part of a raw capture. Stack mosaics and raw captures separately.")
    if captures:
        return captures
    if not (files := list(dict.fromkeys(files))):
        raise _no_imagery(paths[0])
    if len(files) == 1:
        return Source(files[0], (files[0],), opened)
    groups = group_tiles([opened[file] for file in files])
    if groups and len(groups[0]) == len(files) and not covering_tile(groups[0]):
        return _tile_source(groups[0], opened)
    return FlightSource(paths[0], tuple(files), opened)


def _only_source(paths: list[Path]) -> Source:
    opened = OpenedFiles()
    if len(paths) == 1 and not paths[0].is_dir():
        return Source(paths[0], (paths[0],), opened)
    sources = _find(paths, opened).sources
    if not sources:
        raise _no_imagery(paths[0])
    if len(paths) > 1 and len(sources) > 1:
        raise InputError(f"{some_of(paths, 3)} are {len(sources)} separate scenes, not tiles of one. Open each alone.")
    first = sources[0]
    # A folder stands for its flight or its one capture, whatever else lies there.
    is_the_folder = isinstance(first, FlightSource | CaptureSource) and first.path == paths[0]
    if len(sources) == 1 or is_the_folder or first.path in folder_contents(paths[0], opened).flight:
        return first
    if captures := sum(len(source.files) > 1 and not isinstance(source, TileSource) for source in sources):
        raise InputError(f"{paths[0]} holds {captures} raw captures. Name a file of one, or stack them first.")
    raise InputError(f"{paths[0]} holds {len(sources)} separate images, not one flight's bands. Name one of them.")


def _find(paths: Sequence[Path], opened: OpenedFiles) -> FoundScenes:
    found = FoundScenes()
    named = [path for path in paths if not path.is_dir()]
    among_named = sort_files([path for path in named if path.exists()], opened)
    if len(paths) == len(named) and not (among_named.captures or among_named.others):
        among_named = Contents([], [], named)  # The user asks for these and for nothing else.
    frames = {file for capture in among_named.captures for file in capture.files[1:]}
    skipped = frames | {image.path for image in among_named.left_out}
    found.left_out += among_named.left_out
    for path in paths:
        if path.is_dir():
            _add_folder(found, path, opened)
        elif path not in skipped:
            found.sources.append(Source(path, (path,), opened))
    found.sources = list({source.path.resolve(): source for source in found.sources}.values())
    _leave_out_stacks(found, set(named), opened)
    _leave_out_exports(found, set(named), opened)
    if _join_tiles(found, set(named), opened):
        _leave_out_exports(found, set(named), opened)  # Those of a whole mosaic.
    counted = {path for path in paths if path.is_dir()} | {file for source in found.sources for file in source.files}
    found.left_out = list({image.path: image for image in found.left_out if image.path not in counted}.values())
    return found


def _add_folder(found: FoundScenes, folder: Path, opened: OpenedFiles) -> None:
    """Its scenes or, if it has none, those of its subfolders."""
    try:
        contents = folder_contents(folder, opened)
    except (InputError, OSError) as error:
        found.sources.append(BadSource(folder, (), opened, error))
        return
    found.sources += (sources := _sources_of(contents, folder, opened))
    found.left_out += contents.left_out
    files = [*(file for source in sources for file in source.files), *(image.path for image in contents.left_out)]
    used = {file.relative_to(folder).parts[0] for file in files}
    for inner in subfolders_with_images(folder):
        if not sources:
            _add_folder(found, inner, opened)
        elif inner.name not in used:
            found.left_out.append(LeftOut.because("folder", inner))


def _sources_of(contents: Contents, folder: Path, opened: OpenedFiles) -> list[Source]:
    """The folder itself is the path of its flight's band files, or of its only capture."""
    flight, captures = contents.flight, contents.captures
    sources = [Source(file, (file,), opened) for file in flight]
    if len(flight) > 1:
        sources = [FlightSource(folder, tuple(flight), opened)]
    if len(captures) == 1 and not flight:
        sources = [CaptureSource(folder, captures[0].files, opened, captures[0])]
    else:
        sources += [Source(capture.lead, capture.files, opened) for capture in captures]
    return sources + [Source(file, (file,), opened) for file in contents.others]


def _leave_out_stacks(found: FoundScenes, named: set[Path], opened: OpenedFiles) -> None:
    owners = {file.resolve(): source for source in found.sources for file in source.files}
    reasons = []
    for stack in _single_images(found, opened):
        if stack.path not in named and (record := Provenance.read(stack)):
            counted = [owners.get(raster.path.resolve()) for raster in record.unchanged_sources(stack.path, opened)]
            if counted and all(counted) and counted[0]:
                reasons.append(LeftOut.because("stack", stack.path, original=counted[0].name))
    _leave_out(found, reasons)


def _leave_out_exports(found: FoundScenes, named: set[Path], opened: OpenedFiles) -> None:
    rasters = _single_images(found, opened)
    single = {raster.path for raster in rasters}
    for source in found.sources:
        with suppress(InputError):  # It is reported when the scene is opened.
            if isinstance(source, FlightSource | TileSource):
                rasters.append(source.raster())
    exports = find_exports(rasters, named).items()
    _leave_out(found, [LeftOut.because("export", path, original=of.name) for path, of in exports if path in single])


def _join_tiles(found: FoundScenes, named: set[Path], opened: OpenedFiles) -> bool:
    """Returns whether there were any."""
    groups = group_tiles(_single_images(found, opened))
    for tiles in groups:
        if whole := covering_tile(tiles):
            parts = [tile.path for tile in tiles if tile is not whole and tile.path not in named]
            _leave_out(found, [LeftOut.because("part", path, original=whole.path.name) for path in parts])
            continue
        mosaic = _tile_source(tiles, opened)
        if sum(group[0].path.parent == tiles[0].path.parent for group in groups) > 1:
            start = os.path.commonprefix([file.stem for file in mosaic.files])  # noqa: RUF071
            mosaic = replace(mosaic, title=start.rstrip(" _-."))
        joined = dict.fromkeys(mosaic.files, mosaic)
        found.sources = list(dict.fromkeys(joined.get(source.path, source) for source in found.sources))
    return bool(groups)


def _tile_source(tiles: Sequence[Raster], opened: OpenedFiles) -> TileSource:
    folders = {tile.path.parent for tile in tiles}
    folder = folders.pop() if len(folders) == 1 else Path(os.path.commonpath([path.resolve() for path in folders]))
    return TileSource(folder, tuple(sorted(tile.path for tile in tiles)), opened)


def _single_images(found: FoundScenes, opened: OpenedFiles) -> list[Raster]:
    files = (source.path for source in found.sources if source.files == (source.path,))
    return list(filter(None, map(opened.readable, files)))


def _leave_out(found: FoundScenes, images: Sequence[LeftOut]) -> None:
    paths = {image.path for image in images}
    found.sources = [source for source in found.sources if source.path not in paths]
    found.left_out += images


def _no_imagery(path: Path) -> InputError:
    return InputError(f"{path.absolute()} holds no band files or other imagery. Give a mosaic or a flight's folder.")
