"""Telling the crop from false detections by how they are spaced, which a network does not look at.

Each detection has a score, and a distance to the nearest detection with a higher score (as in Rodriguez and Laio,
2014). A crop plant is about one planting distance from a surer plant. A leaf, a weed in the row or a second box on
one plant is both closer and less sure. A mixture of two Gaussians finds these two groups in each field.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit
from scipy.stats import multivariate_normal

from msdetect.core.plants import Plants

USUAL_SCORE = 0.2  # The fit starts from this threshold, which also decides where there are not two groups.
_FEWEST_DETECTIONS = 30
_NEIGHBOURS = 24
_FARTHEST = 0.85  # Distances are cut off at this quantile. Beyond it they reach other rows, and say nothing more.
_LEAST_VARIANCE = np.diag([0.003, 0.005])  # Of the distance's logarithm, and of the score's root.
_MOST_FALSE_SCORE = 0.27  # The mean of a group of false detections is under this,
_LEAST_FALSE_SPREAD = 1.25  # and the upper quartile of their distances is this many times the lower one.
_ITERATIONS = 30


def is_crop(found: Sequence[Plants]) -> list[np.ndarray]:
    """For the detections in each piece of one field, however faint, which of them are crop plants."""
    scores = np.concatenate([plants.scores for plants in found])
    distances = np.concatenate([distances_to_surer(plants) for plants in found])
    chosen = scores >= USUAL_SCORE
    if np.isfinite(distances).sum() >= _FEWEST_DETECTIONS:
        grouped = _crop_probability(distances, scores) > 0.5
        if 0 < grouped.mean() < 1 and _look_false(distances[~grouped], scores[~grouped]):
            chosen = grouped
    return np.split(chosen, np.cumsum([len(plants) for plants in found])[:-1])


def distances_to_surer(plants: Plants) -> np.ndarray:
    """From each detection to the nearest one with a higher score; infinite where none of its neighbours has one."""
    distances, neighbours = KDTree(plants.centres).query(plants.centres, _NEIGHBOURS)
    is_surer = np.append(plants.scores, 0)[neighbours] > plants.scores[:, None]
    return distances.min(axis=1, where=is_surer, initial=np.inf)


def _look_false(distances: np.ndarray, scores: np.ndarray) -> bool:
    """The fit finds two groups even in a clean field. One that is sure, or evenly spaced, is part of the crop."""
    lower, upper = np.quantile(distances, (0.25, 0.75), method="lower")
    return bool(scores.mean() <= _MOST_FALSE_SCORE and upper >= _LEAST_FALSE_SPREAD * lower)


def _crop_probability(distances: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Expectation-maximisation, starting from the scores alone."""
    farthest = min(np.quantile(distances, _FARTHEST, method="lower"), distances[np.isfinite(distances)].max())
    points = np.column_stack([np.log(np.maximum(np.minimum(distances, farthest), 2)), np.sqrt(scores)])
    prior = np.log(scores / USUAL_SCORE)  # In log odds. Without it the fit may settle on a split among sure plants.
    probability = expit(4 * prior)
    for _ in range(_ITERATIONS):
        probability = expit(prior + _log_density(points, probability) - _log_density(points, 1 - probability))
    return probability


def _log_density(points: np.ndarray, membership: np.ndarray) -> np.ndarray:
    weights = membership + 1e-6
    spread = np.cov(points.T, aweights=weights, bias=True) + _LEAST_VARIANCE
    return multivariate_normal.logpdf(points, np.average(points, 0, weights), spread) + np.log(weights.mean())
