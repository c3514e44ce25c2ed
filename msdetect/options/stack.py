"""The options of `stack`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Bands, Force, Paths, SourceBands, output_option
from msdetect.options.declaration import InProject, Option


@dataclass(frozen=True)
class StackOptions(InProject):
    sources: Annotated[
        Paths | None,
        Option("Band files, or their folder. Default: the project's.", "[SOURCE]...", is_repeated=True, is_input=True),
    ] = None
    _: KW_ONLY
    bands: Bands = None
    resolution: Annotated[
        float | None, Option("Pixel size in metres. Default: the coarsest band's.", "M", least=1e-6)
    ] = None
    output: Annotated[
        PathLike | None, output_option("Default: SET.tif, or stacks/ for several raw captures.", "PATH")
    ] = None
    source_bands: SourceBands = None
    align: Annotated[bool, Option("Remove the shift that remains between the bands.")] = True
    force: Force = False
