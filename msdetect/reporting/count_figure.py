"""A count as a matplotlib figure, for notebooks."""

import io
from typing import Any

import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from msdetect.core.count import Count
from msdetect.reporting.colours import class_colours


class _ShownFigure(Figure):
    """A notebook shows it without pyplot, which would keep every figure in memory and choose a backend."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


def count_figure(count: Count, axes: Any = None) -> Figure:
    width, height = count.grid.width, count.grid.height
    axes = axes or _ShownFigure((8, np.clip(7.5 * height / width, 1.5, 8) + 0.7), layout="constrained").add_subplot()
    if count.overview is not None:
        across, down = count.overview.pixels.shape[1::-1] / count.overview.scale
        axes.imshow(count.overview.pixels, extent=(0, across, down, 0))
    if count.count_map is not None:
        across, down = np.multiply(count.count_map.values.shape[::-1], count.count_map.cell)
        axes.imshow(count.count_map.values, "inferno", alpha=0.6, extent=(0, across, down, 0))
    outline = [np.array(ring.coords) for ring in shapely.get_rings(count.covered.shapes)]
    axes.add_collection(LineCollection(outline, colors="white", linewidths=1))
    if (plants := count.plants) is not None:
        size = np.clip(150 / np.sqrt(len(plants) + 1), 1, 4)
        for (name, number), colour in zip(plants.per_class().items(), class_colours(count)):
            centres = plants.of_classes([name]).centres
            axes.plot(*centres.T, "o", color=colour, markersize=size, label=f"{name}: {number:,}")
        if len(plants.names) > 1:
            axes.legend(loc="upper right")
    axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal", title=f"{count.total:,.0f} plants")
    return axes.figure
