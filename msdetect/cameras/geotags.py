"""A camera's position as the GPS tags that photo and photogrammetry programs read. GDAL does not write them."""

import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path

_GPS_DIRECTORY = 34853
_BYTE, _TEXT, _LONG, _RATIONAL = 1, 2, 4, 5
_TAGS = {
    "EXIF_GPSVersionID": (0, _BYTE),
    "EXIF_GPSLatitudeRef": (1, _TEXT),
    "EXIF_GPSLatitude": (2, _RATIONAL),
    "EXIF_GPSLongitudeRef": (3, _TEXT),
    "EXIF_GPSLongitude": (4, _RATIONAL),
    "EXIF_GPSAltitudeRef": (5, _BYTE),
    "EXIF_GPSAltitude": (6, _RATIONAL),
}
_ENTRY = struct.Struct("<HHI4s")  # Tag, type, count, and the value or where it is.
_DENOMINATOR = 100_000
_CLASSIC_TIFF = b"II*\0"


def add_gps_tags(file: Path, tags: Mapping[str, str]) -> None:
    """Append a GPS directory, from tags as GDAL reports them, and a copy of the first directory that points to it."""
    fields = [(number, kind, *_encoded(tags[name], kind)) for name, (number, kind) in _TAGS.items() if name in tags]
    with file.open("r+b") as tiff:
        signature, first = struct.unpack("<4sI", tiff.read(8))
        if "EXIF_GPSLatitude" not in tags or signature != _CLASSIC_TIFF:
            return
        tiff.seek(first)
        entries = list(_ENTRY.iter_unpack(tiff.read(_ENTRY.size * int.from_bytes(tiff.read(2), "little"))))
        following = tiff.read(4)

        def append(content: bytes) -> bytes:
            tiff.write(bytes(tiff.seek(0, os.SEEK_END) % 2))  # Everything in a TIFF starts on an even byte.
            place = struct.pack("<I", tiff.tell())
            tiff.write(content)
            return place

        def directory(rows: list[tuple[int, int, int, bytes]], then: bytes) -> bytes:
            return append(struct.pack("<H", len(rows)) + b"".join(_ENTRY.pack(*row) for row in sorted(rows)) + then)

        gps = [(tag, kind, count, value if len(value) <= 4 else append(value)) for tag, kind, count, value in fields]
        start = directory([*entries, (_GPS_DIRECTORY, _LONG, 1, directory(gps, bytes(4)))], following)
        tiff.seek(4)
        tiff.write(start)


def _encoded(text: str, kind: int) -> tuple[int, bytes]:
    if kind == _RATIONAL:
        numbers = [min(round(float(n) * _DENOMINATOR), 2**32 - 1) for n in re.findall(r"\((\d[\d.e+-]*)\)", text)]
        return len(numbers), b"".join(struct.pack("<II", number, _DENOMINATOR) for number in numbers)
    value = text.encode() + b"\0" if kind == _TEXT else bytes.fromhex("".join(re.findall(r"0x(\w\w)", text)))
    return len(value), value
