"""A stand's tables of blocks, rows and gaps, from the places in its rows."""

import cv2
import numpy as np
import shapely

from msdetect.core.grid import LONGITUDE_LATITUDE, Grid
from msdetect.field.ground import pixel_size
from msdetect.field.plane import as_complex, as_points, ranks_in_runs
from msdetect.field.planting import Places, PlantedBlock
from msdetect.field.spans import Status
from msdetect.field.stand_map import Blocks, Gaps, Rows


class StandTables:
    """Each table of a stand. Rows and blocks that have no place on sown ground are left out."""

    def __init__(self, places: Places, blocks: list[PlantedBlock], grid: Grid) -> None:
        self._places, self._grid = places, grid
        self._spacing = np.concatenate([block.spacings for block in blocks])[places.kind]
        self._row_spacings = np.array([block.row_spacing for block in blocks])
        self._is_planted = places.status < Status.UNCERTAIN
        self._goes_on = np.r_[(np.diff(places.row) == 0) & (np.diff(places.line) == 0), False]
        self._steps = np.r_[np.diff(places.position), 0] * self._goes_on
        self._is_linked = self._goes_on & self._is_planted & np.roll(self._is_planted, -1)
        self.row, self._first_of_row = _renumbered(places.row, self._is_planted)
        self._block, self._first_of_block = _renumbered(places.kind, self._is_planted)

    def points(self, status: Status) -> np.ndarray:
        """The pixel positions of the places that have a status."""
        return self._pixels(self._places.position[self._places.status == status])

    def distances_to_next(self) -> np.ndarray:
        """For each place with a plant, the distance to the next plant, unless unsown ground lies between them."""
        plants = np.flatnonzero(self._places.status == Status.PLANT)
        breaks = np.add.reduceat(~self._is_linked, plants)
        return np.where(breaks > 0, np.nan, np.add.reduceat(np.abs(self._steps), plants))

    def rows(self, has_plots: bool) -> Rows:
        first, last = self._runs(self._is_planted)
        row, size = self.row[first], len(self._first_of_row)
        lengths = np.where(self._is_linked, np.abs(self._steps), self._spacing)
        plot = self._places.parcel[self._first_of_row] if has_plots else np.full(size, -1)
        order = np.argsort(plot, kind="stable")
        number = np.empty(size, int)
        number[order] = np.arange(size) - np.searchsorted(plot[order], plot[order]) + 1
        plants, missing = self._tally(self.row, size)
        return Rows(
            shapely.multilinestrings(self._lines(first, last), indices=row),
            self._block[self._first_of_row],
            plot,
            number,
            plants,
            missing,
            np.bincount(self.row[self._is_planted], lengths[self._is_planted], size),
        )

    def gaps(self) -> Gaps:
        first, last = self._runs(self._places.status == Status.MISSING)
        start, end = self._ends(first, last)
        ends = np.stack([self._pixels(start), self._pixels(end)], axis=1)
        return Gaps(ends, self.row[first], last - first + 1, np.abs(end - start))

    def blocks(self) -> Blocks:
        size, outlines, directions, rows = len(self._first_of_block), [], [], []
        spacings = self._row_spacings[self._places.block[self._first_of_block]]
        for number, spacing in enumerate(spacings):
            is_member = (self._block == number) & self._is_planted
            points = as_points(self._places.position[is_member])
            hull = shapely.multipoints(
                points[cv2.convexHull(points.astype("f4"), returnPoints=False)[:, 0]]
            ).convex_hull
            outlines.append(hull.buffer(spacing / 2, join_style="mitre", mitre_limit=1.5))
            heading = np.sqrt(np.sum(self._places.heading[is_member].astype(complex) ** 2))
            directions.append(self._bearing(points.mean(axis=0), heading))
            rows.append(np.ptp(self.row[is_member]) + 1)
        return Blocks(
            shapely.transform(outlines, lambda points: points / pixel_size(self._grid)),
            np.array(directions),
            np.where(np.array(rows) > 1, spacings, np.nan),
            self._spacing[self._first_of_block],
            *self._tally(self._block, size),
        )

    def uncertain_ground(self) -> np.ndarray:
        first, last = self._runs(self._places.status == Status.UNCERTAIN)
        if not len(first):
            return np.empty(0, object)
        scale = pixel_size(self._grid)
        lines = shapely.transform(self._lines(first, last), lambda points: points * scale)
        strips = shapely.buffer(lines, 0.6 * self._row_spacings[self._places.block[first]], cap_style="flat")
        return shapely.transform(shapely.get_parts(shapely.union_all(strips)), lambda points: points / scale)

    def _pixels(self, positions: np.ndarray) -> np.ndarray:
        return as_points(positions) / pixel_size(self._grid)

    def _tally(self, group: np.ndarray, size: int) -> list[np.ndarray]:
        return [np.bincount(group[self._places.status == s], minlength=size) for s in (Status.PLANT, Status.MISSING)]

    def _runs(self, is_chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and last of each unbroken run of chosen places in a row."""
        continues = self._goes_on & is_chosen & np.roll(is_chosen, -1)
        return np.flatnonzero(is_chosen & ~np.roll(continues, 1)), np.flatnonzero(is_chosen & ~continues)

    def _ends(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where runs begin and end: half a spacing from the places beside them, or else beyond their own."""
        half = self._spacing[first] / 2
        reach = [
            np.where(step == 0, half, np.maximum(np.abs(step) - half, half / 2))
            for step in self._steps[[first - 1, last]]
        ]
        position, heading = self._places.position, self._places.heading
        return position[first] - heading[first] * reach[0], position[last] + heading[last] * reach[1]

    def _lines(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """A line in pixels along each run, with a vertex every few row spacings."""
        places = self._places
        stride = (2 * self._row_spacings[places.block[first]] / self._spacing[first]).astype(int).clip(1)
        run, rank = ranks_in_runs((last - first - 1) // stride + 2 + (first == last))
        vertices = places.position[np.minimum(first[run] + rank * stride[run], last[run])]
        vertices[rank == 0] -= places.heading[first] * self._spacing[first] / 2
        vertices[np.roll(rank == 0, -1)] += places.heading[last] * self._spacing[last] / 2
        return shapely.linestrings(self._pixels(vertices), indices=run)

    def _bearing(self, middle: np.ndarray, heading: complex) -> float:
        """Degrees clockwise from north, or from the top of an image that has no place on Earth."""
        if not self._grid.is_on_earth:
            return float(np.degrees(np.angle(heading)) + 90) % 180
        ends = self._pixels(as_complex(middle[None]) + np.array([0, heading / abs(heading) if heading else 1]))
        longitude, latitude = self._grid.to_map(ends, LONGITUDE_LATITUDE).T
        east = np.diff(longitude)[0] * np.cos(np.radians(latitude[0]))
        return float(np.degrees(np.arctan2(east, np.diff(latitude)[0]))) % 180


def _renumbered(labels: np.ndarray, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number from 0 the labels that the used places have. Also gives the first used place of each."""
    used = np.flatnonzero(is_used)
    first = np.full(labels.max() + 1, -1)
    first[labels[used[::-1]]] = used[::-1]
    return (np.cumsum(first >= 0) - 1)[labels], first[first >= 0]
