"""The options of `report`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Boundary, Classes, Paths, PlotId, Plots, Seed, output_option
from msdetect.options.declaration import InProject, Option


@dataclass(frozen=True)
class ReportOptions(InProject):
    results: Annotated[
        Paths,
        Option(
            "A count's folder or a file of points; one for each date.", "RESULT...", is_repeated=True, is_input=True
        ),
    ]
    _: KW_ONLY
    plots: Plots = None
    plot_id: PlotId = None
    sowing: Annotated[PathLike | None, Option("Seeds sown in each plot, for emergence.", "TABLE", is_input=True)] = None
    boundary: Boundary = None
    row_spacing: Annotated[float | None, Option("Metres between rows, if known.", "M")] = None
    plant_spacing: Annotated[float | None, Option("Metres between plants, as sown.", "M")] = None
    yield_per_plant: Annotated[float | None, Option("Estimate yield from this.", "KG", least=1e-6)] = None
    check: Annotated[int | None, Option("Draw N random patches to correct, for an error bar.", "N")] = None
    classes: Classes = None
    crs: Annotated[str | None, Option("The CRS of a point file that states none.", "EPSG:N")] = None
    acres: Annotated[bool, Option("Give densities per acre, not per hectare.")] = False
    canopy: Annotated[bool, Option("Read the imagery again for canopy areas and indices.")] = True
    seed: Seed = 0
    output: Annotated[PathLike | None, output_option("Default: reports/NAME.")] = None
