"""A smooth surface through noisy displacements on a lattice."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

_TENSION = 0.02  # Levels the surface off far from any match, where bending alone would let it run on.
_REWEIGHTINGS = 2


def with_support(offsets: np.ndarray, trusted: np.ndarray, tolerance: float) -> np.ndarray:
    """The trusted nodes that two neighbours agree with. A chance match stands alone."""
    rows, columns = trusted.shape
    padded = np.pad(np.where(trusted[..., None], offsets, np.nan), ((1, 1), (1, 1), (0, 0)), constant_values=np.nan)
    agreeing = sum(
        np.linalg.norm(padded[y : y + rows, x : x + columns] - offsets, axis=-1) < tolerance
        for y in range(3)
        for x in range(3)
    )
    return trusted & (agreeing > min(2, trusted.size // 4))


def fit_surface(offsets: np.ndarray, weights: np.ndarray, stiffness: float) -> np.ndarray:
    """A thin plate through (rows, columns, 2) offsets, which lets go of those that lie far from it."""
    penalty = stiffness * _bending(*weights.shape)
    values, trust = offsets.reshape(-1, 2), weights.ravel()
    surface = np.zeros_like(values)
    for attempt in range(_REWEIGHTINGS):
        # A stiff first fit keeps an outlier from pulling it over.
        system = (penalty * (1 if attempt else 10) + sparse.diags_array(trust + 1e-6)).tocsc()
        # Dense solvers start BLAS threads, which take many times as long while our own threads fill the cores.
        surface = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(trust[:, None] * values)
        misfit = np.linalg.norm(values - surface, axis=1)
        scale = max(0.5, 3 * float(np.median(misfit[weights.ravel() > 0])))
        trust = weights.ravel() / (1 + (misfit / scale) ** 2) ** 2
    return surface.reshape(offsets.shape)


def resample(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Cubic interpolation of (rows, columns, 2) values at fractional indices; linear beyond the ends."""
    down, across = _cubic(rows, values.shape[0]), _cubic(columns, values.shape[1])
    planes = [(across @ (down @ values[..., axis]).T).T for axis in (0, 1)]
    return np.stack(planes, axis=-1).astype(np.float32)


def _cubic(positions: np.ndarray, count: int) -> sparse.sparray:
    """Catmull-Rom weights, which unlike OpenCV's cubic reproduce a slope exactly."""
    distance = np.abs(positions[:, None] - np.arange(-3, count + 3))
    near, far = (1.5 * distance - 2.5) * distance**2 + 1, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    extended = np.pad(np.eye(count), ((3, 3), (0, 0)), "reflect", reflect_type="odd")
    return sparse.csr_array(np.select([distance < 1, distance < 2], [near, far])) @ sparse.csr_array(extended)


@lru_cache(maxsize=64)
def _bending(rows: int, columns: int) -> sparse.sparray:
    """The plate's energy as a matrix."""

    def energy(down: int, across: int) -> sparse.sparray:
        first, second = np.diff(np.eye(rows), down, axis=0), np.diff(np.eye(columns), across, axis=0)
        return sparse.kron(sparse.csr_array(first.T @ first), sparse.csr_array(second.T @ second), format="csr")

    return energy(2, 0) + 2 * energy(1, 1) + energy(0, 2) + _TENSION * (energy(1, 0) + energy(0, 1))
