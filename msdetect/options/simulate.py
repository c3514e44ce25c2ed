"""The options of `simulate`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Force, Seed
from msdetect.options.declaration import Option, Options

SIZE, PLOTS = 54.0, 60


@dataclass(frozen=True)
class SimulateOptions(Options):
    directory: Annotated[PathLike, Option("The folder to write into.", "DIR", is_local=True)]
    _: KW_ONLY
    crop: Annotated[str, Option("A flight over tobacco, or soybean plots.", choices=("tobacco", "soybean"))] = "tobacco"
    stage: Annotated[int, Option("Tobacco: 1 transplants, 4 closed canopy, 5 after pruning.", least=1, most=5)] = 2
    size: Annotated[float | None, Option(f"Tobacco: metres a side. Default: {SIZE:g}.", "M", least=15, most=175)] = None
    plots: Annotated[int | None, Option(f"Soybean: how many. Default: {PLOTS}.", "N", least=5, most=2000)] = None
    mission: Annotated[
        float | None,
        Option("Tobacco: also take photographs with this overlap. Below 0 leaves gaps.", "SHARE", least=-3, most=0.8),
    ] = None
    seed: Seed = 0
    force: Force = False
