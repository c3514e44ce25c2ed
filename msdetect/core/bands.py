"""Band names, vegetation indices, and the band sets that users choose by name."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from msdetect.core.configs import configs
from msdetect.core.errors import InputError

COLOUR = ("R", "G", "B")
NARROW = ("NB", "NG", "NR", "RE", "NIR")
WAVELENGTH_NM = {"R": 620, "G": 540, "B": 460, "NB": 450, "NG": 560, "NR": 650, "RE": 730, "NIR": 860}
INDEX_INPUTS = {"NDVI": ("NIR", "NR"), "NDRE": ("NIR", "RE"), "GNDVI": ("NIR", "NG"), "EXG": COLOUR}
INDICES = tuple(INDEX_INPUTS)
NARROW_TWIN = {"R": "NR", "G": "NG", "B": "NB"}
ALPHA = "ALPHA"


def band_set(spec: str | Sequence[str]) -> tuple[str, ...]:
    """The bands of a named set, a set's file, or a typed list such as `R,G,NIR`."""
    if isinstance(spec, str) and spec.lower().endswith(".toml"):
        spec = _bands_in_file(Path(spec))
    words = split_bands(spec)
    if len(words) == 1 and not known_band(words[0]) and isinstance(spec, str):
        raise InputError(
            f"There is no band set called {spec!r}. Choose from {', '.join(configs('sets'))}, "
            "type a list such as R,G,NIR, or give a .toml file."
        )
    return distinct([band_name(word) for word in words])


def set_name(bands: Sequence[str]) -> str:
    """What to call a file that holds these bands."""
    named = (name for name, config in configs("sets").items() if config["bands"] == list(bands))
    return next(named, "-".join(bands))


def split_bands(spec: str | Sequence[str]) -> list[str]:
    """The words of a typed list, or the bands of a named set."""
    if isinstance(spec, str):
        sets = {_plain(name): config["bands"] for name, config in configs("sets").items()}
        spec = re.split("[,;]", spec) if re.search("[,;]", spec) else sets.get(_plain(spec), [spec])
    words = [word for word in spec if _plain(word)]
    if not words:
        raise InputError("The list of bands is empty. Name them in order, such as R,G,NIR.")
    return words


def distinct(bands: Sequence[str]) -> tuple[str, ...]:
    if len(set(bands)) < len(bands):
        raise InputError(f"The bands {','.join(bands)} name one band twice. Give each band once.")
    return tuple(bands)


def known_band(word: str) -> str | None:
    """The band that a word such as `Red edge` or `NIR (840 nm)` stands for."""
    return _spellings().get(_plain(re.sub(r"\(.*\)|\d+\s*nm", "", word)))


def band_name(word: str) -> str:
    """A known band's name; any other band keeps its own."""
    return known_band(word) or _plain(word)


def camera_bands(words: Sequence[str]) -> list[str]:
    """Name the bands of one file. Spelled-out colours are narrow unless they come from a colour camera."""
    names = [band_name(word) for word in words]
    has_twins = len(set(names)) < len(names) or bool(set(names) & set(NARROW_TWIN.values()))
    has_colour = set(COLOUR) <= set(names) and ("RE" not in names or has_twins)
    return [
        NARROW_TWIN.get(name, name) if name in names[:index] or not (has_colour or _plain(word) == name) else name
        for index, (word, name) in enumerate(zip(words, names))
    ]


def compute_index(index: str, inputs: Sequence[np.ndarray]) -> np.ndarray:
    """An index from the bands in `INDEX_INPUTS`, as float32; 0 where they are all 0.

    NDVI (Rouse 1974), NDRE (Barnes 2000) and GNDVI (Gitelson 1996) are (NIR - x) / (NIR + x), from -1 to 1.
    Excess green (Woebbecke 1995) is (2G - R - B) / (R + G + B), from -1 to 2.
    """
    first, second, *rest = (np.maximum(band, 0, dtype=np.float32) for band in inputs)
    difference = 2 * second - first - rest[0] if index == "EXG" else first - second
    total = sum(rest, first + second)
    return np.divide(difference, total, out=np.zeros_like(total), where=total > 0)


def _bands_in_file(path: Path) -> list[str]:
    example = 'A band set is a UTF-8 file with one line such as: bands = ["R", "G", "NIR"]'
    try:
        bands = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("bands")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). {example}") from error
    if not isinstance(bands, list) or not all(isinstance(band, str) for band in bands):
        raise InputError(f"{path} has no list called bands. {example}")
    return bands


def _plain(word: str) -> str:
    return re.sub(r"[\W_]", "", word).upper()


@cache
def _spellings() -> dict[str, str]:
    names = dict.fromkeys(INDICES, ()) | configs(".")["names"]
    return {_plain(word): band for band, words in names.items() for word in (band, *words)}
