"""The options of `count`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.options.common import (
    Boundary,
    Inference,
    ModelChoice,
    Names,
    Paths,
    PlotId,
    Plots,
    Scheduler,
    SourceBands,
    output_option,
)
from msdetect.options.declaration import InProject, Option


@dataclass(frozen=True, kw_only=True)
class SceneOptions(Inference):
    """What to count in a scene, and how. These are the keywords of `count_scene`."""

    boundary: Boundary = None
    plots: Plots = None
    plot_id: PlotId = None
    classes: Annotated[
        Names, Option("Count only these classes. Default: all, with weeds left out of the total.", "A,B")
    ] = None
    source_bands: SourceBands = None
    pixel_size: Annotated[
        float | None, Option("A pixel's side on the ground in metres. Default: the file's.", "M", least=1e-5, most=100)
    ] = None
    row_spacing: Annotated[
        float | None, Option("Metres between rows, from which to take the scale.", "M", least=0.01, most=100)
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pixel_size and self.row_spacing:
            raise InputError("--pixel-size and --row-spacing both set the scale. Give one of them.")


@dataclass(frozen=True)
class CountOptions(InProject, SceneOptions):
    scenes: Annotated[
        Paths, Option("Mosaics, flights, or folders of images.", "SCENE...", is_repeated=True, is_input=True)
    ]
    _: KW_ONLY
    model: ModelChoice = None
    output: Annotated[PathLike | None, output_option("Where results go. Default: counts/.")] = None
    min_stand: Annotated[
        float | None, Option("Photographs: give the area with fewer plants per hectare than this.", "N", least=1)
    ] = None
    scheduler: Scheduler = None
