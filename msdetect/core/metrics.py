"""How far predicted counts and positions are from the truth."""

import numpy as np
from numpy.typing import ArrayLike

_MATCH_BATCH = 1000


def count_errors(predicted: ArrayLike, actual: ArrayLike) -> dict[str, float | None]:
    """Errors of counts P against true counts G, one pair a plot. A figure with a zero denominator is None.

    `rmae` and `rrmse` are percentages of each plot's own G, and leave out plots where G is 0. `bias` is the mean
    of P - G, and `accuracy` is sum P / sum G. `r2` is 1 - SSE / SST; `r2_pearson`, the squared correlation,
    ignores bias.
    """
    p, g = np.asarray(predicted, float), np.asarray(actual, float)
    error = p - g
    relative = error[g > 0] / g[g > 0]
    return {
        "mae": float(np.abs(error).mean()),
        "rmse": float(np.sqrt((error**2).mean())),
        "rmae": float(100 * np.abs(relative).mean()) if len(relative) else None,
        "rrmse": float(100 * np.sqrt((relative**2).mean())) if len(relative) else None,
        "bias": float(error.mean()),
        "accuracy": float(p.sum() / g.sum()) if g.sum() else None,
        "r2": float(1 - (error**2).mean() / g.var()) if g.var() else None,
        "r2_pearson": float(np.corrcoef(p, g)[0, 1] ** 2) if g.var() and p.var() else None,
    }


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of (..., 4) boxes, which broadcast; 0 where both are empty."""

    def area(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.clip(high - low, 0, None).prod(axis=-1)

    shared = area(np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:]))
    union = area(first[..., :2], first[..., 2:]) + area(second[..., :2], second[..., 2:]) - shared
    return shared / np.maximum(union, 1e-12)


def match_points(first: np.ndarray, second: np.ndarray, radius: float) -> np.ndarray:
    """(m, 2) index pairs, one to one and within `radius`: the most pairs, and of those the closest."""
    from scipy.sparse import coo_array, eye_array, hstack
    from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
    from scipy.spatial import KDTree

    pairs = [np.empty((0, 2), int)]
    if not (len(first) and len(second)):
        return pairs[0]
    near = KDTree(first).sparse_distance_matrix(KDTree(second), radius, output_type="ndarray")
    # The solver's time grows as the square, so groups of points that share no partner go to it in batches.
    links = coo_array((np.ones(len(near)), (near["i"], len(first) + near["j"])), (len(first) + len(second),) * 2)
    group = connected_components(links, directed=False)[1]
    batch = (np.cumsum(np.bincount(group)) // _MATCH_BATCH)[group[near["i"]]]
    order = np.argsort(batch, kind="stable")
    for part in np.split(near[order], np.flatnonzero(np.diff(batch[order])) + 1) if len(near) else []:
        (ours, i), (theirs, j) = (np.unique(part[side], return_inverse=True) for side in "ij")
        # Whole-number costs keep the solver from cycling on rounding; a costly stand-in lets any point stay single.
        costs = hstack([coo_array((1 + np.round(1000 * part["v"] / radius), (i, j))), 1e5 * eye_array(len(ours))])
        rows, columns = min_weight_full_bipartite_matching(costs.tocsr())
        paired = columns < len(theirs)
        pairs.append(np.column_stack([ours[rows[paired]], theirs[columns[paired]]]))
    return np.vstack(pairs)
