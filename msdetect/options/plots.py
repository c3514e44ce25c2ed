"""The options of `plots`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Boundary, Force, Shapes, SourceBands, output_option
from msdetect.options.declaration import InProject, Option

STARTS = ("top-left", "top-right", "bottom-left", "bottom-right")


@dataclass(frozen=True)
class PlotsOptions(InProject):
    scene: Annotated[
        PathLike | None, Option("The mosaic or flight in which to find the plots.", "[SCENE]", is_input=True)
    ] = None
    _: KW_ONLY
    rows: Annotated[int | None, Option("Rows of plots. Default: as many as the scene shows.", least=1)] = None
    columns: Annotated[int | None, Option("Plots in a row. Default: as many as the scene shows.", least=1)] = None
    output: Annotated[
        PathLike | None, output_option("A .gpkg, .geojson, .shp or .kml file. Default: plots.gpkg.", "SHAPES")
    ] = None
    margin: Annotated[
        float, Option("Metres to take off every side of each plot; pixels if there is no CRS.", "M", least=0)
    ] = 0.0
    first_plot: Annotated[int, Option("The first plot's number.", "N", least=0)] = 1
    start: Annotated[str, Option("The corner of the scene at which the numbers start.", choices=STARTS)] = STARTS[0]
    serpentine: Annotated[bool, Option("Number every second row backwards.")] = False
    field_map: Annotated[
        PathLike | None, Option("A table to join to the plots by its row and column.", "TABLE", is_input=True)
    ] = None
    boundary: Boundary = None
    nudge: Annotated[
        Shapes, Option("Move these plots onto the crop, instead of finding new ones.", "SHAPES", is_input=True)
    ] = None
    source_bands: SourceBands = None
    corners: Annotated[
        PathLike | Sequence[Sequence[float]] | None,
        Option(
            "Draw a grid between these outer corners, longitude first, or a file of them. "
            "Row 1 runs from the first to the second.",
            "X,Y X,Y X,Y X,Y",
            is_local=True,
        ),
    ] = None
    crs: Annotated[str | None, Option("The corners' CRS, if not degrees or pixels.", "EPSG:N")] = None
    alley: Annotated[
        float, Option("Metres between the plots of a grid; the corners' unit if they have no CRS.", "M", least=0)
    ] = 0.0
    row_alley: Annotated[
        Sequence[float] | None,
        Option("Between rows. Repeat it for widths that take turns.", "M", least=0, is_repeated=True),
    ] = None
    column_alley: Annotated[Sequence[float] | None, Option("Between columns.", "M", least=0, is_repeated=True)] = None
    force: Force = False
