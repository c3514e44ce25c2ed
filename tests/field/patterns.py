"""Small fields in metres, and the stands that are found in them."""

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.field.stand import find_stand
from tools.point_patterns import CRS, ORIGIN, as_count


def lattice(row_spacing, spacing, rows, places, noise=0.015):
    x, y = np.meshgrid(np.arange(places) * spacing, np.arange(rows) * row_spacing)
    return np.column_stack([x.ravel(), y.ravel()]) + np.random.default_rng(0).normal(0, noise, (x.size, 2))


def boxes(*bounds):
    return Areas(shapely.box(*(np.array(bounds) + np.tile(ORIGIN, 2)).T), crs=CRS)


def stand_in(points, plots=None, **options):
    return find_stand(as_count(points, margin=20, widths=0.0), plots, **options)


def metres(stand, pixels):
    return stand.grid.to_map(pixels) - ORIGIN


def codes(stand):
    return {note.code for note in stand.notes}
