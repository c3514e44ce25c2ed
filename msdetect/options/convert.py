"""The options of `convert`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Bands, Classes, Force, SourceBands, Val, output_option
from msdetect.options.declaration import Option, Options


@dataclass(frozen=True)
class ConvertOptions(Options):
    source: Annotated[PathLike, Option("An ultralytics .pt, an .msd, or starter.", "IN", is_input=True)]
    _: KW_ONLY
    output: Annotated[PathLike, output_option("An .msd, .pt or .onnx file.", "OUT")]
    bands: Bands = None
    image_size: Annotated[
        int | None,
        Option("The longer side of the images that the checkpoint was trained on. Default: 640.", "PX", least=32),
    ] = None
    deepness: Annotated[bool, Option("Write the .onnx file for QGIS's Deepness plugin.")] = False
    val: Val = None
    classes: Classes = None
    source_bands: SourceBands = None
    force: Force = False
