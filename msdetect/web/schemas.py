"""What the API takes. Files are named by their path in the project folder, and positions are in a scene's pixels."""

from types import GenericAlias
from typing import Annotated, Any, Literal

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field, create_model

from msdetect.options.count import CountOptions
from msdetect.options.declaration import Options, declarations
from msdetect.options.report import ReportOptions
from msdetect.web.jobs import Jobs
from msdetect.web.project import ServedProject

Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Point = tuple[Coordinate, Coordinate]
Box = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # Left, top, right, bottom.


async def _project(request: Request) -> ServedProject:
    return request.app.state.project


async def _jobs(request: Request) -> Jobs:
    return request.app.state.jobs


TheProject = Annotated[ServedProject, Depends(_project)]
TheJobs = Annotated[Jobs, Depends(_jobs)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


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
            values[declared.name] = project.path(str(value)) if declared.option.is_input else value
    return values | ({"model": project.model(str(values["model"]))} if "model" in values else {})


CountFields: Any = request_fields(CountOptions)
ReportFields: Any = request_fields(ReportOptions)


class CountRequest(CountFields):
    scene: str
    area: Box | None = Field(None, description="Try only this rectangle.")


class ReportRequest(ReportFields):
    result: str


class TrainRequest(Strict):
    old: str | None = Field(None, description="The model to compare the new one with.")
    minutes: float | None = Field(None, gt=0, le=24 * 60)
    source_bands: str | None = None
    seed: int = Field(0, ge=0, lt=2**32)


class BoundaryRequest(OfScene):
    corners: list[Point] = Field(min_length=3, max_length=10_000)


class PlotsRequest(OfScene):
    corners: tuple[Point, Point, Point, Point]
    rows: int
    columns: int
    alley: float = 0
    serpentine: bool = False


class NewPatch(OfScene):
    point: Point
    result: str | None = Field(None, description="The count whose plants the patch starts with.")


class Plant(Strict):
    box: Box
    name: str = Field("plant", min_length=1, max_length=200)


class PatchEdit(Strict):
    patch: str
    revision: str = Field(description="As last read. If the patch has changed since, the answer is 409.")
    plants: list[Plant] = Field(max_length=20_000)
    complete: bool


class OfResult(Strict):
    result: str
    report: str | None = Field(None, description="One of the count's reports. Default: its latest.")
    seeds: int | None = Field(None, ge=1, le=10**12, description="Seeds sown on the ground that was counted.")
    manual: int | None = Field(None, ge=0, le=10**12, description="A manual count of the same ground.")


class Turn(Strict):
    role: Literal["user", "assistant"]
    content: str = Field(min_length=1)


class Question(OfScene):
    messages: list[Turn] = Field(min_length=1, max_length=200)
    about: OfResult | None = None
    view: str | None = None
    area: Box | None = Field(None, description="The part of the scene to show. Default: all of it.")
    language: Literal["en", "zh"] = "en"
    max_tokens: int | None = Field(None, ge=1)
