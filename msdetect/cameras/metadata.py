"""What a camera wrote about one frame, from its XMP and EXIF."""

import re
from html.parser import HTMLParser

from msdetect.rasters.raster import Raster

_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:/(0*[1-9]\d*))?")  # XMP also has fractions.


class Metadata:
    """EXIF values as `EXIF_Name`, and XMP values as `Name` or `prefix:Name`. Letter case does not matter."""

    def __init__(self, raster: Raster) -> None:
        self._values = _XmpReader(raster.xmp).values | {name.lower(): text for name, text in raster.tags.items()}

    def __contains__(self, name: str) -> bool:
        return bool(self.text(name))

    def text(self, name: str) -> str:
        return self._values.get(name.lower(), "").strip()

    def numbers(self, name: str) -> tuple[float, ...]:
        """The numbers in a value, after any date that a semicolon ends."""
        found = _NUMBER.findall(self.text(name).rpartition(";")[2])
        return tuple(float(number) / float(divisor or 1) for number, divisor in found)

    def number(self, *names: str, default: float = 0.0) -> float:
        """The value of the first of these names that is there."""
        return next((values[0] for name in names if (values := self.numbers(name))), default)


class _XmpReader(HTMLParser):
    """Cameras write XMP that an XML parser refuses, with stray characters or undeclared prefixes. This parser does not.

    Values come as attributes, as elements, or as lists, which are joined by commas. The first of a name counts.
    """

    def __init__(self, packet: str) -> None:
        super().__init__()
        self.values: dict[str, str] = {}
        self._element, self._items = "", list[str]()
        self.feed(packet.replace("\0", "").replace("<![CDATA[", "").replace("<![", ""))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            self._keep(name, value or "")
        if not tag.startswith("rdf:"):
            self._element, self._items = tag, []

    def handle_data(self, data: str) -> None:
        self._items += [data.strip()] * bool(data.strip())

    def handle_endtag(self, tag: str) -> None:
        if tag == self._element:
            self._keep(tag, ",".join(self._items))

    def _keep(self, name: str, value: str) -> None:
        for key in (name, name.rpartition(":")[2]):
            self.values.setdefault(key, value)
