"""Facets on a surface, lit by the sun and the sky, seen from straight above."""

from dataclasses import dataclass

import cv2
import numpy as np

from msdetect.simulation.facets import Facets
from msdetect.simulation.spectra import SKY_LIGHT
from msdetect.simulation.surface import Surface

_SAMPLES = 2  # Along each side of a pixel.
_FRACTION_BITS = 4
_SHADOW_STEPS = 14


@dataclass(frozen=True)
class Light:
    azimuth: float  # The direction towards the sun, in radians from x towards y.
    shadow: float  # A shadow's length over the height of what casts it.
    sun: float  # Direct light's share: 0 is overcast.
    tallest: float  # Nothing casts a longer shadow than a thing of this height.
    hollow: float  # Depth at which a gap between leaves loses much of its light.
    contact: float = 0.0  # How much darker it is right beside a higher leaf or straw.
    rim: float = 0.0  # How much brighter the edge of a facet is; darker if negative.

    def reach(self, pixel: float) -> int:
        """The pixels over which one thing can darken another."""
        return int(max(self.tallest * self.shadow, self.hollow) / pixel) + 5


def render(surface: Surface, facets: Facets, light: Light) -> np.ndarray:
    """Apparent reflectance (5, h, w): level ground in full light keeps its own."""
    towards = light.shadow * np.array([np.cos(light.azimuth), np.sin(light.azimuth)], np.float32)
    shown = _in_view(surface, facets)
    facing = np.clip((1 + shown.tilts @ towards) / np.sqrt(1 + (shown.tilts**2).sum(axis=1)), 0.1, 1.7)
    table = np.zeros((len(facing) + 1, 8), np.float32)  # Row 0 is bare ground.
    table[1:] = np.column_stack([shown.spectra, shown.heights, facing, np.ones(len(facing))])

    owners = _paint(surface, shown)
    samples = [owners[row::_SAMPLES, column::_SAMPLES] for row in range(_SAMPLES) for column in range(_SAMPLES)]
    table /= len(samples)
    mixed = table.take(samples[0], axis=0)
    for sample in samples[1:]:
        mixed += table.take(sample, axis=0)
    *bands, height, lit, cover = cv2.split(mixed)

    bare = 1 - cover
    slope = sum(
        cv2.Sobel(surface.relief, -1, *axis, scale=float(share) / 8 / surface.pixel)
        for axis, share in zip(((1, 0), (0, 1)), towards)
    )
    lit += bare * np.clip(1 - slope, 0.1, 1.8)
    lit *= light.sun * (1 - _shadows(height / np.maximum(cover, 0.25), cover, light, surface.pixel))
    depth = cv2.blur(height, (2 * round(light.hollow / surface.pixel) + 3,) * 2) - height
    open_sky = np.exp(np.clip(depth / -light.hollow, -1.2, 0.15))
    if light.contact:
        below = np.clip((cv2.GaussianBlur(height, (0, 0), 1.1) - height) / (0.04 * light.tallest), -0.3, 1.5)
        open_sky *= np.exp(-light.contact * below)
    lit *= np.sqrt(open_sky)
    open_sky *= 1 - light.sun
    if light.rim:
        is_edge = (samples[0] != samples[-1]) | (samples[1] != samples[-2])
        bands = [band * (1 + np.float32(light.rim) * is_edge) for band in bands]
    return np.stack(
        [
            (band + bare * ground) * (lit + open_sky * sky)
            for band, ground, sky in zip(bands, surface.reflectance, SKY_LIGHT.tolist())
        ]
    )


def _in_view(surface: Surface, facets: Facets) -> Facets:
    """The facets that touch the window, lowest first."""
    left, top, right, bottom = np.multiply(surface.window, surface.pixel)
    bounds = facets.bounds
    seen = np.flatnonzero((bounds[2] >= left) & (bounds[3] >= top) & (bounds[0] <= right) & (bounds[1] <= bottom))
    return facets[seen[np.argsort(facets.heights[seen], kind="stable")]]


def _paint(surface: Surface, facets: Facets) -> np.ndarray:
    """For each sample, the number of the top facet, counted from 1."""
    owners = np.zeros((surface.window.height * _SAMPLES, surface.window.width * _SAMPLES), np.int32)
    unit = 1 << _FRACTION_BITS
    outlines = np.rint(facets.outlines * (_SAMPLES * unit / surface.pixel) - unit / 2).astype(np.int32)
    outlines -= np.array(surface.window[:2], np.int32) * _SAMPLES * unit
    for number, outline in enumerate(outlines, 1):
        cv2.fillConvexPoly(owners, outline, number, cv2.LINE_8, _FRACTION_BITS)
    return owners


def _shadows(height: np.ndarray, cover: np.ndarray, light: Light, pixel: float) -> np.ndarray:
    """The share of sunlight that each pixel loses, found by stepping along the ray towards the sun."""
    longest = max(1.0, light.tallest * light.shadow / pixel)
    margin = int(longest) + 1
    tops, opacity = (cv2.copyMakeBorder(a, *[margin] * 4, cv2.BORDER_CONSTANT) for a in (height, cover))
    undersides = tops * 0.5  # Light passes below a leaf.
    shade = np.zeros_like(height)
    rows, columns = height.shape
    for distance in np.unique(np.rint(longest * np.linspace(0, 1, _SHADOW_STEPS + 1) ** 1.4).clip(1)).tolist():
        x, y = (margin + round(distance * f(light.azimuth)) for f in (np.cos, np.sin))
        there = np.s_[y : y + rows, x : x + columns]
        ray = height + distance * pixel / light.shadow
        np.maximum(shade, opacity[there] * ((tops[there] > ray) & (undersides[there] < ray)), out=shade)
    return cv2.GaussianBlur(shade, (0, 0), 0.7)
