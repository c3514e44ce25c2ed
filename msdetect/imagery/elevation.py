"""A flight's elevation models."""

from difflib import SequenceMatcher
from typing import Literal

from msdetect.imagery.layouts import layouts, map_kind
from msdetect.imagery.scene import Scene
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.raster import Raster
from msdetect.rasters.warp import footprint


def find_elevation_model(scene: Scene, kind: Literal["surface", "terrain", "canopy"] = "surface") -> Raster | None:
    """The surface, terrain or canopy height model of a scene's flight, or None if it has none or several fit equally.

    It is a GeoTIFF on the same ground, with a word such as `dsm` in its name. It lies beside the scene's files, or
    where the program that made them puts it. Of several, the one whose name is most like the scene's is taken.
    """
    if not (scene.files and scene.grid.crs):
        return None
    homes = {scene.path, scene.files[0].parent, scene.flight.parent}
    places = (".", *(place for layout in layouts() for place in layout.elevation))
    folders = {(home / place).resolve() for home in homes if home.is_dir() for place in places}
    tiffs = (file for folder in folders for file in folder.glob("[!.]*") if file.suffix.lower() in (".tif", ".tiff"))
    files = [file for file in tiffs if map_kind(file) == kind]
    likeness = {
        raster: SequenceMatcher(None, raster.path.stem, scene.flight.stem).find_longest_match().size
        for raster in filter(None, map(OpenedFiles().readable, files))
        if len(raster.dtypes) < 3 and raster.grid.crs
        if not footprint(raster.grid, scene.grid).intersection(scene.grid.window).is_empty
    }
    best = [raster for raster, value in likeness.items() if value == max(likeness.values())]
    return best[0] if len(best) == 1 else None
