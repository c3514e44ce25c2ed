"""8-bit views of a scene, for people to look at and label."""

from collections.abc import Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from msdetect.core.bands import COLOUR, INDICES
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, atomic
from msdetect.core.grid import Window
from msdetect.imagery.scene import Pixels, Scene

# True colour, then the usual false colour in which plants are red.
_VIEWS = (COLOUR, ("NR", "NG", "NB"), ("NIR", "R", "G"), ("NIR", "NR", "NG"))
_SAMPLE_SIDE = 128
_PERCENTILES = (0.5, 99.5)
_BROWN_TO_GREEN = np.array([(120, 70, 20), (215, 180, 110), (245, 245, 190), (120, 190, 90), (0, 90, 40)])
INDEX_COLOURS = np.column_stack(
    [np.interp(np.arange(256), np.linspace(0, 255, len(stops)), stops) for stops in _BROWN_TO_GREEN.T]
).astype(np.uint8)

_stretches: WeakKeyDictionary[Scene, dict[tuple[str, ...], np.ndarray]] = WeakKeyDictionary()


def picture(
    scene: Scene,
    window: Window,
    shape: tuple[int, int] | None = None,
    bands: Sequence[str] | None = None,
    *,
    alpha: bool = False,
) -> np.ndarray:
    """A window as (height, width, 3) uint8 RGB, black where there is no data; with `alpha`, RGBA.

    Every window of a scene gets the same stretch, and 8-bit colour gets none.
    """
    shown = view_bands(scene.bands if bands is None else scene.resolve(bands))
    pixels = eight_bit(scene, window, shown, shape)
    planes = list(pixels.data)
    if len(planes) == 3:
        rgb = cv2.merge(planes)
    else:
        rgb = INDEX_COLOURS[planes[0]] if shown[0] in INDICES else cv2.merge(planes * 3)
    if pixels.valid is not None:
        rgb[~pixels.valid] = 0
    if not alpha:
        return rgb
    opaque = np.ones(rgb.shape[:2], bool) if pixels.valid is None else pixels.valid
    return np.dstack([rgb, opaque * np.uint8(255)])


def eight_bit(scene: Scene, window: Window, bands: Sequence[str], shape: tuple[int, int] | None = None) -> Pixels:
    """Any bands of a window as uint8, each by the scene's own stretch."""
    pixels = scene.read(window, bands, shape)
    is_plain = [band in COLOUR and scene.is_8_bit(band) for band in bands]
    if all(is_plain) and pixels.data.dtype == np.uint8:
        return pixels
    limits = np.tile((0, 255), (len(bands), 1))
    if not all(is_plain):
        limits = np.where(np.array(is_plain)[:, None], limits, stretch(scene, tuple(bands)))
    return Pixels(np.stack([_to_8_bit(plane, *span) for plane, span in zip(pixels.data, limits)]), pixels.valid)


def view_bands(bands: Sequence[str]) -> tuple[str, ...]:
    """The three of these bands that are shown as red, green and blue, or the one that is shown alone."""
    for view in _VIEWS:
        if set(view) <= set(bands):
            return view
    return tuple(bands[:3] if len(bands) >= 3 else bands[-1:])


def encode_picture(rgb: np.ndarray, suffix: str) -> bytes:
    """RGB or RGBA pixels as the contents of a .png, .jpg, .webp or .tif file."""
    if not cv2.haveImageWriter(f"picture{suffix}"):
        raise InputError(f"A picture cannot be saved as {suffix!r}. Use .png or .jpg.")
    options = [cv2.IMWRITE_JPEG_QUALITY, 92] if suffix.lower() in (".jpg", ".jpeg") else []
    order = cv2.COLOR_RGBA2BGRA if rgb.shape[2] == 4 else cv2.COLOR_RGB2BGR
    encoded, data = cv2.imencode(suffix, cv2.cvtColor(rgb, order), options)
    if not encoded:
        raise InputError(f"A picture of {rgb.shape[1]} × {rgb.shape[0]} pixels is too large for {suffix}. Use .png.")
    return data.tobytes()


def write_picture(path: PathLike, rgb: np.ndarray) -> None:
    with atomic(Path(path)) as draft:
        draft.write_bytes(encode_picture(rgb, draft.suffix))


def _to_8_bit(plane: np.ndarray, low: float, high: float) -> np.ndarray:
    scaled = (plane.astype(np.float32) - np.float32(low)) * np.float32(255 / ((high - low) or 1))
    return np.clip(scaled + 0.5, 0, 255).astype(np.uint8)


def stretch(scene: Scene, bands: tuple[str, ...]) -> np.ndarray:
    """For each band, the values that become black and white."""
    known = _stretches.setdefault(scene, {})
    if bands not in known:
        values = _sample(scene, bands, 25)
        if values.shape[1] < _SAMPLE_SIDE**2:  # A narrow field in a wide border of no data.
            values = _sample(scene, bands, 576)
        limits = np.percentile(values, _PERCENTILES, axis=1).T if values.size else np.tile((0.0, 1.0), (len(bands), 1))
        if bands == COLOUR:  # One stretch for all three keeps their hues.
            limits[:] = limits.min(), limits.max()
        known[bands] = limits
    return known[bands]


def _sample(scene: Scene, bands: tuple[str, ...], count: int) -> np.ndarray:
    """(bands, n) valid values from about this many blocks, spread over the scene."""
    whole = scene.grid.window
    is_small = whole.width * whole.height <= count * _SAMPLE_SIDE**2
    parts = (
        scene.read(block, bands) for block in ([whole] if is_small else whole.spread(count, _SAMPLE_SIDE, _SAMPLE_SIDE))
    )
    return np.hstack(
        [part.data.reshape(len(bands), -1) if part.valid is None else part.data[:, part.valid] for part in parts]
    )
