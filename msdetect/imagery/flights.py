"""A flight's mosaics as one scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from affine import Affine

from msdetect.core.bands import COLOUR, NARROW, NARROW_TWIN
from msdetect.core.errors import InputError
from msdetect.core.grid import Grid
from msdetect.imagery.scene import Scene
from msdetect.rasters.datasets import reserve_block_cache
from msdetect.rasters.layers import Layer
from msdetect.rasters.warp import footprint
from msdetect.registration.layers import likeness_to_green, registered

_BLOCK = (512, 512)
_CACHED_ROWS = 1536
_NEIGHBOUR_BYTES = 24 << 20  # A warped window shares the blocks at its edges with the next.


@dataclass(frozen=True, eq=False, kw_only=True)
class _SomeBands(Layer):
    chosen: tuple[str, ...]

    @property
    def bands(self) -> tuple[str, ...]:
        return self.chosen


def open_flight(path: Path, layers: Sequence[Layer]) -> Scene:
    """Mosaics on the coarsest one's grid, each aligned to the colour mosaic, or else to green."""
    layers = _without_twins(sorted(layers, key=_rank))
    grid = common_grid(layers)
    # A file in strips is decoded across its whole width, so the strips must last while windows move along them.
    in_strips = [layer.raster for layer in layers if layer.raster.block[0] == layer.raster.grid.width]
    strips = sum(_CACHED_ROWS * r.grid.width * sum(t.itemsize for t in r.dtypes) for r in in_strips)
    reserve_block_cache(_NEIGHBOUR_BYTES + strips)
    return Scene(
        path=path,
        files=tuple(file for layer in layers for file in layer.raster.files),
        bands=in_usual_order([band for layer in layers for band in layer.bands]),
        grid=grid,
        layers=registered(grid, layers),
        flight=layers[0].raster.path.resolve(),
        block=_BLOCK,
        date=next(filter(None, (layer.raster.date for layer in layers)), None),
    )


def split_by_band(scene: Scene, align: bool = True) -> Scene:
    """The same scene with a layer for each band, so that bands stored in one file are aligned to each other too.

    The bands of a colour camera stay together.
    """
    parts: list[Layer] = []
    for layer in scene.layers:
        is_colour_only = set(layer.bands) <= set(COLOUR)
        colour = tuple(band for band in layer.bands if band in COLOUR and (is_colour_only or layer.is_8_bit(band)))
        groups = [colour] * bool(colour) + [(band,) for band in layer.bands if band not in colour]
        parts += [_SomeBands(layer.raster, layer.names, layer.once_8_bit, chosen=group) for group in groups]
    parts.sort(key=lambda part: (part.raster is not scene.layers[0].raster, _rank(part)))
    return replace(scene, layers=registered(scene.grid, parts) if align else parts)


def in_usual_order(bands: Sequence[str]) -> tuple[str, ...]:
    """Colour first, then narrow bands by wavelength, then any others."""
    usual = [band for band in (*COLOUR, *NARROW) if band in bands]
    return tuple(dict.fromkeys([*usual, *bands]))


def common_grid(layers: Sequence[Layer]) -> Grid:
    """The coarsest layer's grid, cut to the ground that all cover."""
    rasters = [layer.raster for layer in layers]
    if len({(raster.is_placed, raster.grid.crs is None) for raster in rasters}) > 1:
        lost = min(rasters, key=lambda raster: (raster.is_placed, raster.grid.crs is not None))
        raise InputError(f"{lost.path} has no georeference, but other bands have. Export it again as a GeoTIFF.")
    if not rasters[0].is_placed and len({raster.grid for raster in rasters}) > 1:
        raise InputError(
            f"{rasters[0].path} and the other bands differ in size and have no georeference. Export them as GeoTIFFs."
        )
    areas = [_pixel_area(raster.grid, rasters[0].grid) for raster in rasters]
    grid = next(raster.grid for raster, area in zip(rasters, areas) if area > 0.99 * max(areas))
    shared = grid.window
    for raster in rasters:
        shared = shared.intersection(footprint(raster.grid, grid))
        if shared.is_empty:
            raise InputError(f"{raster.path} does not overlap the other bands. Check that they are of one flight.")
    return grid.crop(shared)


def at_resolution(grid: Grid, metres: float, path: Path) -> Grid:
    """The same ground in square pixels of another size."""
    if grid.pixel_metres is None:
        raise InputError(f"{path} has no georeference, so its pixels have no size in metres. Leave out --resolution.")
    steps = grid.transform.column_vectors[:2]
    on_map = [(x * x + y * y) ** 0.5 for x, y in steps]
    # Where the map's unit is the metre, give the very number asked for, whatever the projection's slight scale.
    is_metric = abs(on_map[0] / grid.pixel_metres[0] - 1) < 0.01
    across, down = (metres / side for side in (on_map if is_metric else grid.pixel_metres))
    width, height = max(1, round(grid.width / across)), max(1, round(grid.height / down))
    return Grid(width, height, grid.transform @ Affine.scale(across, down), grid.crs)


def _pixel_area(grid: Grid, other: Grid) -> float:
    if grid.crs == other.crs:
        return abs(grid.transform.determinant / other.transform.determinant)
    (width, height), (other_width, other_height) = grid.pixel_metres or (1, 1), other.pixel_metres or (1, 1)
    return width * height / (other_width * other_height)


def _rank(layer: Layer) -> tuple[int, int]:
    return min(map(likeness_to_green, layer.bands)), len(layer.bands)


def _without_twins(layers: Sequence[Layer]) -> list[Layer]:
    """Beside a colour mosaic, the R, G and B of a multispectral one are its narrow bands."""
    owners: dict[str, Layer] = {}
    for layer in layers:
        if set(layer.bands) & set(owners) & set(COLOUR) and set(layer.bands) - set(COLOUR):
            layer = replace(layer, names=tuple(NARROW_TWIN.get(name, name) for name in layer.names))
        for band in layer.bands:
            if owners.setdefault(band, layer) is not layer:
                raise InputError(
                    f"{owners[band].raster.path} and {layer.raster.path} both hold the band {band}. "
                    "Give `msdetect stack` just one file for each band."
                )
    return list(dict.fromkeys(owners.values()))
