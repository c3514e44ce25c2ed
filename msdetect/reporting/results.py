"""A count as a folder: `result.json`, tables and layers for people, and exact arrays for msdetect."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from pydantic import BaseModel, FiniteFloat

from msdetect.core.areas import Areas
from msdetect.core.corrections import ByHand, Corrections
from msdetect.core.count import Count, CountMap
from msdetect.core.errors import ZIP_ERRORS, InputError
from msdetect.core.files import PathLike
from msdetect.core.grid import LONGITUDE_LATITUDE, Grid
from msdetect.core.notes import Note, inform
from msdetect.core.parallel import in_background
from msdetect.core.plants import Plants
from msdetect.formats.shapes import geodataframe
from msdetect.formats.tables import write_table
from msdetect.formats.vectors import write_features
from msdetect.imagery.pictures import encode_picture
from msdetect.rasters.datasets import writable
from msdetect.reporting.correction_files import edits_in_layer, read_corrections, write_corrections
from msdetect.reporting.layer_styles import add_styles
from msdetect.reporting.preview import preview
from msdetect.reporting.result_folder import Record, ResultFolder, path_from

FORMAT_VERSION = 2
RESULT = "result.json"
_ARRAYS, _LAYER, _CORRECTIONS = "arrays.npz", "plants.gpkg", "corrections.json"
_DETAILS = (
    *("settings", "calibrated", "task", "trait", "trait_probability", "boundary_file", "plots_file"),
    *("pixel_size", "scale_from", "is_photograph"),
)


class _Maker(BaseModel, extra="allow"):
    name: str = ""
    validation: dict[str, FiniteFloat | None] | None = None


class _About(BaseModel):
    """The part of a record that a `Count` takes as it is. Version 1 has no fields with a default."""

    bands: tuple[str, ...]
    date: str | None
    model: _Maker
    doubts: tuple[str, ...]
    signature: str | None = None
    plot_id: str | None = None
    chosen_classes: tuple[str, ...] = ()


def write_count(count: Count, folder: Path, corrections: Corrections | None = None) -> Record:
    """Write or rewrite the folder whole, and return its record. `corrections` are those that the count includes."""
    record = _describe(count, folder)
    # Drawing and encoding free the interpreter, so the tables are written meanwhile.
    picture = count.overview and in_background(lambda: encode_picture(preview(count), ".jpg"))
    with ResultFolder(folder, RESULT).rewriting(record) as draft:
        outlines = {"covered": count.covered, "boundary": count.boundary, "plots": count.plots}
        arrays = {name: _as_bytes(areas) for name, areas in outlines.items() if areas is not None}
        if count.plants is not None:
            arrays |= {"boxes": count.plants.boxes, "scores": count.plants.scores, "classes": count.plants.classes}
            _write_plants(count, count.plants, draft)
        if (own := count.model_plants) is not None:
            arrays |= {"model_boxes": own.boxes, "model_scores": own.scores, "model_classes": own.classes}
            record["model_classes"] = list(own.names)
        if count.count_map is not None:
            arrays |= {"cells": count.count_map.values, "cell": np.array(count.count_map.cell)}
            _write_count_map(count.count_map, count.grid, draft / "count_map.tif")
        np.savez(draft / _ARRAYS, allow_pickle=False, **arrays)
        if count.plots is not None:
            from msdetect.reporting.plot_tables import write_plot_tables

            record["plots_attributes"] = count.plots.attributes
            record["plots"] = write_plot_tables(count, count.plots, draft, count.plot_id)
        if corrections:
            write_corrections(draft / _CORRECTIONS, corrections)
        if picture:
            (draft / "preview.jpg").write_bytes(picture.result())
        add_styles(draft)
    return record


def _describe(count: Count, folder: Path) -> Record:
    grid = count.grid
    return {
        "format_version": FORMAT_VERSION,
        "count": round(count.total, 2),
        "classes": None if count.plants is None else count.plants.per_class(),
        "chosen_classes": list(count.chosen_classes),
        "by_hand": count.by_hand._asdict(),
        "source": str(count.source.resolve()),
        **source_record(folder, count.source, count.tiles),
        "tiles": [path_from(count.source, tile) for tile in count.tiles],
        "signature": count.signature,
        "bands": list(count.bands),
        "date": count.date,
        "grid": {"width": grid.width, "height": grid.height, "transform": list(grid.transform[:6]), "crs": grid.crs},
        "model": count.model,
        "plot_id": count.plot_id,
        "doubts": list(count.doubts),
        "notes": list(count.notes),
        "note_details": [note.as_record() for note in (*count.doubts, *count.notes) if isinstance(note, Note)],
        **count.details,
    }


def source_record(folder: Path, source: Path, tiles: Sequence[Path]) -> Record:
    """What tells the scene of a result in `folder` from others. One folder can hold the tiles of several mosaics."""
    return {"source_from_here": path_from(folder, source), "first_tile": tiles[0].name if tiles else None}


def _as_bytes(areas: Areas) -> np.ndarray:
    return np.frombuffer(shapely.GeometryCollection(list(areas.shapes)).wkb, np.uint8)


def _plant_columns(plants: Plants) -> dict[str, Any]:
    (x, y), (width, height) = plants.centres.T, plants.sizes.T
    in_pixels = {"x": x, "y": y, "size": np.sqrt(width * height), "width": width, "height": height}
    columns = {name: values.round(2) for name, values in in_pixels.items()}
    return columns | {"score": plants.scores.round(3), "class": plants.class_names}


def plants_frame(count: Count) -> Any:
    if count.plants is None:
        raise InputError("A regressor counts plants without finding them. Use `count_map`, or count with a detector.")
    return geodataframe(shapely.points(count.plants.centres), _plant_columns(count.plants), count.grid)


def _write_plants(count: Count, plants: Plants, folder: Path) -> None:
    grid, centres, columns = count.grid, plants.centres, _plant_columns(plants)
    if grid.crs:
        on_map = grid.to_map(centres)
        write_features(folder / _LAYER, shapely.points(on_map), columns, grid.crs)
        digits = 2 - int(np.floor(np.log10(abs(grid.transform.determinant) ** 0.5)))
        columns |= dict(zip(("map_x", "map_y"), on_map.round(digits).T))
        if grid.is_on_earth:
            columns |= dict(zip(("longitude", "latitude"), grid.to_map(centres, LONGITUDE_LATITUDE).round(8).T))
    write_table(folder / "plants.csv", columns)


def _write_count_map(count_map: CountMap, grid: Grid, path: Path) -> None:
    height, width = count_map.values.shape
    place = {"crs": grid.crs, "transform": grid.transform @ Affine.scale(*count_map.cell)}
    profile = {"driver": "GTiff", "width": width, "height": height, "count": 1, "dtype": "float32"}
    with writable(path, "w", compress="deflate", **profile, **place) as raster:
        raster.write(count_map.values, 1)
        raster.set_band_description(1, "plants per cell")


def read_count(folder: PathLike) -> Count:
    """The `Count` in a folder that `count` or `Count.save` wrote, or in its result.json.

    Plants that someone has added, moved or deleted in its plants.gpkg are taken as corrections.
    """
    folder = Path(folder).parent if Path(folder).name == RESULT else Path(folder)
    record = _record(folder)
    count = _as_written(folder, record)
    if edits := _edits(folder, record, count):
        inform(
            "layer-edited",
            "The edits in {file} are included: {added:,} plants added and {removed:,} removed.",
            file=folder / _LAYER,
            added=len(edits.added),
            removed=len(edits.removed),
        )
    return count.corrected(edits)


def corrections_in(folder: Path, signature: str | None) -> tuple[Corrections, Corrections]:
    """Those that an earlier count of this scene there includes, and the edits made to its layer since."""
    record = ResultFolder(folder, RESULT).record()
    if not record or record.get("signature") != signature:
        return Corrections(), Corrections()
    edits = _edits(folder, record, _as_written(folder, record)) if _is_edited(folder, record) else Corrections()
    return read_corrections(folder / _CORRECTIONS), edits


def _is_edited(folder: Path, record: Record) -> bool:
    return (folder / _LAYER).is_file() and ResultFolder(folder, RESULT).is_changed(_LAYER, record)


def _edits(folder: Path, record: Record, count: Count) -> Corrections:
    if count.plants is None or not count.grid.crs or not _is_edited(folder, record):
        return Corrections()
    return edits_in_layer(folder / _LAYER, count.plants, count.grid)


def _as_written(folder: Path, record: Record) -> Count:
    try:
        with np.load(folder / _ARRAYS) as stored:
            arrays = dict(stored)
        outlines: dict[str, Any] = {
            name: Areas(
                shapely.get_parts(shapely.from_wkb(arrays[name].tobytes())), record.get(f"{name}_attributes", {})
            )
            for name in ("covered", "boundary", "plots")
            if name in arrays
        }
        about = _About.model_validate(record).model_dump(exclude_unset=True)
        source = _source(record, folder)
        tiles = tuple(source / name for name in record.get("tiles", ()))
        count = Count(source, Grid.restored(**record["grid"]), tiles=tiles, **(outlines | about))
        if "boxes" in arrays:
            plants = _stored_plants(arrays, record, "")
            count = replace(count, plants=plants, by_hand=ByHand(**record.get("by_hand", {})))
        if "model_boxes" in arrays:
            count = replace(count, model_plants=_stored_plants(arrays, record, "model_"))
        if "cells" in arrays:
            count = replace(count, count_map=CountMap(arrays["cells"], tuple(arrays["cell"].tolist())))
        coded = {details["text"]: Note(**details) for details in record.get("note_details", ())}
        doubts, notes = (
            tuple(coded.get(text) or Note(text) for text in record.get(key, ())) for key in ("doubts", "notes")
        )
        return replace(
            count, doubts=doubts, notes=notes, details={key: record[key] for key in _DETAILS if key in record}
        )
    except (*ZIP_ERRORS, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"The result in {folder} is damaged ({type(error).__name__}). Count the scene again."
        ) from error


def _stored_plants(arrays: dict[str, np.ndarray], record: Record, prefix: str) -> Plants:
    boxes, scores, classes = (arrays[prefix + name] for name in ("boxes", "scores", "classes"))
    names = tuple(record[f"{prefix}classes"])
    if not names or not np.isin(classes, range(len(names))).all():
        raise ValueError("the plants' classes have no names")
    return Plants(boxes, scores, classes, names)


def _record(folder: Path) -> Record:
    try:
        record = json.loads((folder / RESULT).read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{folder} holds no readable {RESULT}. Give a folder that `msdetect count` wrote.") from error
    if is_newer:
        raise InputError(f"{folder} was written by a newer msdetect. Upgrade msdetect to open it.")
    return record


def _source(record: Record, folder: Path) -> Path:
    """Where it was relative to the result, as after moving a whole project; else where it was."""
    nearby = folder.resolve() / (record["source_from_here"] or record["source"])
    return nearby.resolve() if nearby.exists() else Path(record["source"])
