"""The options of `compare`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import Names, Paths, Radius, Scheduler, Training, data_argument, output_option
from msdetect.options.declaration import InProject, Option


@dataclass(frozen=True)
class CompareOptions(InProject, Training):
    data: Annotated[Paths | None, data_argument("Labelled imagery. A subfolder is a date.")] = None
    _: KW_ONLY
    test: Annotated[PathLike | None, Option("What to test on. Default: a fifth of DATA.", "DATA", is_input=True)] = None
    tables: Annotated[
        Names,
        Option("Of bands, mixed, architectures, subimages, tasks, detectors and colour.", "A,B", is_repeated=True),
    ] = None
    bands: Annotated[Names, Option("A band set; repeat for more. Default: all that fit.", "SET", is_repeated=True)] = (
        None
    )
    arch: Annotated[Names, Option("Architectures. Default: the papers'.", "A,B", is_repeated=True)] = None
    task: Annotated[Names, Option("Traits for a regressor to classify.", "A,B", is_repeated=True)] = None
    seeds: Annotated[int, Option("How many times each model is trained.", least=1, most=100)] = 3
    radius: Radius = None
    scheduler: Scheduler = None
    dry_run: Annotated[bool, Option("Say how many runs and how long, and stop.")] = False
    output: Annotated[PathLike | None, output_option("Default: in comparisons/.")] = None
