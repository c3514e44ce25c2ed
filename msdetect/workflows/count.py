"""`msdetect count`: scenes in, a result folder for each out."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import shapely

from msdetect.core.errors import InputError, explained, some_of
from msdetect.core.files import fingerprint, numbered, one_or_many
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.model import Model
from msdetect.core.notes import Note, collect_notes, warn
from msdetect.core.parallel import cores, ordered_map
from msdetect.core.progress import track
from msdetect.core.project import Project
from msdetect.counting.cluster import cluster_runner, connected
from msdetect.counting.resume import Resumable
from msdetect.formats.shapes import as_areas
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.options.common import Shapes
from msdetect.options.count import CountOptions
from msdetect.reporting.result_folder import ResultFolder, path_from
from msdetect.reporting.results import RESULT, write_count
from msdetect.reporting.scene_table import write_scene_table
from msdetect.workflows.corrections import gather_corrections
from msdetect.workflows.count_scene import count_with
from msdetect.workflows.models import choose_models
from msdetect.workflows.running import workflow

_SMALL_FILE_BYTES = 16e6  # Scenes this small cannot fill the cores alone, so several run at once.
_SHARED_GROUND = 0.02


class SceneResult(TypedDict):
    path: str
    folder: str
    model: str
    count: float
    classes: dict[str, int] | None
    by_hand: dict[str, int]
    doubts: list[Note]
    trait: NotRequired[str | None]
    trait_probability: NotRequired[float | None]
    plots: NotRequired[list[dict[str, Any]]]


class Failure(TypedDict):
    path: str
    error: str


class CountResult(TypedDict):
    count: float | None
    classes: dict[str, int]
    model: str
    scenes: list[SceneResult]
    failed: list[Failure]
    table: str | None
    notes: NotRequired[list[Note]]


@workflow(CountOptions)
def count(options: CountOptions) -> CountResult:
    """Count the plants in rasters, flights or folders of them, and write a result folder for each scene.

    Returns the total as `count`, a dictionary for each scene in `scenes`, and the scenes that could not be counted
    in `failed`. `count` is None where a total would mislead: some failed, they overlap, or their models differ.
    """
    given = one_or_many(options.scenes)
    found = (path for place in given for path in _scenes_in(Path(place), options.source_bands))
    paths = list({path.resolve(): path for path in found}.values())
    if not paths:
        raise InputError(f"There is no imagery in {some_of(given)}. Give a mosaic, or a flight's folder.")
    with ExitStack() as stack:
        batch = _Batch(options, options.scheduler and stack.enter_context(connected(options.scheduler)))
        done = batch.run(paths)
    if not done:
        raise InputError(batch.failed[0]["error"])
    results = [result for _, result in done]
    models = list(dict.fromkeys(result["model"] for result in results))
    total = (
        None
        if _cannot_be_added([scene for scene, _ in done], models) or batch.failed
        else sum(r["count"] for r in results)
    )
    classes = Counter[str]()
    for result in results * (total is not None):
        classes.update(result["classes"])
    return {
        "count": total and round(total, 2),
        "classes": dict(classes),
        "model": ", ".join(models),
        "scenes": results,
        "failed": batch.failed,
        "table": str(write_scene_table(batch.output, results, batch.failed)) if len(paths) > 1 else None,
    }


def _cannot_be_added(scenes: list[Scene], models: list[str]) -> bool:
    if len(models) > 1:
        warn(
            "mixed-models",
            "The scenes were counted by different models ({models}), so their counts are not added up. "
            "Choose one with --model.",
            models=some_of(models),
        )
    if is_overlapping := _overlap(scenes):
        warn("scenes-overlap", "These scenes overlap on the ground, so their counts are not added up.")
    return is_overlapping or len(models) > 1


def _scenes_in(place: Path, source_bands: str | Sequence[str] | None) -> list[Path]:
    """A flight's folder stands for the stacks that were made from it."""
    paths = scene_paths(place)
    if len(paths) < 2 or place not in paths:
        return paths
    flights = {}
    for path in paths:
        with suppress(InputError):  # It is reported when it is counted.
            flights[path] = open_scene(path, source_bands).flight
    return [path for path in paths if path == place or flights.get(path, path) != flights.get(place)]


class _Batch:
    """The scenes of one command. One scene's failure, of any kind, spares the rest."""

    def __init__(self, options: CountOptions, client: Any) -> None:
        self.project, self.client = Project(options.project), client
        self.output = Path(options.output or self.project.counts)
        self.failed: list[Failure] = []
        self._limits = {"boundary": options.boundary, "plots": options.plots}
        shapes: dict[str, Any] = {name: as_areas(given) for name, given in self._limits.items() if given is not None}
        self.options = replace(options, **shapes)

    def run(self, paths: list[Path]) -> list[tuple[Scene, SceneResult]]:
        self._is_alone = len(paths) == 1
        scenes = {}
        for path in paths:
            with self._sparing_the_rest(path):
                scenes[path] = open_scene(path.absolute() if self.client else path, self.options.source_bands)
        models = choose_models(self.options.model, list(scenes.values()), self.project) if scenes else []
        jobs = list(zip(scenes, scenes.values(), models))
        if self._is_alone or (not self.client and any(map(_is_large, scenes))):
            outcomes = list(map(self._attempt, jobs))
        else:
            workers = max(cores(), len(self.client.nthreads())) if self.client else cores() + 1
            outcomes = list(track(ordered_map(self._attempt, jobs, workers), "Counting", len(jobs)))
        order = {str(path): number for number, path in enumerate(paths)}
        self.failed.sort(key=lambda failure: order[failure["path"]])
        return [(scene, result) for scene, result in zip(scenes.values(), outcomes) if result]

    @contextmanager
    def _sparing_the_rest(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._is_alone:
                raise
            message = explained(error)
            self.failed.append({"path": str(path), "error": message if path.name in message else f"{path}: {message}"})

    def _attempt(self, job: tuple[Path, Scene, Model]) -> SceneResult | None:
        with self._sparing_the_rest(job[0]):
            return self._count(*job)
        return None

    def _count(self, path: Path, scene: Scene, model: Model) -> SceneResult:
        runner = cluster_runner(self.client, model, self.options.device) if self.client else None
        resume = Resumable(model)
        files = {f"{name}_file": self._named(given) for name, given in self._limits.items()}
        subject = {"source_from_here": path_from(self.output / "NAME", scene.path), **files}
        with ResultFolder.claim(self._folder_names(scene), RESULT, subject) as folder, collect_notes() as notes:
            count = count_with(scene, model, self.options, runner, resume)
            corrections = gather_corrections(self.project, scene.signature, folder.path)
            count = replace(count.corrected(corrections), notes=tuple(notes), details=count.details | files)
            record = write_count(count, folder.path, corrections)
        resume.forget()
        shown = {key: record[key] for key in SceneResult.__annotations__ if key in record}
        return cast(SceneResult, {"path": str(path), "folder": str(folder.path)} | shown | {"model": model.name})

    def _named(self, shapes: Shapes) -> str | None:
        """How a result tells its boundary or plots from others."""
        if isinstance(shapes, str | os.PathLike):
            return path_from(self.output / "NAME", Path(shapes)) or str(Path(shapes).resolve())
        return None if shapes is None else fingerprint(*shapely.to_wkb(as_areas(shapes).shapes))

    def _folder_names(self, scene: Scene) -> Iterator[Path]:
        """The scene's name. Where that is taken, the name of its boundary, plots or folder is added, or a number."""
        source = scene.path.resolve()
        stem = source.name if source.is_dir() else source.stem
        shapes = [Path(given).stem for given in self._limits.values() if isinstance(given, str | os.PathLike)]
        yield self.output / stem
        yield from numbered(self.output / f"{stem}-{(*shapes, source.parent.name)[0]}")


def _is_large(path: Path) -> bool:
    return not path.is_file() or path.stat().st_size > _SMALL_FILE_BYTES


def _overlap(scenes: list[Scene]) -> bool:
    if len(scenes) < 2 or any(scene.is_capture for scene in scenes):
        return len(scenes) > 1
    grids = [scene.grid for scene in scenes if scene.grid.pixel_metres]
    frames = [
        shapely.Polygon(g.to_map(shapely.get_coordinates(shapely.box(*g.window)), LONGITUDE_LATITUDE)) for g in grids
    ]
    return bool(shapely.union_all(frames).area < (1 - _SHARED_GROUND) * shapely.area(frames).sum())
