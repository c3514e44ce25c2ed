"""What the API takes. Files are named by their path in the project folder, and positions are in a scene's pixels."""

from typing import Annotated, Literal

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field

from msdetect.web.jobs import Jobs
from msdetect.web.project import Project

Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Point = tuple[Coordinate, Coordinate]
Box = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # Left, top, right, bottom.


async def _project(request: Request) -> Project:
    return request.app.state.project


async def _jobs(request: Request) -> Jobs:
    return request.app.state.jobs


TheProject = Annotated[Project, Depends(_project)]
TheJobs = Annotated[Jobs, Depends(_jobs)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class OfScene(Strict):
    scene: str
    source_bands: str | None = None


class CountOptions(Strict):
    """As on the command line."""

    model: str | None = None
    source_bands: str | None = None
    tile: int | None = None
    overlap: int = 60
    conf: float | None = None
    preset: str | None = None
    boundary: str | None = None
    plots: str | None = None
    plot_id: str | None = None


class CountRequest(CountOptions):
    scene: str
    area: Box | None = Field(None, description="Try only this rectangle.")


class ReportRequest(Strict):
    result: str
    plots: str | None = None
    plot_id: str | None = None
    sowing: str | None = None
    row_spacing: float | None = None
    plant_spacing: float | None = None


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
