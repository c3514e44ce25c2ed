"""A field's stand from photographs that cover it or only sample it, without stitching them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.grid import reproject
from msdetect.field.ground import SQUARE_METRES

GPS_REACH = 5.0  # Metres. A drone's GPS seldom moves a photograph further than this.
_CELLS = 28  # Along each side of a photograph.
_MIN_SHARE_INSIDE = 0.25  # A photograph with less of its ground in the field does not stand for the ground around it.
_BARE_SHARE = 0.5  # Ground with less than this share of the field's density lies beyond the crop.
_NEIGHBOURS = 4
_ONE_FIELD_DEGREES = 0.2  # About 20 km.


@dataclass(frozen=True, eq=False)
class Sample:
    """What scouting needs of one photograph's count: the crop's plants and the square metres in each of its cells."""

    name: str
    crs: str
    outline: shapely.Geometry
    centres: np.ndarray
    plants: np.ndarray
    areas: np.ndarray
    frame: shapely.Geometry  # The whole photograph. `outline` is without any part that shows no ground.
    cell_area: float

    @classmethod
    def of(cls, count: Count) -> "Sample":
        """`count` must have a place on Earth."""
        grid, covered = count.grid, count.covered.union()
        assert grid.crs and grid.pixel_metres
        # A plant that the photograph's edge cuts is often missed, or is counted although its centre lies beyond.
        edge = min(float(np.median(count.plants.sizes)), grid.width / 10, grid.height / 10) if count.plants else 0
        across, down = (np.linspace(edge, side - edge, _CELLS + 1) for side in (grid.width, grid.height))
        (left, top), (right, bottom) = (np.meshgrid(across[end], down[end], indexing="ij") for end in np.s_[:-1, 1:])
        cells = shapely.box(left, top, right, bottom).ravel()
        is_whole = covered.area >= grid.width * grid.height - 1
        areas = shapely.area(cells if is_whole else shapely.intersection(cells, covered))
        if count.count_map is None:
            points, weights = count.plants.centres[count.is_crop] if count.plants else np.empty((0, 2)), None
        else:
            rows, columns = np.indices(count.count_map.values.shape).reshape(2, -1)
            points = np.minimum((np.column_stack([columns, rows]) + 0.5) * count.count_map.cell, grid.window[2:])
            weights = count.count_map.values.ravel()
        plants = np.histogram2d(points[:, 0], points[:, 1], bins=(across, down), weights=weights)[0].ravel()
        centres = grid.to_map(np.column_stack([(left + right).ravel(), (top + bottom).ravel()]) / 2)
        outline, frame = shapely.transform([covered, shapely.box(*grid.window)], grid.to_map)
        pixel = math.prod(grid.pixel_metres)
        return cls(count.source.name, grid.crs, outline, centres, plants, areas * pixel, frame, cells[0].area * pixel)

    def in_crs(self, crs: str) -> "Sample":
        move = partial(reproject, source=self.crs, target=crs)
        outline, frame = shapely.transform([self.outline, self.frame], move)
        return replace(self, crs=crs, outline=outline, frame=frame, centres=move(self.centres))

    def filled(self) -> "Sample":
        """With any part that shows no ground taken as bare ground."""
        return replace(self, outline=self.frame, areas=np.full_like(self.areas, self.cell_area))


@dataclass(frozen=True, eq=False)
class Scouting:
    """Densities are plants per hectare, and areas are hectares. Shapes are in `crs`, whose unit is the metre.

    `interval` is the 95% interval of `density` for the ground that no photograph shows. It does not include the model's
    own error, and is None if the photographs are too few.
    """

    density: float
    interval: tuple[float, float] | None
    seen_area: float  # The ground in the photographs, each piece once.
    crs: str
    boundary: shapely.Geometry | None
    names: list[str]  # These and the next have an item for each photograph that shows enough of the field.
    outlines: np.ndarray
    densities: np.ndarray
    zones: np.ndarray  # The ground that is nearest to each.

    @property
    def area(self) -> float | None:
        return None if self.boundary is None else self.boundary.area / SQUARE_METRES["ha"]

    @property
    def total(self) -> float | None:
        return None if self.area is None else self.density * self.area

    def area_below(self, density: float) -> float:
        """The hectares whose nearest photograph has fewer plants per hectare than this."""
        return float(shapely.area(self.zones[self.densities < density]).sum()) / SQUARE_METRES["ha"]


def is_placed_photograph(count: Count) -> bool:
    """Whether it is the count of a photograph with a scale and a GPS position, as scouting needs."""
    return bool(count.details.get("is_photograph")) and count.grid.is_on_earth


def is_one_field(positions: np.ndarray) -> bool:
    """Whether photographs at these (n, 2) longitudes and latitudes are near enough to each other to be of one field."""
    return bool(np.ptp(positions, axis=0).max() <= _ONE_FIELD_DEGREES)


def scout(counts: Sequence[Count], boundary: Areas | None = None) -> Scouting:
    """A field's plants per hectare from the counts of its photographs, and its total if it has a boundary.

    `boundary` is in map coordinates; by default it is the one with which the photographs were counted. Counts that are
    not of photographs with a scale and a GPS position are passed over. Raises `InputError` if that leaves none.
    """
    if not (counts := list(filter(is_placed_photograph, counts))):
        raise InputError("None of these counts is of a photograph with a scale and a GPS position.")
    if boundary is None and counts[0].boundary is not None:
        boundary = counts[0].boundary.on_map(counts[0].grid)
    return estimate([Sample.of(count) for count in counts], boundary)


def estimate(samples: Sequence[Sample], boundary: Areas | None = None) -> Scouting:
    """The density of a field from its photographs, and its total if it has a `boundary` in map coordinates.

    Ground that several photographs show takes their mean. Ground inside the boundary that none shows takes the density
    of the nearest. Raises `InputError` if no photograph shows any of the field.
    """
    crs = samples[0].crs
    samples = [sample.in_crs(crs) for sample in samples]
    field = None
    if boundary is not None:
        field = shapely.transform(boundary.union(), partial(reproject, source=boundary.crs, target=crs))
    cells = _Cells(samples)
    is_sure = cells.all if field is None else cells.inside(field)
    seen_density = cells.density(is_sure)
    if field is not None and cells.density_beyond(field) < _BARE_SHARE * seen_density:
        cells = _Cells([sample.filled() for sample in samples])
        seen_density, is_sure = _allowing_for_gps(cells, field)
    outlines, sure_areas = cells.outlines, (cells.areas * is_sure).sum(axis=1)
    shares = sure_areas / [sample.frame.area for sample in samples]
    if not shares.any():
        raise InputError("No photograph shows any ground inside the boundary. Check that they are of the same field.")
    used = np.flatnonzero(shares >= min(_MIN_SHARE_INSIDE, shares.max() / 2))
    densities = (cells.plants * is_sure).sum(axis=1)[used] / sure_areas[used]

    seen = shapely.union_all(outlines)
    ground = seen if field is None else field
    zones = _zones(outlines[used], ground)
    unseen = shapely.area([zone - shapely.union_all(outlines[near]) for zone, near in _touching(zones, outlines)])
    seen_area = float(ground.area - unseen.sum())
    # The field's edge may be thinner than its inside. That is known as far as the field is photographed.
    with_edge = 1 + (seen_density / (cells.density(is_sure) or 1) - 1) * seen_area / ground.area
    density = float(seen_density * seen_area + with_edge * unseen @ densities) / ground.area

    sizes = shapely.area(zones)
    if field is None:  # The field is then taken to reach as far as the photographs do.
        unseen = sizes * (1 - seen.area / seen.convex_hull.area)
    margin = _margin(outlines[used], densities, sizes / ground.area, unseen / ground.area)
    hectare = SQUARE_METRES["ha"]
    return Scouting(
        density=density * hectare,
        interval=None if margin is None else (max(density - margin, 0) * hectare, (density + margin) * hectare),
        seen_area=seen_area / hectare,
        crs=crs,
        boundary=field,
        names=[samples[index].name for index in used],
        outlines=outlines[used],
        densities=densities * hectare,
        zones=zones,
    )


class _Cells:
    """The cells of all the photographs, as arrays of (photographs, cells). Those on one spot share its weight."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.outlines = outlines = np.array([sample.outline for sample in samples], object)
        self._centres = np.array([sample.centres for sample in samples])
        self.plants, self.areas = np.array([s.plants for s in samples]), np.array([s.areas for s in samples])
        self.all = self.areas > 0
        shapely.prepare(outlines)
        self._weights = np.empty(self.areas.shape)
        for index, (_, near) in enumerate(_touching(outlines, outlines)):
            others = shapely.contains_xy(outlines[near[near != index], None], *self._centres[index].T)
            self._weights[index] = 1 / (1 + others.sum(axis=0))

    def inside(self, shape: shapely.Geometry) -> np.ndarray:
        shapely.prepare(shape)
        return self.all & shapely.contains_xy(shape, self._centres[..., 0], self._centres[..., 1])

    def area(self, chosen: np.ndarray) -> float:
        return float(self.areas[chosen] @ self._weights[chosen])

    def density(self, chosen: np.ndarray) -> float:
        return float(self.plants[chosen] @ self._weights[chosen]) / max(self.area(chosen), 1e-9)

    def density_beyond(self, field: shapely.Geometry) -> float:
        """Of the ground around the field that is too far out to be the field, misplaced. NaN if none is seen."""
        near = self.inside(field.buffer(GPS_REACH))
        beyond = self.inside(field.buffer(3 * GPS_REACH)) & ~near
        if self.area(beyond) < 0.1 * self.area(near & ~self.inside(field)):
            beyond = self.all & ~self.inside(field.buffer(GPS_REACH / 2))
        return self.density(beyond) if beyond.any() else math.nan


def _allowing_for_gps(cells: _Cells, field: shapely.Geometry) -> tuple[float, np.ndarray]:
    """The density of the photographed part of a field whose crop ends at its boundary, and the cells surely in it.

    GPS error moves some of its plants outside and as much bare ground inside. So the plants just outside, less those
    that the ground further out would have, are given back to the field.
    """
    inside, core = cells.inside(field), cells.inside(field.buffer(-GPS_REACH / 2))
    rim = cells.inside(field.buffer(GPS_REACH)) & ~inside
    moved_out = (cells.density(rim) - cells.density_beyond(field)) * cells.area(rim)
    has_core = cells.area(core) > cells.area(inside) / 4
    return cells.density(inside) + moved_out / cells.area(inside), core if has_core else inside


def _touching(shapes: np.ndarray, others: np.ndarray) -> list[tuple[shapely.Geometry, np.ndarray]]:
    tree = shapely.STRtree(others)
    return [(shape, tree.query(shape, "intersects")) for shape in shapes]


def _zones(outlines: np.ndarray, ground: shapely.Geometry) -> np.ndarray:
    """The part of the ground that is nearest to each photograph's centre."""
    if len(outlines) == 1:
        return np.array([ground], object)
    centres = shapely.get_coordinates(shapely.centroid(outlines))
    centres += np.random.default_rng(0).normal(0, 0.01, centres.shape)  # A hovering drone repeats its position.
    cells = shapely.voronoi_polygons(shapely.multipoints(centres), extend_to=ground, ordered=True)
    return shapely.intersection(shapely.make_valid(shapely.get_parts(cells)), ground)


def _margin(outlines: np.ndarray, densities: np.ndarray, shares: np.ndarray, unseen: np.ndarray) -> float | None:
    """Half the 95% interval. `shares` and `unseen` are each photograph's zone and its unseen part, as shares of all.

    A photograph differs from its zone about as much as from its neighbours. The usual formula, which compares it with
    the whole field, is far too wide for photographs that are spread evenly.
    """
    centres = shapely.get_coordinates(shapely.centroid(outlines))
    # Photographs that overlap, as along one line of flight, err together and so are one sample.
    patches = shapely.get_parts(shapely.union_all(shapely.convex_hull(outlines)))
    if _NEIGHBOURS <= len(patches) < len(outlines):
        patch = shapely.STRtree(patches).nearest(shapely.points(centres))
        weights = (patch == np.unique(patch)[:, None]) * (shares + 1e-12)
        means = weights / weights.sum(axis=1, keepdims=True)
        centres, densities, shares, unseen = (
            means @ centres,
            means @ densities,
            weights.sum(axis=1),
            (weights > 0) @ unseen,
        )
    if len(centres) < _NEIGHBOURS:
        return None
    nearest = np.array([np.argsort(np.hypot(*(centres - centre).T))[1 : _NEIGHBOURS + 1] for centre in centres])
    variances = (densities - densities[nearest].mean(axis=1)) ** 2 / (1 + 1 / nearest.shape[1])
    terms = shares * np.maximum(unseen, 0)
    # Each photograph is also its neighbours' neighbour, which costs a third of the degrees of freedom.
    freedom = 2 / 3 * terms.sum() ** 2 / max((terms**2).sum(), 1e-30)
    return _student_95(max(freedom, 2)) * math.sqrt(terms @ variances)


def _student_95(freedom: float) -> float:
    """Student's t for a two-sided 95% interval, by Fisher's series, so that counting need not load SciPy."""
    z = NormalDist().inv_cdf(0.975)
    series = (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + sum(term / freedom**power for power, term in enumerate(series, 1))
