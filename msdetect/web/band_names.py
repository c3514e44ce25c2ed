"""Band names as people type them in the page."""

import re

from msdetect.core.bands import ALPHA, COLOUR, NARROW, known_band, split_bands
from msdetect.core.errors import InputError

_OTHER = re.compile(r"other|其他", re.IGNORECASE)


def checked_bands(typed: str) -> str:
    """The names with commas between them. A misspelt one is refused, since no model could use its band."""
    parts = split_bands(re.sub("[，、；]", ",", typed))
    words = [word for part in parts for word in ([part.strip()] if known_band(part) else part.split())]
    if unknown := [word for word in words if not (known_band(word) or _OTHER.match(word))]:
        known = ", ".join((*COLOUR, *NARROW, ALPHA.lower()))
        raise InputError(f"There is no band called {unknown[0]!r}. Use {known}, or 'other' for any other band.")
    return ",".join(word if known_band(word) else f"other{number}" for number, word in enumerate(words, 1))
