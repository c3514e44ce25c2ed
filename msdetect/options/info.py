"""The options of `info`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import SourceBands
from msdetect.options.declaration import Option, Options


@dataclass(frozen=True)
class InfoOptions(Options):
    path: Annotated[PathLike, Option("A scene, a folder, a label file or a model.", is_input=True)]
    _: KW_ONLY
    source_bands: SourceBands = None
