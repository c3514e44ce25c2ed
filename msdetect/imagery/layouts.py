"""How photogrammetry programs name their files, by the profiles in `band_configs/mosaics/`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msdetect.core.bands import ALPHA, NARROW, NARROW_TWIN, known_band
from msdetect.core.configs import configs

COLOUR_ROLE, _MULTIBAND_ROLE = "colour", "multiband"


@dataclass(frozen=True)
class Layout:
    """How one program lays out its mosaics. Patterns match a file's whole name without its suffix, best first."""

    name: str
    folders: tuple[str, ...] = (".",)
    elevation: tuple[str, ...] = ()  # The folders of its elevation models, from the project's folder or a mosaic's.
    colour: tuple[str, ...] = ()
    multiband: tuple[str, ...] = ()
    band: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    last_resort: bool = False

    def roles(self, file: Path) -> Iterator[tuple[int, str, str]]:
        """(rank, flight, role) for each pattern that fits. A role is a band, `colour` or `multiband`."""
        patterns = [(COLOUR_ROLE, p) for p in self.colour] + [(_MULTIBAND_ROLE, p) for p in self.multiband]
        for rank, (role, pattern) in enumerate(patterns + [("", p) for p in self.band]):
            if match := re.fullmatch(pattern, file.stem, re.IGNORECASE):
                band = known_band(match.groupdict().get("band") or "") or ALPHA
                if role or NARROW_TWIN.get(band, band) in NARROW:
                    yield rank, (match.groupdict().get("flight") or "").lower(), role or NARROW_TWIN.get(band, band)


@cache
def layouts() -> list[Layout]:
    """Each program's layout, the most particular first."""
    return sorted((Layout(**config) for config in configs("mosaics").values()), key=lambda layout: layout.last_resort)


def is_by_product(file: Path) -> bool:
    """Whether the name is one that a program gives to a working file, or to a second version of a mosaic."""
    return any(re.fullmatch(pattern, file.stem, re.IGNORECASE) for layout in layouts() for pattern in layout.ignore)


def map_kind(file: Path) -> str | None:
    """The kind of map that a word in the name suggests: surface, terrain, canopy, thermal or index."""
    words = re.split(r"[\W_]+", file.stem.lower())
    kinds = (kind for word in reversed(words) for kind, known in configs(".")["maps"].items() if word in known)
    return next(kinds, None)
