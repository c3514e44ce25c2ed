"""Images that are not counted, and why."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msdetect.core.errors import some_of
from msdetect.core.notes import Note, inform, warn

_REASONS = {
    "format": "Its format cannot be read. Export it as a TIFF or a JPEG to count it.",
    "subfolder": "It lies in a subfolder. Give that folder to count it.",
    "folder": "It is a subfolder. Give it too, to count its images.",
    "surface": "It is a surface model.",
    "terrain": "It is a terrain model.",
    "canopy": "It is a canopy height model.",
    "thermal": "It is a thermal image.",
    "index": "It is an index map.",
    "by-product": "It is a by-product of a mosaic.",
    "extra-band": "It is an extra band or map of the flight.",
    "version": "It is another version of a band file of the flight.",
    "outside": "It lies outside the boundary.",
    "stack": "It is a stack of {original}, which is counted.",
    "export": "It is an export of {original}, which is counted.",
    "part": "It is a copy of all or part of {original}, which is counted.",
}


class LeftOut(NamedTuple):
    """An image that is not counted. The code of its `reason` starts with `left-out-`."""

    path: Path
    reason: Note

    @classmethod
    def because(cls, kind: str, path: Path, **figures: object) -> "LeftOut":
        return cls(
            path,
            Note.of(
                f"left-out-{kind}", _REASONS[kind], is_warning=kind in ("format", "subfolder", "folder"), **figures
            ),
        )


def note_left_out(images: Iterable[LeftOut]) -> None:
    """Make one note for each reason."""
    by_reason = defaultdict(list)
    for path, reason in images:
        by_reason[reason].append(path.name)
    for reason, names in by_reason.items():
        note = warn if reason.is_warning else inform
        note("images-left-out", "Not counted: {images}. {reason}", images=some_of(names), reason=reason)
