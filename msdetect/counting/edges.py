"""Plants that the edge of an image, or of its ground, cuts. Such a plant belongs to the side that holds its centre."""

import cv2
import numpy as np

from msdetect.core.grid import Window

_SPECKS = np.ones((5, 5), np.uint8)  # Smaller patches of nodata are black or white details, not edges.
_MIDDLE = 0.19  # Of a box's side, each way from its centre. With it, the halves of a real image add up to the whole.


def is_centred_on_ground(boxes: np.ndarray, tile: Window, valid: np.ndarray | None, image: Window) -> np.ndarray:
    """For (n, 4) boxes that were found in a tile, whether each plant's centre lies on ground.

    Positions are in the image's pixels, and `valid` is the tile's mask. A network puts the box of a cut plant on the
    part that it sees, so the box's own centre is too far in. The whole middle of the box must therefore be on ground.
    A box that is narrower than it is long is taken to show one side of a round plant, whose centre lies further out.
    """
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    reach = np.clip((sizes[:, ::-1] - sizes) / 2, sizes * _MIDDLE, sizes / 2 + 1)
    points = centres + reach * np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])[:, None]
    keep = ((points >= image[:2]) & (points < image[2:])).all(axis=(0, 2))
    keep &= ((centres >= tile[:2]) & (centres < tile[2:])).all(axis=1)
    if valid is not None:
        x, y = (points - tile[:2]).astype(int).clip(0, (tile.width - 1, tile.height - 1)).T
        keep &= cv2.morphologyEx(valid.view(np.uint8), cv2.MORPH_CLOSE, _SPECKS)[y, x].all(axis=1)
    return keep
