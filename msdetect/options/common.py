"""Options that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Union

from msdetect.core.files import PathLike
from msdetect.options.declaration import Option, Options

if TYPE_CHECKING:
    from msdetect.core.model import Model
    from msdetect.formats.shapes import ShapeSource

Paths = PathLike | Sequence[PathLike]
Names = str | Sequence[str] | None  # As A,B or as a list.
Shapes = Union[PathLike, "ShapeSource", None]
ModelSource = Union[PathLike, "Model", None]

OVERLAP = 60
DEVICES = ("auto", "cpu", "cuda")
PRESETS = ("tobacco-paper", "soybean-paper")


def output_option(help: str, metavar: str = "DIR") -> Option:
    return Option(help, metavar, short="-o", is_local=True)


def data_argument(help: str) -> Option:
    return Option(help, "[DATA]...", is_repeated=True, is_input=True)


Force = Annotated[bool, Option("Replace an existing output.", is_local=True)]
Seed = Annotated[int, Option("Seed for everything random.", least=0, most=2**32 - 1)]
Bands = Annotated[Names, Option("A band set such as RGN or Band-7, or R,G,NIR.", "SET")]
SourceBands = Annotated[Names, Option("The order of the bands in the raster.", "R,G,B,NIR")]
Boundary = Annotated[Shapes, Option("Use only the ground inside these polygons.", "SHAPES", is_input=True)]
Plots = Annotated[Shapes, Option("Plot boundaries.", "SHAPES", is_input=True)]
PlotId = Annotated[str | None, Option("The column that names the plots.", "COLUMN")]
Classes = Annotated[Names, Option("Use only the plants of these classes.", "A,B")]
Conf = Annotated[float | None, Option("Confidence threshold, instead of the model's.", least=0.001, most=1)]
ModelChoice = Annotated[
    ModelSource, Option("A model, 'auto' or 'starter'. Default: the newest in models/, or auto.", "M.msd")
]
Preset = Annotated[str | None, Option("Use a paper's own settings.", choices=PRESETS)]
Device = Annotated[str, Option("Where the network runs. auto takes a GPU where that is faster.", choices=DEVICES)]
Scheduler = Annotated[str | None, Option("Run on this Dask cluster.", "ADDRESS", is_local=True)]
Val = Annotated[PathLike | None, Option("Labelled imagery on which to calibrate.", "DATA", is_input=True)]
Radius = Annotated[
    str | float | None, Option("Match within this distance. Default: from point labels' spacing.", "6m|12px")
]
Traits = Annotated[PathLike | None, Option("The plots' traits, a line for each.", "TABLE", is_input=True)]


@dataclass(frozen=True, kw_only=True)
class Adapting(Options):
    """How a model is fitted to the scenes of a job, in `count`, `count_scene`, `evaluate` and `label`."""

    plant_size: Annotated[
        str | float | None, Option("A typical plant's width. Default: found in the imagery.", "30cm|40px")
    ] = None
    minutes: Annotated[
        float | None, Option("With --model auto, learn for at most this long. Default: 1.", "M", least=0.01)
    ] = None
    device: Device = "auto"


@dataclass(frozen=True, kw_only=True)
class Inference(Adapting):
    """How a model is run over a scene, in `count`, `count_scene` and `evaluate`."""

    tile: Annotated[int | None, Option("A tile's side in the model's working pixels. Default: 640.")] = None
    overlap: Annotated[int, Option("How far tiles overlap, in the same pixels.")] = OVERLAP
    merge: Annotated[str | None, Option("How plants on the tiles' seams are merged.", choices=("strip", "paper"))] = (
        None
    )
    conf: Conf = None
    preset: Preset = None


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """How a model is trained, in `train` and `compare`."""

    weights: Annotated[
        PathLike | None, Option("Start from an .msd, a .pt, starter, none, or the last model.", "W", is_local=True)
    ] = None
    preset: Preset = None
    minutes: Annotated[float | None, Option("The most time that making a model takes.", "M", least=0.01)] = None
    epochs: Annotated[int | None, Option("Pass over the labelled ground this many times.", least=1)] = None
    batch: Annotated[int | None, Option("Crops in a step.", least=2)] = None
    traits: Traits = None
    stratify: Annotated[str | None, Option("Spread held-out plots over a trait.", "COLUMN")] = None
    classes: Classes = None
    source_bands: SourceBands = None
    seed: Seed = 0
    device: Device = "auto"
