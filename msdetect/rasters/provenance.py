"""What a stack records about where it came from."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from msdetect.core.files import fingerprint
from msdetect.rasters.raster import Raster

TAG = "MSDETECT"
_SIGNED_BYTES = 1 << 16


@dataclass(frozen=True)
class Origin:
    """One source file. Its path is relative to the stack's folder where the two share a drive."""

    path: str
    names: Sequence[str]
    signature: str

    @classmethod
    def of(cls, file: Path, names: Sequence[str], stack: Path) -> "Origin":
        return cls(relative_path(file, stack), names, _signature(file))

    def find(self, stack: Path) -> Path | None:
        """The file, if it is still there. Another flight's file of the same name does not count."""
        file = beside(stack, self.path)
        return file if file and file.is_file() and _signature(file) == self.signature else None


@dataclass(frozen=True)
class Provenance:
    flight: str  # The path of the flight's reference file.
    sources: Sequence[Origin]
    eight_bit: Sequence[str]
    date: str | None
    is_capture: bool
    is_aligned: bool

    @classmethod
    def read(cls, raster: Raster) -> "Provenance | None":
        """None for a file that is not one of our stacks."""
        try:
            fields = json.loads(raster.tags[TAG])
            return cls(**fields | {"sources": [Origin(**source) for source in fields["sources"]]})
        except (KeyError, TypeError, ValueError):
            return None

    def as_tags(self) -> dict[str, str]:
        return {TAG: json.dumps(asdict(self))}


def relative_path(file: Path, stack: Path) -> str:
    try:
        return Path(os.path.relpath(file.resolve(), stack.resolve().parent)).as_posix()
    except ValueError:  # They lie on different Windows drives.
        return file.resolve().as_posix()


def beside(stack: Path, recorded: str) -> Path | None:
    """The inverse of `relative_path`; None for an address on the network, which a file must not lead us to."""
    if recorded.replace("\\", "/").startswith("//"):
        return None
    return Path(os.path.normpath(stack.resolve().parent / recorded))


def _signature(file: Path) -> str:
    """Survives copying, unlike a time of change."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        head = stream.read(_SIGNED_BYTES)
        stream.seek(size // 2)
        return fingerprint(size, head, stream.read(_SIGNED_BYTES))
