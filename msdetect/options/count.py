"""The options of `count`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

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


@dataclass(frozen=True)
class CountOptions(InProject, SceneOptions):
    scenes: Annotated[
        Paths, Option("Mosaics, flights, or folders of images.", "SCENE...", is_repeated=True, is_input=True)
    ]
    _: KW_ONLY
    model: ModelChoice = None
    output: Annotated[PathLike | None, output_option("Where results go. Default: counts/.")] = None
    scheduler: Scheduler = None
