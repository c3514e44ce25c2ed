"""What a stack records about where it came from."""

import json
import os
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from msdetect.core.files import fingerprint
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.raster import Raster

TAG = "MSDETECT"
FORMAT_VERSION = 2
_VERSION_1_SIGNED_BYTES = 1 << 16
_CHECKSUM_BYTES = 4
_PIECE_BYTES = 1 << 20


@dataclass(frozen=True)
class Origin:
    """One source file. Its path is relative to the stack's folder where the two share a drive."""

    path: str
    names: Sequence[str]
    signature: str

    @classmethod
    def of(cls, raster: Raster, names: Sequence[str], stack: Path) -> "Origin":
        return cls(relative_path(raster.path, stack), names, raster.signature)


@dataclass(frozen=True)
class Provenance:
    flight: str  # The path of the flight's reference file, or of the folder of a mosaic's tiles.
    sources: Sequence[Origin]
    eight_bit: Sequence[str]
    date: str | None
    is_capture: bool
    is_aligned: bool
    is_tiled: bool = False  # The sources are tiles of one mosaic, not band files.
    format_version: int = 1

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

    def unchanged_sources(self, stack: Path, opened: OpenedFiles) -> list[Raster]:
        """The source files, if all are still there with the same content. Otherwise none."""
        found = [self._find(source, stack, opened) for source in self.sources]
        return list(filter(None, found)) if all(found) else []

    def has_replaced_source(self, stack: Path, opened: OpenedFiles) -> bool:
        """Whether other imagery now has the name of the first source file, which is the flight's reference."""
        return any(
            (file := beside(stack, source.path)) and file.exists() and not self._find(source, stack, opened)
            for source in self.sources[:1]
        )

    def _find(self, source: Origin, stack: Path, opened: OpenedFiles) -> Raster | None:
        file = beside(stack, source.path)
        if not (file and (raster := opened.readable(file))):
            return None
        signature = _version_1_signature(file) if self.format_version == 1 else raster.signature
        return raster if signature == source.signature else None


def relative_path(file: Path, stack: Path) -> str:
    """The path of `file` from the folder that holds `stack`."""
    try:
        return Path(os.path.relpath(file.resolve(), stack.resolve().parent)).as_posix()
    except ValueError:  # They lie on different Windows drives.
        return file.resolve().as_posix()


def beside(stack: Path, recorded: str) -> Path | None:
    """The inverse of `relative_path`; None for an address on the network, which a file must not lead us to."""
    if recorded.replace("\\", "/").startswith("//"):
        return None
    return Path(os.path.normpath(stack.resolve().parent / recorded))


def append_checksum(stack: Path) -> None:
    """End a finished TIFF with a checksum of all its bytes. Other programs ignore it, and any edit spoils it."""
    checksum = _checksum(stack, stack.stat().st_size)
    with stack.open("ab") as stream:
        stream.write(checksum)


def has_valid_checksum(stack: Path) -> bool:
    """Whether the file is exactly as `append_checksum` left it."""
    length = stack.stat().st_size - _CHECKSUM_BYTES
    with stack.open("rb") as stream:
        stream.seek(length)
        return stream.read() == _checksum(stack, length)


def _checksum(file: Path, length: int) -> bytes:
    value = 0
    with file.open("rb") as stream:
        for start in range(0, length, _PIECE_BYTES):
            value = zlib.crc32(stream.read(min(_PIECE_BYTES, length - start)), value)
    return value.to_bytes(_CHECKSUM_BYTES)


def _version_1_signature(file: Path) -> str:
    size = file.stat().st_size
    with file.open("rb") as stream:
        head = stream.read(_VERSION_1_SIGNED_BYTES)
        stream.seek(size // 2)
        return fingerprint(size, head, stream.read(_VERSION_1_SIGNED_BYTES))
