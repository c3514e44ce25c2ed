"""The options of `report`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Boundary, Classes, Paths, PlotId, Plots, Seed, Shapes, SourceBands, output_option
from msdetect.options.declaration import InProject, Option

LANGUAGES = ("en", "zh")


@dataclass(frozen=True)
class ReportOptions(InProject):
    results: Annotated[
        Paths,
        Option(
            "Counts, a folder of them, files of points, or with --plots a scene that has not been counted.",
            "RESULT...",
            is_repeated=True,
            is_input=True,
        ),
    ]
    _: KW_ONLY
    plots: Plots = None
    plot_id: PlotId = None
    sowing: Annotated[PathLike | None, Option("Seeds sown in each plot or image.", "TABLE", is_input=True)] = None
    hand_counts: Annotated[
        PathLike | None, Option("Plants counted by hand in each plot or image.", "TABLE", is_input=True)
    ] = None
    boundary: Boundary = None
    sown: Annotated[Shapes, Option("Ground that was sown throughout.", "SHAPES", is_input=True)] = None
    bare_ground: Annotated[
        str | None, Option("Whether bare patches failed or were never sown.", choices=("failed", "unsown"))
    ] = None
    planted: Annotated[int | None, Option("The number planted in all, for survival.", "N", least=1)] = None
    target_density: Annotated[
        float | None, Option("Plants per hectare, or with --acres per acre, as planted.", "N", least=1, most=10**7)
    ] = None
    stand_below: Annotated[
        float, Option("Outline the zones where the stand is below this percentage.", "PERCENT", least=1, most=100)
    ] = 70
    min_stand: Annotated[
        float | None, Option("Photographs: give the area with fewer plants per hectare than this.", "N", least=1)
    ] = None
    row_spacing: Annotated[
        str | float | None, Option("Between rows, if known. A bare number is metres.", "0.76|40px")
    ] = None
    plant_spacing: Annotated[str | float | None, Option("Between plants, as sown.", "0.2|12px")] = None
    yield_per_plant: Annotated[float | None, Option("Estimate yield from this.", "KG", least=1e-6)] = None
    check: Annotated[int | None, Option("Draw N random patches to correct, for an error bar.", "N")] = None
    classes: Classes = None
    combine: Annotated[
        str | None,
        Option("Take the results as dates of one field, or as separate scenes.", choices=("dates", "scenes")),
    ] = None
    source_bands: SourceBands = None
    crs: Annotated[str | None, Option("The CRS of a point file that states none.", "EPSG:N")] = None
    acres: Annotated[bool, Option("Give densities per acre, not per hectare.")] = False
    canopy: Annotated[bool, Option("Measure canopy, cover, indices and height in the imagery.")] = True
    language: Annotated[str, Option("The language of the page.", choices=LANGUAGES)] = "en"
    seed: Seed = 0
    output: Annotated[PathLike | None, output_option("Default: reports/NAME.")] = None

    @property
    def land(self) -> str:
        """The unit of land in which densities are given."""
        return "acre" if self.acres else "ha"
