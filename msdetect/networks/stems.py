"""Fitting a network's first convolution to other bands. It needs no torch."""

from collections.abc import Sequence

import numpy as np

from msdetect.core.bands import WAVELENGTH_NM

DETECTOR_STEM = "yolo.model.0.conv.weight"


def mixed_filters(filters: np.ndarray, own: Sequence[str], bands: Sequence[str]) -> np.ndarray:
    """(filters, own bands, height, width) weights, as weights for `bands`."""
    return np.einsum("oshw,st->othw", filters.astype(np.float32), band_mixture(own, bands), order="C")


def band_mixture(wanted: Sequence[str], present: Sequence[str]) -> np.ndarray:
    """(wanted, present) weights that make each wanted band from the present ones nearest in wavelength.

    Every present band has a share in some wanted band, so that none starts without a filter.
    """
    distance = np.array([[_distance(a, b) for b in present] for a in wanted])
    links = np.eye(len(present), dtype=np.float32)[distance.argmin(axis=1)]
    for unused in np.flatnonzero(links.sum(axis=0) == 0):
        links[distance[:, unused].argmin(), unused] = 1
    return links / links.sum(axis=1, keepdims=True)


def _distance(first: str, second: str) -> float:
    # An index is bright on leaves, as NIR is.
    a, b = (WAVELENGTH_NM.get(band, WAVELENGTH_NM["NIR"]) for band in (first, second))
    return 0.0 if first == second else 1.0 + abs(a - b)
