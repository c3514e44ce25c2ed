"""The options of `train`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Bands, Force, Paths, Training, Val, data_argument, output_option
from msdetect.options.declaration import InProject, Option


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Training):
    """Which model is trained, and how. These are the keywords of `train_model`."""

    channels: Annotated[int | None, Option("1: NIR. 3: RGN, or RGB. 7: Band-7. Default: all.", least=1)] = None
    bands: Bands = None
    arch: Annotated[
        str | None, Option("yolov8n-slim, yolov8n to yolov8x, plotcounter and others. Default: by the labels.", "NAME")
    ] = None
    fresh_stem: Annotated[bool, Option("Start the first convolution afresh.")] = False
    task: Annotated[str | None, Option("The trait that a regressor classifies.", "COLUMN")] = None


@dataclass(frozen=True)
class TrainOptions(InProject, ModelOptions):
    data: Annotated[Paths | None, data_argument("Imagery, some of it labelled. Default: the project's.")] = None
    _: KW_ONLY
    val: Val = None
    output: Annotated[PathLike | None, output_option("Default: in models/.", "M.msd")] = None
    force: Force = False
