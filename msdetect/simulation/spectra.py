"""Reflectance of the things in a field, in the order blue, green, red, red edge, near infrared."""

import numpy as np
from numpy.random import Generator


def spectrum(blue: float, green: float, red: float, edge: float, infrared: float) -> np.ndarray:
    return np.array([blue, green, red, edge, infrared], np.float32)


LOAM = spectrum(0.075, 0.11, 0.15, 0.19, 0.23)
STRAW = spectrum(0.19, 0.28, 0.36, 0.42, 0.48)
STONE = spectrum(0.24, 0.27, 0.29, 0.31, 0.33)
BLACK_FILM = spectrum(0.038, 0.035, 0.033, 0.036, 0.04)
WHITE_FILM = spectrum(0.5, 0.5, 0.49, 0.5, 0.52)
SILVER_FILM = spectrum(0.25, 0.23, 0.21, 0.21, 0.22)
YELLOW_LEAF = spectrum(0.05, 0.27, 0.25, 0.44, 0.5)
SKY_LIGHT = spectrum(1.25, 1.0, 0.88, 0.95, 1.1)  # Shade is blue, and leaves scatter infrared into it.


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_soil(rng: Generator) -> np.ndarray:
    """From black peat to pale sand, and from grey to red."""
    green, redness = log_uniform(rng, 0.035, 0.3), 1.0 + 1.5 * rng.beta(1.2, 3.4)
    blueness = redness ** -rng.uniform(0.2, 1.6) * rng.uniform(0.78, 1.0)
    red, rise = green * redness, rng.uniform(1.08, 1.6)
    return spectrum(green * blueness, green, red, red * (1 + rise) / 2, red * rise)


def random_leaf(rng: Generator) -> np.ndarray:
    """From dark blue-green to pale yellow-green."""
    green, infrared = log_uniform(rng, 0.06, 0.24), rng.uniform(0.35, 0.62)
    blue, red = green * rng.uniform(0.15, 0.6), green * rng.uniform(0.3, 0.78)
    return spectrum(blue, green, red, green + (infrared - green) * rng.uniform(0.4, 0.65), infrared)


def waxy_leaf(rng: Generator, leaf: np.ndarray) -> np.ndarray:
    """The leaf under a coat of wax, which turns it blue-grey, as on cabbage and olive."""
    wax = leaf[1] * log_uniform(rng, 0.3, 2.5)
    sheen = spectrum(rng.uniform(0.6, 0.9), 0.64, rng.uniform(0.44, 0.6), 0.4, 0.3)
    return leaf * spectrum(0.55, 0.55, 0.55, 0.7, 0.85) + wax * sheen


def red_leaf(rng: Generator) -> np.ndarray:
    red = rng.uniform(0.04, 0.12)
    return spectrum(red * rng.uniform(0.35, 0.75), red * rng.uniform(0.3, 0.6), red, 0.27, rng.uniform(0.4, 0.55))


def varied(rng: Generator, base: np.ndarray, count: int, brightness: float, hue: float) -> np.ndarray:
    """(count, 5) spectra around `base`. Infrared varies half as much as visible light."""
    level = rng.normal(0, brightness, (count, 1)) * (1, 1, 1, 0.7, 0.5)
    return base * np.exp(level + rng.normal(0, hue, (count, 1)) * (-0.5, 0.2, 1, 0.3, 0))
