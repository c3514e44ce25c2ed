"""The options of `demo`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Force, Seed
from msdetect.options.declaration import Option, Options


@dataclass(frozen=True)
class DemoOptions(Options):
    directory: Annotated[PathLike | None, Option("Default: msdetect-demo.", "[DIR]", is_local=True)] = None
    _: KW_ONLY
    minutes: Annotated[float, Option("How long to train.", "M", least=0.01)] = 1.5
    seed: Seed = 0
    force: Force = False
