"""The `.msd` model file: a zip of a JSON card, safetensors weights and an ONNX graph. Nothing in it is code."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import shapely
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from msdetect.core.errors import ZIP_ERRORS, InputError
from msdetect.core.files import PathLike, atomic, fingerprint
from msdetect.core.grid import Grid
from msdetect.core.plants import ONE_CLASS

FORMAT_VERSION = 2
SLIM = "yolov8n-slim"
_FAMILIES = ("yolov8{}", "yolov8{}-p2", "yolov5{}", "yolov10{}", "yolo11{}", "yolo12{}", "yolo26{}", "yolo26{}-p2")
DETECTORS = (SLIM, *(family.format(size) for family in _FAMILIES for size in "nsmlx"), "yolov10b")
REGRESSORS = ("plotcounter", "tasselnetv2plus", "cbam-tasselnetv2plus", "yolov5s-counter")
WITH_ATTENTION = tuple(arch for arch in REGRESSORS if arch != "tasselnetv2plus")  # They pool their whole input.
STARTER = Path(__file__).parents[1] / "starter.msd"
STARTERS = {"yolov8n": STARTER, SLIM: STARTER.with_stem("starter-slim")}

CARD, WEIGHTS, GRAPH = "card.json", "weights.safetensors", "graph.onnx"
INT8_GRAPH, INT8_WEIGHTS = "int8.xml", "int8.bin"  # Optional: the same network in OpenVINO's format, quantised.
_MAX_BYTES = {CARD: 2**23, WEIGHTS: 2**29, GRAPH: 2**29, INT8_GRAPH: 2**24, INT8_WEIGHTS: 2**29}

Fraction = Annotated[float, Field(gt=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Scale = Annotated[float, Field(ge=1 / 256, le=16)]


class Foliage(BaseModel):
    """What the labelled plants looked like, in the three bands that a picture shows. Lengths are working pixels."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    colour: tuple[float, float, float, float]  # Weights for the three and an offset; foliage sums to over 0.5.
    pixels_per_plant: tuple[Positive, Positive]  # The range among the scenes.
    density: Positive  # Plants in a pixel of ground.


class LabelledGround(BaseModel):
    """Labelled ground that a model was trained or calibrated on. It holds no place on the map, so it can be shared."""

    model_config = ConfigDict(frozen=True)

    scene: str  # The scene's signature.
    grid: str | None  # A digest of its grid, if that is on the map; other stacks of the flight have the same.
    shape: str  # Well-known text, in the scene's pixels.

    @classmethod
    def of(cls, signature: str, grid: Grid, shape: shapely.Geometry) -> "LabelledGround":
        return cls(scene=signature, grid=_digest(grid), shape=shapely.to_wkt(shape.simplify(1), rounding_precision=0))

    @field_validator("shape")
    @classmethod
    def _is_a_shape(cls, shape: str) -> str:
        if shapely.from_wkt(shape, on_invalid="ignore") is None:
            raise ValueError("not a shape")
        return shape


def _digest(grid: Grid) -> str | None:
    return fingerprint(grid.signature) if grid.crs else None


class Card(BaseModel):
    """What a network expects of its input, and how its output becomes a count."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    arch: str
    bands: Annotated[tuple[str, ...], Field(min_length=1, max_length=256)]
    classes: Annotated[tuple[str, ...], Field(min_length=1, max_length=1000)] = ONE_CLASS
    levels: Annotated[int, Field(ge=1, le=3)] = 1  # How many of a detector's strides 8, 16 and 32 it uses.
    brightness: Literal["scene", "8-bit"] = "scene"  # The rules are in imagery/brightness.py.
    level: Annotated[float, Field(ge=1, le=255)] = 114  # The grey to which a scene's middle tone is brought.
    pixel_metres: Positive | None = None  # A working pixel on the ground, where the training imagery told.
    scale: Scale = 1  # Working pixels per pixel of the training imagery.
    scales: dict[str, Scale] = {}  # The same for scenes whose scale is settled, by their signatures.
    plant_pixels: tuple[Positive, Positive] | None = None  # The range of scenes' median box sizes, in working pixels.
    measures_size: bool = True  # False if it learnt from points, whose boxes were made up.
    typical_score: Fraction | None = None  # The median confidence of held-out detections.
    foliage: Foliage | None = None  # By which a regressor's counts are checked.
    confidence: Fraction = 0.25  # The least merit of a counted box,
    density_weight: Annotated[float, Field(ge=0, lt=1)] = 0  # and the density map's share in that: see boxes.py.
    int8_gain: Annotated[float, Field(ge=0.5, le=2)] = 1  # On the int8 graph's merits, so that it counts as many.
    iou: Fraction = 0.5
    merge: Literal["strip", "paper"] = "strip"
    border: Literal["padded", "paper"] = "padded"  # How a regressor weighs the windows at a scene's edge.
    task: str | None = None  # The trait that a regressor also classifies,
    task_classes: Annotated[tuple[str, ...], Field(max_length=1000)] = ()  # and its values.
    pooling: Literal["plants", "paper"] = "plants"  # Whether its classifier averages over the plants, or everything.
    validation: dict[str, float | None] | None = None  # Errors on held-out ground; None if never calibrated.
    training: dict[str, str | float | int] = {}
    is_auto: bool = False  # It learnt the scenes in `scales` without labels, and is the default for those only.
    labelled_ground: tuple[LabelledGround, ...] = ()
    made: AwareDatetime | None = None  # When its file was written, which copying does not change.

    @field_validator("arch")
    @classmethod
    def _known(cls, arch: str) -> str:
        if arch not in DETECTORS + REGRESSORS:
            raise ValueError(f"unknown architecture {arch!r}")
        return arch

    @model_validator(mode="after")
    def _has_its_levels(self) -> "Card":
        if self.arch == SLIM and self.levels > 1:
            raise ValueError(f"{SLIM} has only one level")
        return self

    @property
    def is_detector(self) -> bool:
        return self.arch in DETECTORS

    def with_changes(self, **changes: Any) -> "Card":
        return Card(**{**dict(self), **changes})

    def summary(self) -> dict[str, Any]:
        """For JSON, without the lists of scenes."""
        return self.model_dump(mode="json", exclude={"scales", "labelled_ground"})


def trained_ground(card: Card, signature: str, grid: Grid) -> shapely.Geometry:
    """The part of a scene, in its pixels, whose labels the model was trained or calibrated on. It may be empty."""
    digest = _digest(grid)
    shapes = [one.shape for one in card.labelled_ground if one.scene == signature or (digest and one.grid == digest)]
    return shapely.union_all([shapely.Polygon(), *shapely.make_valid(shapely.from_wkt(shapes))])


@dataclass(frozen=True, eq=False)
class Model:
    """A trained network, from `load_model` or `train_model`.

    `card` says what it expects and how well it counted: see its `bands`, `classes` and `validation`.
    """

    name: str
    card: Card
    parts: dict[str, bytes] = field(repr=False)

    @cached_property
    def id(self) -> str:
        """Tells models apart by what they compute, whatever their files are called."""
        card = self.card.model_dump_json(exclude={"format_version", "scales", "labelled_ground", "made"})
        return fingerprint(card, *(self.parts[name] for name in sorted(self.parts)))

    def with_changes(self, **changes: Any) -> "Model":
        """The same network under a changed card. Changes that are None are ignored."""
        changes = {key: value for key, value in changes.items() if value is not None}
        return replace(self, card=self.card.with_changes(**changes)) if changes else self

    def save(self, path: PathLike) -> None:
        """Write it as an .msd file, replacing any file of that name."""
        write_model(self, Path(path))

    def summary(self) -> dict[str, Any]:
        summary = {"name": self.name, "id": self.id, "arch": self.card.arch, "validation": self.card.validation}
        return summary if self.card.measures_size else summary | {"measures_size": False}


def load_model(path: PathLike) -> Model:
    """Read an .msd file. "starter" gives the general model that comes with msdetect, which fits any bands."""
    path = STARTER if path == "starter" else Path(path)
    with _opened(path) as archive:
        names = {WEIGHTS, *archive.namelist()} & ({*_MAX_BYTES} - {CARD})
        parts = {name: _read_part(archive, name) for name in names}
        return Model("starter" if path == STARTER else path.name, _read_card(archive), parts)


def load_card(path: Path) -> Card:
    """The card of an .msd file, without reading its network."""
    with _opened(path) as archive:
        return _read_card(archive)


def _read_card(archive: zipfile.ZipFile) -> Card:
    card = Card.model_validate_json(_read_part(archive, CARD))
    if card.made:
        return card
    # Version 1 did not record it, but a zip holds the local time at which each part was written.
    return card.with_changes(made=datetime(*archive.getinfo(CARD).date_time).astimezone(UTC))


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    if not path.is_file():
        raise InputError(f"There is no model at {path}. Check the path, or make one with `msdetect train`.")
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except ValidationError as error:
        problems = error.errors()
        if any(problem["loc"] == ("format_version",) for problem in problems):
            raise InputError(f"{path} was written by a newer msdetect. Upgrade msdetect to open it.") from error
        where, what = problems[0]["loc"], problems[0]["msg"]
        raise InputError(f"{path} has a damaged card: {where}: {what}. Copy it again.") from error
    except ZIP_ERRORS as error:
        remedy = "Bring it in with `msdetect convert`" if path.suffix == ".pt" else "Copy or train it again"
        raise InputError(f"{path} is not a whole msdetect model ({error}). {remedy}.") from error


def _read_part(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.file_size > _MAX_BYTES[name] or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is over the limit of {_MAX_BYTES[name] >> 20} MiB or oddly compressed")
    with archive.open(entry) as part:
        return part.read(entry.file_size)


def write_model(model: Model, path: Path) -> None:
    card = model.card.with_changes(format_version=FORMAT_VERSION, made=datetime.now(UTC))
    with atomic(path) as unfinished, zipfile.ZipFile(unfinished, "w") as archive:
        archive.writestr(CARD, card.model_dump_json(indent=2))
        for name, content in model.parts.items():
            archive.writestr(name, content)
