"""The options of `evaluate`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from msdetect.core.files import PathLike
from msdetect.options.common import (
    Classes,
    Inference,
    ModelChoice,
    Paths,
    PlotId,
    Plots,
    Radius,
    SourceBands,
    Traits,
    data_argument,
    output_option,
)
from msdetect.options.declaration import InProject, Option


@dataclass(frozen=True)
class EvaluateOptions(InProject, Inference):
    data: Annotated[Paths | None, data_argument("Imagery that the model has not learnt from.")] = None
    _: KW_ONLY
    model: ModelChoice = None
    truth: Annotated[
        PathLike | None, Option("Hand counts instead of labels: a line an image or plot.", "COUNTS.csv", is_input=True)
    ] = None
    truth_column: Annotated[str | None, Option("The column that holds them.", "COLUMN")] = None
    plots: Plots = None
    plot_id: PlotId = None
    traits: Traits = None
    radius: Radius = None
    classes: Classes = None
    source_bands: SourceBands = None
    output: Annotated[PathLike | None, output_option("Default: in evaluations/.")] = None
