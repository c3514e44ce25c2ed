"""Numbers as people read them, in units that suit their size."""

from dataclasses import dataclass

from msdetect.field.ground import SQUARE_METRES

_SMALL_AREA = 1000  # Square metres. A smaller area is a plot, not a field.
_NO_VALUE = "–"


def number(value: float | None, digits: int = 0) -> str:
    return _NO_VALUE if value is None or value != value else f"{value:z,.{digits}f}"


def percent(value: float | None) -> str:
    return _NO_VALUE if value is None else f"{number(value, 1)}%"


def three_figures(value: float | None) -> str:
    return number(value, sum(abs(value) < limit for limit in (1, 10, 100)) if value else 0)


@dataclass(frozen=True)
class Units:
    """`length` is "m", or "px" where the imagery has no scale. `land` is "ha" or "acre"."""

    length: str
    land: str

    def distance(self, value: float | None) -> str:
        if value is None:
            return _NO_VALUE
        if self.length == "m" and abs(value) < 1:
            return f"{100 * value:z.1f} cm"
        return f"{three_figures(value)} {self.length}"

    def area(self, value: float) -> str:
        """`value` is in square metres, or square pixels."""
        if self.length == "px":
            return f"{number(value)} px²"
        if value < 1:
            return f"{three_figures(10_000 * value)} cm²"
        if value < _SMALL_AREA:
            return f"{three_figures(value)} m²"
        return f"{three_figures(value / SQUARE_METRES[self.land])} {'ha' if self.land == 'ha' else 'ac'}"

    def density_area(self, plants: float, area: float) -> tuple[str, float]:
        """The name and size of the area for which to give the density of so many plants on so much ground."""
        if self.length == "px":
            return "megapixel", 1e6
        if self.land == "ha" and area < _SMALL_AREA and plants >= area:
            return "m2", 1
        return self.land, SQUARE_METRES[self.land]
