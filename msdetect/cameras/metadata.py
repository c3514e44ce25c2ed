"""What a camera wrote about one frame, from its XMP and EXIF."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from msdetect.rasters.raster import Raster

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class Metadata:
    """XMP values by local name, since makers spell their namespaces in several ways; EXIF ones as `EXIF_Name`."""

    def __init__(self, raster: Raster) -> None:
        self._values = dict(reversed(list(_xmp_values(raster.xmp)))) | raster.tags

    def __contains__(self, name: str) -> bool:
        return bool(self.text(name))

    def text(self, name: str) -> str:
        return self._values.get(name, "")

    def numbers(self, name: str) -> tuple[float, ...]:
        """The numbers in a value, after any date that a semicolon ends."""
        return tuple(map(float, _NUMBER.findall(self.text(name).rpartition(";")[2])))

    def number(self, *names: str, default: float = 0.0) -> float:
        """The first of these that is there."""
        return next((values[0] for name in names if (values := self.numbers(name))), default)


def _xmp_values(packet: str) -> Iterator[tuple[str, str]]:
    """Values come as attributes, as elements, or as lists, which are joined by commas."""
    description = re.search(r"<x:xmpmeta.*</x:xmpmeta>|<rdf:RDF.*</rdf:RDF>", packet, re.DOTALL)
    try:
        elements = list(ElementTree.fromstring(description[0]).iter()) if description else []
    except ElementTree.ParseError:
        return
    for element in elements:
        yield from ((name.rpartition("}")[2], value) for name, value in element.items())
        yield element.tag.rpartition("}")[2], ",".join(filter(None, map(str.strip, element.itertext())))
