"""The options of `label`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Adapting, Boundary, Conf, ModelChoice, Seed, SourceBands
from msdetect.options.declaration import InProject, Option


@dataclass(frozen=True)
class LabelOptions(InProject, Adapting):
    scene: Annotated[PathLike, Option("A mosaic, or a flight's folder.", is_input=True)]
    _: KW_ONLY
    model: ModelChoice = None
    patches: Annotated[int, Option("How many patches to add.", "N", least=1, most=200)] = 6
    conf: Conf = None
    boundary: Boundary = None
    source_bands: SourceBands = None
    seed: Seed = 0
