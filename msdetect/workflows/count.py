"""`msdetect count`: scenes in, a result folder for each out."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

import shapely

from msdetect.core.areas import Areas
from msdetect.core.count import Count, warn_of_several_crops
from msdetect.core.errors import InputError, explained, some_of
from msdetect.core.files import fingerprint, numbered, one_or_many
from msdetect.core.model import Model
from msdetect.core.notes import Note, collect_notes, warn
from msdetect.core.parallel import cores, ordered_map
from msdetect.core.progress import track
from msdetect.core.project import Project
from msdetect.counting.cluster import cluster_runner, connected
from msdetect.counting.resume import Resumable
from msdetect.field.ground import SQUARE_METRES
from msdetect.field.scouting import Sample, is_placed_photograph
from msdetect.formats.shapes import as_areas
from msdetect.imagery.left_out import LeftOut, note_left_out
from msdetect.imagery.opening import Source
from msdetect.imagery.overlap import scenes_overlap
from msdetect.imagery.placement import place
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import find_scenes
from msdetect.options.common import Shapes
from msdetect.options.count import CountOptions
from msdetect.rasters.photos import forget_decoded
from msdetect.reporting import scouting
from msdetect.reporting.result_folder import ResultFolder, path_from
from msdetect.reporting.results import RESULT, source_record, write_count
from msdetect.reporting.scene_table import write_scene_table
from msdetect.workflows.corrections import gather_corrections, with_corrections
from msdetect.workflows.count_scene import count_with
from msdetect.workflows.models import choose_models
from msdetect.workflows.running import workflow
from msdetect.workflows.scaling import with_scale
from msdetect.workflows.scouting import FieldBoundary, ScoutingResult, centre_of, scout_flight

_SMALL_PIXELS = 6e6  # Scenes this small cannot fill the cores alone, so several run at once.


class SceneResult(TypedDict):
    path: str
    folder: str
    model: str
    count: float
    classes: dict[str, int] | None
    by_hand: dict[str, int]
    doubts: list[Note]
    pixel_size: float | None
    scale_from: str | None
    area_ha: NotRequired[float]
    plants_per_ha: NotRequired[float]
    longitude: NotRequired[float]
    latitude: NotRequired[float]
    trait: NotRequired[str | None]
    trait_probability: NotRequired[float | None]
    plots: NotRequired[list[dict[str, Any]]]


class Failure(TypedDict):
    path: str
    error: str


class NotCounted(TypedDict):
    path: str
    reason: Note


class CountResult(TypedDict):
    count: float | None
    classes: dict[str, int]
    model: str
    scenes: list[SceneResult]
    failed: list[Failure]
    left_out: list[NotCounted]
    scouting: ScoutingResult | None
    table: str | None
    notes: NotRequired[list[Note]]


class _Job(NamedTuple):
    source: Source
    scene: Scene
    model: Model


class _Counted(NamedTuple):
    """What is kept of a scene's count. The plants and pictures are not, so that memory stays flat."""

    result: SceneResult
    scene: Scene
    covered: Areas
    sample: Sample | None


@workflow(CountOptions)
def count(options: CountOptions) -> CountResult:
    """Count the plants in mosaics, flights, photographs or folders of them, and write a result folder for each scene.

    Returns the total as `count`, a dictionary for each scene in `scenes`, the scenes that could not be counted in
    `failed`, and the images that are no scenes in `left_out`. `count` is None where a total would mislead: some
    failed, they overlap, or their models differ. A drone's photographs also give `scouting`, the estimate for their
    field; with a boundary, `count` is then that field's total.
    """
    given = [Path(path).absolute() if options.scheduler else Path(path) for path in one_or_many(options.scenes)]
    found = find_scenes(given)
    if not found.sources:
        raise InputError(f"There is no imagery in {some_of(given)}. Give a mosaic, or a flight's folder.")
    with ExitStack() as stack:
        client = options.scheduler and stack.enter_context(connected(options.scheduler))
        batch = _Batch(options, found.sources, client)
        done = batch.run()
    if not done:
        raise InputError(batch.failed[0]["error"] if batch.failed else "All the photographs lie outside the boundary.")
    results = [one.result for one in done]
    models = list(dict.fromkeys(result["model"] for result in results))
    if len(models) > 1:
        warn(
            "mixed-models",
            "The scenes were counted by different models ({models}), so their counts are not added up. "
            "Choose one with --model.",
            models=some_of(models),
        )
    field = batch.scout(done) if len(models) == 1 else None
    total, classes = _totals(done, field, bool(batch.failed)) if len(models) == 1 else (None, {})
    return {
        "count": total and round(total, 2),
        "classes": classes,
        "model": ", ".join(models),
        "scenes": results,
        "failed": batch.failed,
        "left_out": [{"path": str(path), "reason": reason} for path, reason in found.left_out + batch.outside],
        "scouting": field,
        "table": str(write_scene_table(batch.output, results, batch.failed)) if len(found.sources) > 1 else None,
    }


def _totals(
    done: list[_Counted], field: ScoutingResult | None, has_failures: bool
) -> tuple[float | None, dict[str, int]]:
    """The plants of the crop, and of each class."""
    if field and field["total"] is not None:
        return field["total"] if all(one.sample for one in done) else None, {}
    if has_failures:
        return None, {}
    if scenes_overlap([one.scene for one in done], [one.covered for one in done]):
        warn("scenes-overlap", "These scenes overlap on the ground, so their counts are not added up.")
        return None, {}
    classes = Counter[str]()
    for one in done:
        classes.update(one.result["classes"])
    return sum(one.result["count"] for one in done), dict(classes)


class _Batch:
    """The scenes of one command. One scene's failure, of any kind, spares the rest."""

    def __init__(self, options: CountOptions, sources: list[Source], client: Any) -> None:
        self.project, self.sources, self.client = Project(options.project), sources, client
        self.output = Path(options.output or self.project.counts)
        self.outside: list[LeftOut] = []
        self._errors: dict[Source, str] = {}
        self._limits = {"boundary": options.boundary, "plots": options.plots}
        shapes: dict[str, Any] = {name: as_areas(given) for name, given in self._limits.items() if given is not None}
        self.options = replace(options, **shapes)
        self._files = {f"{name}_file": self._named(given) for name, given in self._limits.items()}
        boundary: Areas | None = shapes.get("boundary")
        self._field = FieldBoundary(boundary) if boundary is not None and boundary.crs and len(sources) > 1 else None

    @property
    def failed(self) -> list[Failure]:
        return [{"path": str(one.path), "error": self._errors[one]} for one in self.sources if one in self._errors]

    def run(self) -> list[_Counted]:
        scenes = {}
        for source in self.sources:
            with self._sparing_the_rest(source):
                scene = place(source.open(self.options.source_bands), self.options.pixel_size)
                if self._field and scene.is_capture and self._field.is_far_from(scene):
                    self.outside.append(LeftOut.because("outside", source.path))
                else:
                    scenes[source] = scene
        note_left_out(self.outside)
        if not scenes:
            return []
        is_flight = self._field is not None and any(scene.is_capture for scene in scenes.values())
        limits = [None if is_flight else self.options.boundary, self.options.plots]
        models = choose_models(self.options.model, list(scenes.values()), self.project, self.options, limits)
        jobs = list(map(_Job, scenes, scenes.values(), models))
        if len(jobs) == 1 or (not self.client and any(map(_is_large, scenes.values()))):
            outcomes = list(map(self._attempt, jobs))
        else:
            workers = max(cores(), len(self.client.nthreads())) if self.client else cores() + 1
            outcomes = list(track(ordered_map(self._attempt, jobs, workers), "Counting", len(jobs)))
        return [outcome for outcome in outcomes if outcome]

    def scout(self, done: list[_Counted]) -> ScoutingResult | None:
        """Estimate the field of the photographs among these scenes, and write its folder."""
        scenes, samples, min_stand = [one.scene for one in done], [one.sample for one in done], self.options.min_stand
        found = scout_flight(scenes, samples, self._field) if len(self.sources) > 1 else None
        if min_stand and not (found and self._field):
            warn("min-stand-unused", "The area under --min-stand needs a flight of photographs and its boundary.")
        if found is None:
            return None
        field, flight = found
        subject = {"source_from_here": path_from(self.output / "NAME", flight), **self._files}
        names = self._folder_names(f"{flight.name}-scouting", flight)
        with ResultFolder.claim(names, scouting.RECORD, subject) as folder:
            scouting.write_scouting(field, folder.path, subject, min_stand)
        return {"folder": str(folder.path), **scouting.scouting_figures(field, min_stand)}

    @contextmanager
    def _sparing_the_rest(self, source: Source) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if len(self.sources) == 1:
                raise
            message = explained(error).replace(str(source.path.absolute()), str(source.path))
            self._errors[source] = message if source.path.name in message else f"{source.path}: {message}"

    def _attempt(self, job: _Job) -> _Counted | None:
        with self._sparing_the_rest(job.source):
            return self._count(*job)
        return None

    def _count(self, source: Source, scene: Scene, model: Model) -> _Counted:
        runner = cluster_runner(self.client, model, self.options.device) if self.client else None
        resume = Resumable(model)
        field = self._field if scene.is_capture else None
        options = self.options if field is None else replace(self.options, boundary=None)
        subject = source_record(self.output / "NAME", scene.path, scene.tiles) | self._files
        names = self._folder_names(source.name, scene.path)
        with ResultFolder.claim(names, RESULT, subject) as folder, collect_notes() as notes:
            count = with_scale(count_with(scene, model, options, runner, resume), scene, options.row_spacing)
            count = field.recorded_in(count) if field else count
            corrections = gather_corrections(self.project, scene.signature, folder.path)
            count = with_corrections(self.project, count, corrections)
            warn_of_several_crops(count)
            count = replace(count, notes=tuple(notes), details=count.details | self._files)
            record = write_count(count, folder.path, corrections)
        resume.forget()
        if _is_large(scene):
            forget_decoded()
        shown = {key: record[key] for key in SceneResult.__annotations__ if key in record} | _on_the_ground(count)
        result = cast(
            SceneResult, {"path": str(source.path), "folder": str(folder.path)} | shown | {"model": model.name}
        )
        sample = Sample.of(count) if is_placed_photograph(count) else None
        return _Counted(result, count.scene or scene, count.covered, sample)

    def _named(self, shapes: Shapes) -> str | None:
        """How a result tells its boundary or plots from others."""
        if isinstance(shapes, str | os.PathLike):
            return path_from(self.output / "NAME", Path(shapes)) or str(Path(shapes).resolve())
        return None if shapes is None else fingerprint(*shapely.to_wkb(as_areas(shapes).shapes))

    def _folder_names(self, name: str, source: Path) -> Iterator[Path]:
        """Where `name` is taken, the name of the boundary, the plots or the source's folder is added, or a number."""
        shapes = [Path(given).stem for given in self._limits.values() if isinstance(given, str | os.PathLike)]
        yield self.output / name
        yield from numbered(self.output / f"{name}-{(*shapes, source.resolve().parent.name)[0]}")


def _is_large(scene: Scene) -> bool:
    return scene.grid.width * scene.grid.height > _SMALL_PIXELS or len(scene.layers) > 1


def _on_the_ground(count: Count) -> dict[str, float]:
    """The area and density of a count that has a scale, and the centre of a photograph that has a place."""
    grid, figures = count.grid, {}
    if grid.pixel_metres and len(count.covered):
        hectares = float(shapely.area(count.covered.shapes).sum()) * math.prod(grid.pixel_metres) / SQUARE_METRES["ha"]
        figures = {"area_ha": float(f"{hectares:.5g}"), "plants_per_ha": round(count.total / hectares, 1)}
    if count.scene and is_placed_photograph(count):
        figures |= dict(zip(("longitude", "latitude"), centre_of(count.scene)))
    return figures
