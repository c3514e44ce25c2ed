"""Band names, and the band sets that users choose by name."""

from collections.abc import Sequence

COLOUR = ("R", "G", "B")
NARROW = ("NB", "NG", "NR", "RE", "NIR")
WAVELENGTH_NM = {"R": 620, "G": 540, "B": 460, "NB": 450, "NG": 560, "NR": 650, "RE": 730, "NIR": 860}
INDICES = ("NDVI", "NDRE", "GNDVI", "EXG")

_SETS = {"rgb": COLOUR, "rgn": ("R", "G", "NIR"), "band-7": (*COLOUR, "NG", "NR", "RE", "NIR")}


def band_set(spec: str | Sequence[str]) -> tuple[str, ...]:
    """The bands of a named set, a set's file, or a typed list such as `R,G,NIR`."""
    if not isinstance(spec, str):
        return tuple(spec)
    return _SETS.get(spec.lower()) or tuple(name.strip().upper() for name in spec.split(","))
