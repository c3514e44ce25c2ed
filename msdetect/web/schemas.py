"""What the API takes. Files are named by their path in the project folder, and positions are in a scene's pixels."""

from types import GenericAlias
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, create_model

from msdetect.core.plants import ONE_CLASS, Plants
from msdetect.options.count import CountOptions
from msdetect.options.declaration import Options, declarations
from msdetect.options.plots import PlotsOptions
from msdetect.options.report import ReportOptions
from msdetect.options.train import ModelOptions
from msdetect.web.project import ServedProject

Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Point = tuple[Coordinate, Coordinate]
Box = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # Left, top, right, bottom.


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class OfScene(Strict):
    scene: str
    source_bands: str | None = None


def request_fields(options: type[Options]) -> Any:
    """A base for requests that take a command's options, except its arguments and those that are local."""
    fields: dict[str, Any] = {}
    for declared in declarations(options):
        if not (declared.is_argument or declared.option.is_local):
            kind: Any = GenericAlias(list, declared.kind) if declared.option.is_repeated else declared.kind
            field = Field(declared.default, description=declared.option.help)
            fields[declared.name] = (kind | None if declared.default is None else kind, field)
    return create_model(options.__name__, __base__=Strict, **fields)


def checked_options(project: ServedProject, asked: BaseModel, options: type[Options]) -> dict[str, Any]:
    """The options in a request as the command's function takes them. Every file is inside the project."""
    values = {}
    for declared in declarations(options):
        if not declared.option.is_local and (value := getattr(asked, declared.name, None)) not in (None, ""):
            declared.check(value)
            is_file = declared.option.is_input or str(value).lower().endswith(".toml")  # A band set may be a file.
            values[declared.name] = project.path(str(value)) if is_file else value
    return values | ({"model": project.model(str(values["model"]))} if "model" in values else {})


CountFields: Any = request_fields(CountOptions)
ReportFields: Any = request_fields(ReportOptions)
ModelFields: Any = request_fields(ModelOptions)
PlotsFields: Any = request_fields(PlotsOptions)


class CountRequest(CountFields):
    scene: str
    area: Box | None = Field(None, description="Try only this rectangle.")


class ReportRequest(ReportFields):
    result: str


class TrainRequest(ModelFields):
    scenes: list[str] | None = Field(None, description="Learn from the labels of these scenes only.")
    old: str | None = Field(None, description="The model to compare the new one with.")
    minutes: float | None = Field(None, gt=0, le=24 * 60)


class BoundaryRequest(OfScene):
    corners: list[Point] = Field(min_length=3, max_length=10_000)


class PlotsRequest(OfScene):
    corners: tuple[Point, Point, Point, Point]
    rows: int
    columns: int
    alley: float = 0
    serpentine: bool = False
    first_plot: int = 1
    margin: float = 0
    field_map: str | None = None


class NewPatch(OfScene):
    point: Point
    result: str | None = Field(None, description="The count whose plants the patch starts with.")


class Plant(Strict):
    box: Box
    name: str = Field("plant", min_length=1, max_length=200)


def as_plants(plants: list[Plant]) -> Plants:
    names = tuple(dict.fromkeys(plant.name for plant in plants)) or ONE_CLASS
    corners = np.sort(np.reshape([plant.box for plant in plants], (-1, 2, 2)), axis=1)
    return Plants.from_boxes(corners, classes=[names.index(plant.name) for plant in plants], names=names)


def listed_plants(plants: Plants) -> list[dict[str, Any]]:
    return [{"box": box, "name": name} for box, name in zip(plants.boxes.tolist(), plants.class_names)]


class PatchEdit(Strict):
    patch: str
    revision: str = Field(description="As last read. If the patch has changed since, the answer is 409.")
    plants: list[Plant] = Field(max_length=20_000)
    complete: bool


class Edit(Strict):
    """Sending one twice changes nothing more, so it can be sent again if no answer came."""

    patch: str | None = Field(None, description="The patch to change. Default: the count itself.")
    added: list[Plant] = Field([], max_length=20_000)
    removed: list[Plant] = Field([], max_length=20_000)
    complete: bool | None = None


class OfResult(Strict):
    result: str
    report: str | None = Field(None, description="One of the count's reports. Default: its latest.")
    seeds: int | None = Field(None, ge=1, le=10**12, description="Seeds sown on the ground that was counted.")
    manual: int | None = Field(None, ge=0, le=10**12, description="A manual count of the same ground.")


class Turn(Strict):
    role: Literal["user", "assistant"]
    content: str = Field(min_length=1)


class InView(Strict):
    view: str | None = None
    area: Box | None = Field(None, description="The part of the scene to show. Default: all of it.")
    language: Literal["en", "zh"] = "en"


class Question(OfScene, InView):
    messages: list[Turn] = Field(min_length=1, max_length=200)
    about: OfResult | None = None
    max_tokens: int | None = Field(None, ge=1)
