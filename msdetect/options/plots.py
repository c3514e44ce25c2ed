"""The options of `plots`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import (
    Force,
    output_option,
)
from msdetect.options.declaration import InProject, Option


@dataclass(frozen=True, kw_only=True)
class PlotsOptions(InProject):
    corners: Annotated[
        PathLike | Sequence[Sequence[float]],
        Option(
            "Outer corners, longitude first, or a file of them. Row 1 runs from the first to the second.",
            "X,Y X,Y X,Y X,Y",
            is_local=True,
        ),
    ]
    rows: Annotated[int, Option("Rows of plots.", least=1)]
    columns: Annotated[int, Option("Plots in a row.", least=1)]
    output: Annotated[
        PathLike | None, output_option("A .gpkg, .geojson, .shp or .kml file. Default: plots.gpkg.", "SHAPES")
    ] = None
    crs: Annotated[str | None, Option("The corners' CRS, if not degrees or pixels.", "EPSG:N")] = None
    alley: Annotated[float, Option("Metres between plots; the corners' unit if they have no CRS.", "M", least=0)] = 0.0
    row_alley: Annotated[
        Sequence[float] | None,
        Option("Between rows. Repeat it for widths that take turns.", "M", least=0, is_repeated=True),
    ] = None
    column_alley: Annotated[Sequence[float] | None, Option("Between columns.", "M", least=0, is_repeated=True)] = None
    serpentine: Annotated[bool, Option("Number every second row backwards.")] = False
    force: Force = False
