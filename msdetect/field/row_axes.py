"""Coordinates in which a block's rows are straight: the real part runs along the rows, the imaginary part across."""

import numpy as np

from msdetect.field.blocks import Block
from msdetect.field.plane import Finder, chunks, unit

_MOST_NODES = 200  # Each way.


class RowAxes:
    """A mesh of lines that follow the rows' direction. Distances along and across the rows keep their size."""

    def __init__(self, block: Block) -> None:
        self._block, self._places = block, Finder(block.places)
        low, high = (
            complex(end(block.route.real), end(block.route.imag)) * 1.1 + side * block.radius * (1 + 1j)
            for end, side in ((np.min, -1), (np.max, 1))
        )
        # Around a bend, the outer rows are longer than the route.
        outer = np.abs(np.angle(block.along / block.along[0])).max() * np.ptp(block.route.imag)
        low, high = low - outer, high + outer
        self._step = max(block.radius / 2, (high - low).real / _MOST_NODES, (high - low).imag / _MOST_NODES)
        self._first = complex(np.floor(low.real / self._step), np.floor(low.imag / self._step))
        across = self._follow(block.places[:1], 1j, -self._first.imag, high.imag / self._step)
        self._nodes = self._follow(across[0], 1, -self._first.real, high.real / self._step)
        self._along = unit(np.gradient(self._nodes, axis=1))
        # Under a centre pivot, a line would pass the same plants again after a full turn.
        turn = np.unwrap(np.angle(self._along), axis=1)
        self._usable = np.flatnonzero(np.abs(turn - turn[:, [int(-self._first.real)]]) <= np.pi)
        self._finder = Finder(self._nodes.ravel()[self._usable])

    def straighten(self, positions: np.ndarray) -> np.ndarray:
        """Positions on the ground, as distances along and across the rows."""
        node = self._usable[self._finder.nearest(positions)]
        line, station = np.divmod(node, self._nodes.shape[1])
        along = self._along.ravel()[node]
        straight = (station + 1j * line + self._first) * self._step + (positions - self._nodes.ravel()[node]) / along
        rough = np.arange(len(positions))
        for _ in range(6):  # On a bend, the nodes of neighbouring lines are not abreast.
            error = (positions[rough] - self.to_ground(straight[rough])) / along[rough]
            straight[rough] += error
            rough = rough[np.abs(error) > 0.01 * self._block.row_spacing]
        return straight

    def to_ground(self, straight: np.ndarray) -> np.ndarray:
        """The inverse of `straighten`. Beyond the mesh, rows run straight on."""
        ground = np.empty(len(straight), complex)
        (lines, stations), nodes = self._nodes.shape, self._nodes.ravel()
        for part in chunks(len(straight)):
            at = straight[part] / self._step - self._first
            x, y = at.real.clip(0, stations - 1.000001), at.imag.clip(0, lines - 1.000001)
            node, onward, aside = y.astype(int) * stations + x.astype(int), x % 1, y % 1
            near, far = (nodes[n] + onward * (nodes[n + 1] - nodes[n]) for n in (node, node + stations))
            ground[part] = near + aside * (far - near) + (at - x - 1j * y) * self._step * self._along.ravel()[node]
        return ground

    def _follow(self, starts: np.ndarray, turn: complex, back: float, forward: float) -> np.ndarray:
        """A line of nodes through each start, some steps back and forward, in the rows' direction times `turn`."""
        halves = []
        for steps, stride in ((back, -turn * self._step), (forward, turn * self._step)):
            nodes, heading = [starts], self._direction(starts)
            for _ in range(int(np.ceil(steps))):
                heading = self._direction(nodes[-1] + heading * stride / 2)
                nodes.append(nodes[-1] + heading * stride)
            halves.append(nodes)
        return np.column_stack(halves[0][:0:-1] + halves[1])

    def _direction(self, positions: np.ndarray) -> np.ndarray:
        near = self._places.several(positions, 4)
        weights = 1 / (np.abs(self._block.places[near] - positions[:, None]) ** 2 + (0.1 * self._block.radius) ** 2)
        return unit((self._block.along[near] * weights).sum(axis=1))
