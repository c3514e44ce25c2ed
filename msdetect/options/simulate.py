"""The options of `simulate`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Force, Seed
from msdetect.options.declaration import Option, Options


@dataclass(frozen=True)
class SimulateOptions(Options):
    directory: Annotated[PathLike, Option("The folder to write into.", "DIR", is_local=True)]
    _: KW_ONLY
    crop: Annotated[str, Option("tobacco (a flight) or soybean (plot images).", "NAME")] = "tobacco"
    stage: Annotated[int, Option("Tobacco: 1 transplants, 4 closed canopy, 5 after pruning.", least=1, most=5)] = 2
    size: Annotated[float | None, Option("Tobacco: the field's side. Default: 54 m.", "M", least=15, most=175)] = None
    plots: Annotated[int | None, Option("Soybean: how many plots. Default: 60.", "N", least=5, most=2000)] = None
    seed: Seed = 0
    force: Force = False
