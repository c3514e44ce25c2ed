"""A detector whose findings a test paints: each reddish pixel is a plant, with its score and size in its colour."""

import numpy as np
import onnx.parser
import rasterio
import shapely
from affine import Affine

from msdetect.core.grid import Grid
from msdetect.core.model import GRAPH, WEIGHTS, Card, Model, write_model
from msdetect.formats.vectors import write_features

UTM, PIXEL = "EPSG:32648", 0.02
_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
painted (float[1, 3, h, w] image) => (float[1, 5, n] found)
<float one = {1}, float half = {0.5}, float bytes = {255}, int64 across = {3}, int64 down = {2},
 int64[3] bands = {1, 1, 1}, int64[3] flat = {1, 5, -1}> {
    red, green, blue = Split<axis = 1>(image, bands)
    excess = Sub(red, blue)
    score = Relu(excess)
    size = Mul(green, bytes)
    zeros = Sub(red, red)
    ones = Add(zeros, one)
    columns = CumSum(ones, across)
    rows = CumSum(ones, down)
    x = Sub(columns, half)
    y = Sub(rows, half)
    planes = Concat<axis = 1>(x, y, size, size, score)
    found = Reshape(planes, flat)
}"""
_SECOND_CLASS = """
    is_small = Less(size, limit)
    small = Where(is_small, score, zeros)
    large = Sub(score, small)
    planes = Concat<axis = 1>(x, y, size, size, large, small)
"""


def painted_model(path, classes=("plant",)):
    """Of two classes, the second is the plants smaller than 15 pixels."""
    card = Card(arch="yolov8n", bands=("R", "G", "B"), brightness="8-bit", validation={"mae": 0}, classes=classes)
    graph = _GRAPH
    if len(classes) == 2:
        graph = graph.replace("planes = Concat<axis = 1>(x, y, size, size, score)", _SECOND_CLASS)
        graph = graph.replace("1, 5, ", "1, 6, ").replace("<float one", "<float limit = {15}, float one")
    write_model(Model(path.name, card, {WEIGHTS: b"", GRAPH: onnx.parser.parse_model(graph).SerializeToString()}), path)
    return path


def paint(path, centres, scores=0.8, size=20, shape=(256, 256), east=0):
    """A GeoTIFF in which the painted model finds boxes around these pixels."""
    data = np.empty((3, *shape), np.uint8)
    data[:] = np.random.default_rng(0).integers(60, 90, shape)
    x, y = np.asarray(centres, int).reshape(-1, 2).T
    data[0, y, x], data[1, y, x], data[2, y, x] = np.round(255 * np.asarray(scores)), size, 0
    grid = Grid(*shape[::-1], Affine(PIXEL, 0, 500_000 + east, 0, -PIXEL, 2_700_000), UTM)
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", *shape[::-1], 3, UTM, grid.transform, "uint8", photometric="RGB") as out:
        out.write(data)
    return grid


def label(path, grid, centres, size=0, complete=None, names=None):
    """Points, or boxes of this size, around these pixels. `complete` is a box; by default, the whole grid."""
    points = shapely.points(np.reshape(centres, (-1, 2)) + 0.5)
    plants = shapely.buffer(points, size / 2, cap_style="square") if size else points
    shapes = shapely.transform(np.array([*plants, shapely.box(*(complete or grid.window))]), grid.to_map)
    write_features(path, shapes, {"label": [*(names or ["maize"] * len(plants)), "complete"]}, UTM)


def lattice(columns, rows, step=40):
    return np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).reshape(-1, 2) * step + step // 2
