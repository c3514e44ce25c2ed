"""Pixel values with their validity."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

_OPENCV_TYPES = ("uint8", "uint16", "int16", "float32")


@dataclass(frozen=True, eq=False)
class Pixels:
    data: np.ndarray  # (bands, height, width) in the source's own values; always finite.
    valid: np.ndarray | None  # (height, width), True where every band has data; None where all of it has.


def valid_in_all(masks: Sequence[np.ndarray | None]) -> np.ndarray | None:
    present = [mask for mask in masks if mask is not None and not mask.all()]
    return np.logical_and.reduce(present) if present else None


def for_opencv(data: np.ndarray) -> np.ndarray:
    """The same values in a type that OpenCV interpolates."""
    return data if data.dtype.name in _OPENCV_TYPES else data.astype(np.float64)


def cast(data: np.ndarray, dtype: np.dtype) -> np.ndarray:
    rounds = data.dtype.kind == "f" and dtype.kind != "f"
    return (np.rint(data) if rounds else data).astype(dtype, copy=False)


def resized(pixels: Pixels, shape: tuple[int, int]) -> Pixels:
    """Averaged or interpolated to (height, width). Invalid pixels, which must be 0, do not darken their neighbours."""
    if pixels.data.shape[1:] == tuple(shape):
        return pixels
    method = cv2.INTER_AREA if shape[0] * shape[1] < pixels.data[0].size else cv2.INTER_LINEAR

    def resize(band: np.ndarray) -> np.ndarray:
        return cv2.resize(band, shape[::-1], interpolation=method)

    if pixels.valid is None:
        return Pixels(cast(np.stack([resize(band) for band in for_opencv(pixels.data)]), pixels.data.dtype), None)
    share = resize(pixels.valid.astype(np.float32))
    valid = share >= 0.5
    weight = valid / np.maximum(share, 0.5)
    exact = np.result_type(pixels.data.dtype, np.float32)
    data = np.stack([cast(resize(band.astype(exact)) * weight, pixels.data.dtype) for band in pixels.data])
    return Pixels(data, valid_in_all([valid]))
