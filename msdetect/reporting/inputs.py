"""What a report reads: counts, files of plant positions, and imagery that has not been counted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msdetect.core.areas import Areas
from msdetect.core.classes import is_weed
from msdetect.core.count import Count
from msdetect.core.errors import InputError, listed
from msdetect.core.notes import inform, warn
from msdetect.field.ground import on_grid
from msdetect.formats.tables import read_table
from msdetect.imagery.folders import SUFFIXES
from msdetect.imagery.opening import SourceBands
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.reporting import scouting
from msdetect.reporting.imagery import without_plants
from msdetect.reporting.point_files import read_points
from msdetect.reporting.results import RESULT, read_count

_SCENE_TABLES, _SCENE_RECORD = ("scenes.csv", "scenes.xlsx"), ".scenes.json"


@dataclass(frozen=True)
class Result:
    path: Path
    count: Count

    @property
    def name(self) -> str:
        return name_of(self.path)


def name_of(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.stem


def result_paths(given: Sequence[Path]) -> list[Path]:
    """The paths given, with each folder of counts replaced by the counts in it."""
    paths = [path for place in given for path in _results_in(place)]
    if not paths:
        raise InputError("There is nothing to report on. Give a folder that `msdetect count` wrote.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("One result is given twice. Give each of them once.")
    return paths


def read_result(
    path: Path, claimed: Areas | None = None, crs: str | None = None, source_bands: SourceBands = None
) -> Count:
    """A count's folder, a file of points, or a scene, which gives a count with no plants.

    `claimed` and `crs` are for a file of points: see `read_points`.
    """
    if (path / RESULT).is_file():
        return _with_usable_georeference(read_count(path))
    if is_imagery(path):
        return without_plants(open_scene(path, source_bands))
    return read_points(path, claimed, crs, source_bands)


def is_imagery(path: Path) -> bool:
    return not (path / RESULT).is_file() if path.is_dir() else path.suffix.lower() in SUFFIXES


def touches(count: Count, areas: Areas) -> bool:
    """Whether any of the areas lies on the counted ground."""
    try:
        return on_grid(areas, count.grid, "shapes").union().intersection(count.covered.union()).area > 0
    except InputError:
        return False


def of_classes(results: list[Result], classes: str | Sequence[str] | None) -> list[Result]:
    """The results with only these classes, or all for None.

    A file of points names only the classes that it holds. So that one with nothing but weeds has no crop, and so that
    any class can be asked for, it is given the names of all the results.
    """
    names = tuple(
        dict.fromkeys(name for one in results if one.count.plants is not None for name in one.count.plants.names)
    )

    def chosen(count: Count) -> Count:
        if count.plants is None or not (classes or all(map(is_weed, count.plants.names))):
            return count
        return replace(count, plants=count.plants.with_names(names)).of_classes(classes)

    return [replace(one, count=chosen(one.count)) for one in results]


def touching(results: list[Result], areas: Areas) -> list[Result]:
    """The results on which some of the areas lie. If there are none, all are kept for a later step to explain."""
    is_touched = [touches(one.count, areas) for one in results]
    if outside := [one.name for one, is_in in zip(results, is_touched) if any(is_touched) and not is_in]:
        inform(
            "scenes-outside-shapes", "{scenes} lie outside the shapes given, and are left out.", scenes=listed(outside)
        )
    return [one for one, is_in in zip(results, is_touched) if is_in] or results


def _results_in(place: Path) -> Iterator[Path]:
    if not place.exists():
        raise InputError(f"{place} does not exist. Give a folder that `msdetect count` wrote, or a file of points.")
    if place.name in _SCENE_TABLES and place.with_name(_SCENE_RECORD).exists():
        return
    if (place / scouting.RECORD).exists():
        return
    if place.name == RESULT:
        yield place.parent
    elif not place.is_dir() or (place / RESULT).exists():
        yield place
    elif counts := list(_counts_under(place, depth=2)):
        _warn_of_failed_scenes(place)
        yield from counts
    elif scene_paths(place):
        yield place
    else:
        raise InputError(f"{place} holds no counts. Give a folder that `msdetect count` wrote.")


def _counts_under(folder: Path, depth: int) -> Iterator[Path]:
    """In the order of their names, with numbers in them read as numbers."""
    inner = (path for path in folder.glob("[!.]*") if path.is_dir())
    for path in sorted(
        inner, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold())
    ):
        if (path / RESULT).exists():
            yield path
        elif depth > 1:
            yield from _counts_under(path, depth - 1)


def _warn_of_failed_scenes(folder: Path) -> None:
    if not ((folder / _SCENE_RECORD).exists() and (folder / _SCENE_TABLES[0]).exists()):
        return
    columns = read_table(folder / _SCENE_TABLES[0]).columns
    if failed := [scene for scene, error in zip(columns.get("scene", ()), columns.get("error", ())) if error]:
        warn("scenes-not-counted", "{scenes} could not be counted, so no total includes them.", scenes=listed(failed))


def _with_usable_georeference(count: Count) -> Count:
    if count.grid.crs is None or count.grid.pixel_metres:
        return count
    warn(
        "georeference-unusable",
        "The georeference of {name} is no place on Earth, so lengths are in pixels.",
        name=count.source.name,
    )
    return replace(count, grid=replace(count.grid, crs=None))
