"""A count as a folder: `result.json`, tables and layers for people, and exact arrays for msdetect."""

import itertools
import json
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from affine import Affine
from pydantic import BaseModel, FiniteFloat

from msdetect.core.areas import Areas
from msdetect.core.count import Count, CountMap
from msdetect.core.errors import ZIP_ERRORS, InputError
from msdetect.core.files import PathLike
from msdetect.core.grid import LONGITUDE_LATITUDE, Grid
from msdetect.core.plants import Plants
from msdetect.formats.tables import write_table
from msdetect.formats.vectors import write_features
from msdetect.reporting.records import recorded

FORMAT_VERSION = 1
RESULT = "result.json"
_ARRAYS = "arrays.npz"


class _Maker(BaseModel, extra="allow"):
    name: str = ""
    validation: dict[str, FiniteFloat | None] | None = None


class _About(BaseModel):
    """The part of a record that a `Count` takes as it is."""

    bands: tuple[str, ...]
    date: str | None
    model: _Maker
    doubts: tuple[str, ...]


def result_folder(source: Path, parent: Path, taken: Collection[Path] = ()) -> Path:
    """The folder in `parent` that holds this source's result, or else one that holds nothing."""
    source = source.resolve()
    stem = source.name if source.is_dir() else source.stem
    names = itertools.chain([stem, f"{stem}-{source.parent.name}"], (f"{stem}-{n}" for n in itertools.count(2)))
    folders = (parent / name for name in names if parent / name not in taken)
    return next(folder for folder in folders if not folder.exists() or _source_of(folder) == source)


def _source_of(folder: Path) -> Path | None:
    try:
        return _source(_record(folder), folder)
    except (InputError, KeyError, TypeError):
        return None


def write_count(count: Count, folder: Path, extras: Callable[[Path], dict[str, Any]] | None = None) -> dict[str, Any]:
    """Write or rewrite the folder whole, and return its record. `extras` adds files, and returns keys to record."""
    record = _describe(count, folder)
    with recorded(folder / RESULT, record) as draft:
        arrays = {"covered": np.frombuffer(shapely.GeometryCollection(list(count.covered.shapes)).wkb, np.uint8)}
        if count.plants is not None:
            arrays |= {"boxes": count.plants.boxes, "scores": count.plants.scores, "classes": count.plants.classes}
            _write_plants(count.plants, count.grid, draft)
        if count.count_map is not None:
            arrays |= {"cells": count.count_map.values, "cell": np.array(count.count_map.cell)}
            _write_count_map(count.count_map, count.grid, draft / "count_map.tif")
        np.savez(draft / _ARRAYS, allow_pickle=False, **arrays)
        record |= extras(draft) if extras else {}
    return record


def _describe(count: Count, folder: Path) -> dict[str, Any]:
    source, grid = count.source.resolve(), count.grid
    on_one_drive = source.anchor == folder.resolve().anchor
    return {
        "format_version": FORMAT_VERSION,
        "count": round(count.total, 2),
        "classes": None if count.plants is None else count.plants.per_class(),
        "source": str(source),
        "source_from_here": Path(os.path.relpath(source, folder.resolve())).as_posix() if on_one_drive else None,
        "bands": list(count.bands),
        "date": count.date,
        "grid": {"width": grid.width, "height": grid.height, "transform": list(grid.transform[:6]), "crs": grid.crs},
        "model": count.model,
        "doubts": list(count.doubts),
    }


def _write_plants(plants: Plants, grid: Grid, folder: Path) -> None:
    centres, (width, height) = plants.centres, plants.sizes.T
    in_pixels = {"x": centres[:, 0], "y": centres[:, 1], "size": np.sqrt(width * height), "width": width}
    columns: dict[str, Any] = {name: values.round(2) for name, values in (in_pixels | {"height": height}).items()}
    columns |= {"score": plants.scores.round(3), "class": np.array(plants.names, object)[plants.classes]}
    if grid.crs:
        on_map = grid.to_map(centres)
        write_features(folder / "plants.gpkg", shapely.points(on_map), columns, grid.crs)
        digits = 2 - int(np.floor(np.log10(abs(grid.transform.determinant) ** 0.5)))
        columns |= dict(zip(("map_x", "map_y"), on_map.round(digits).T))
        if grid.pixel_metres:
            columns |= dict(zip(("longitude", "latitude"), grid.to_map(centres, LONGITUDE_LATITUDE).round(8).T))
    write_table(folder / "plants.csv", columns)


def _write_count_map(count_map: CountMap, grid: Grid, path: Path) -> None:
    height, width = count_map.values.shape
    place = {"crs": grid.crs, "transform": grid.transform @ Affine.scale(*count_map.cell)}
    with rasterio.open(path, "w", "GTiff", width, height, 1, dtype="float32", compress="deflate", **place) as raster:
        raster.write(count_map.values, 1)
        raster.set_band_description(1, "plants per cell")


def read_count(folder: PathLike) -> Count:
    """A result folder, or its `result.json`."""
    folder = Path(folder).parent if Path(folder).name == RESULT else Path(folder)
    record = _record(folder)
    try:
        with np.load(folder / _ARRAYS) as stored:
            arrays = dict(stored)
        plants = count_map = None
        if "boxes" in arrays:
            plants = Plants(arrays["boxes"], arrays["scores"], arrays["classes"], tuple(record["classes"]))
        if "cells" in arrays:
            count_map = CountMap(arrays["cells"], tuple(arrays["cell"].tolist()))
        grid = Grid.restored(**record["grid"])
        covered = Areas(shapely.get_parts(shapely.from_wkb(arrays["covered"].tobytes())))
        about = _About.model_validate(record).model_dump(exclude_unset=True)
        return Count(_source(record, folder), grid, covered, plants, count_map, **about)
    except (*ZIP_ERRORS, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"The result in {folder} is damaged ({type(error).__name__}). Count the scene again."
        ) from error


def _record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RESULT).read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{folder} holds no readable {RESULT}. Give a folder that `msdetect count` wrote.") from error
    if is_newer:
        raise InputError(f"{folder} was written by a newer msdetect. Upgrade msdetect to open it.")
    return record


def _source(record: dict[str, Any], folder: Path) -> Path:
    """Where it was relative to the result, as after moving a whole project; else where it was."""
    nearby = folder.resolve() / (record["source_from_here"] or record["source"])
    return nearby.resolve() if nearby.exists() else Path(record["source"])
