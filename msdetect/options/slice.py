"""The options of `slice`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Bands, Classes, Force, PlotId, Plots, SourceBands, output_option
from msdetect.options.declaration import InProject, Option

LARGEST_TILE = 8192


@dataclass(frozen=True)
class SliceOptions(InProject):
    scene: Annotated[PathLike, Option("A mosaic, or a flight's folder.", is_input=True)]
    _: KW_ONLY
    output: Annotated[PathLike | None, output_option("Where the images go. Default: slices/.")] = None
    tile: Annotated[int, Option("A patch's side in pixels.", least=32, most=LARGEST_TILE)] = 640
    plots: Plots = None
    plot_id: PlotId = None
    format: Annotated[str, Option("labelme, yolo, coco, geojson or ultralytics.", "NAME")] = "labelme"
    bands: Bands = None
    source_bands: SourceBands = None
    classes: Classes = None
    force: Force = False
