"""`msdetect count`: scenes in, a result folder for each out."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, one_or_many
from msdetect.core.grid import LONGITUDE_LATITUDE
from msdetect.core.model import Model
from msdetect.core.parallel import cores, in_background, ordered_map
from msdetect.core.progress import track
from msdetect.counting.cluster import cluster_runner, connected
from msdetect.counting.counter import OVERLAP, TiledCount, count_tiles
from msdetect.counting.resume import Resumable
from msdetect.counting.runtime import open_runtime
from msdetect.counting.traits import named_trait, plot_traits
from msdetect.field.ground import on_grid
from msdetect.field.plots import check_plots
from msdetect.formats.vectors import read_areas
from msdetect.imagery.pictures import encode_picture
from msdetect.imagery.scene import Scene
from msdetect.imagery.sources import open_scene, scene_paths
from msdetect.reporting.preview import preview
from msdetect.reporting.results import result_folder, write_count
from msdetect.workflows.models import card_overrides, choose_model

logger = logging.getLogger(__name__)

_SMALL_FILE_BYTES = 16e6  # Scenes this small cannot fill the cores alone, so several run at once.
_SHARED_GROUND = 0.02


def count(
    scenes: PathLike | Sequence[PathLike],
    *,
    model: PathLike | Model | None = None,
    output: PathLike = "counts",
    tile: int | None = None,
    overlap: int = OVERLAP,
    merge: str | None = None,
    conf: float | None = None,
    preset: str | None = None,
    boundary: PathLike | None = None,
    plots: PathLike | None = None,
    plot_id: str | None = None,
    source_bands: str | Sequence[str] | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Count the plants in rasters, flights or folders of them, and write `output/STEM/` for each.

    `count` is the total, or None where a total would mislead: the scenes overlap, or some are in `failed`.
    """
    given = one_or_many(scenes)
    paths = list({path.resolve(): path for place in given for path in _scenes_in(Path(place), source_bands)}.values())
    if not paths:
        raise InputError(f"There is no imagery in {', '.join(map(str, given))}. Give a mosaic, or a flight's folder.")
    folders: dict[Path, Path] = {}
    for path in paths:
        folders[result_folder(path, Path(output), folders)] = path
    with ExitStack() as stack:
        job = _Job(
            model=model,
            overrides=card_overrides(preset, merge, conf),
            options={"tile": tile, "overlap": overlap, "device": device},
            boundary=read_areas(boundary) if boundary else None,
            plots=read_areas(plots) if plots else None,
            plot_id=plot_id,
            source_bands=source_bands,
            client=scheduler and stack.enter_context(connected(scheduler)),
        )
        outcomes = [job.run(*folders.popitem())] if len(paths) == 1 else _run_many(job, folders)
    done = [(scene, result) for scene, result in outcomes if scene]
    failed = [result for scene, result in outcomes if not scene]
    if not done:
        raise InputError(failed[0]["error"])
    overlapping = _overlap([scene for scene, _ in done])
    if overlapping:
        logger.warning("These scenes overlap on the ground, so their counts are not added up.")
    total = None if overlapping or failed else round(sum(result["count"] for _, result in done), 2)
    return {"count": total, "model": done[0][1]["model"], "scenes": [result for _, result in done], "failed": failed}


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


@dataclass(frozen=True)
class _Job:
    model: PathLike | Model | None
    overrides: dict[str, Any]
    options: dict[str, Any]
    boundary: Areas | None
    plots: Areas | None
    plot_id: str | None
    source_bands: str | Sequence[str] | None
    client: Any

    def run(self, folder: Path, path: Path) -> tuple[Scene | None, dict[str, Any]]:
        scene = open_scene(path.absolute() if self.client else path, self.source_bands)
        model = choose_model(self.model, scene).with_changes(**self.overrides)
        runner = cluster_runner(self.client, model, self.options["device"]) if self.client else None
        resume = Resumable(model)
        counted = count_tiles(scene, model, within=self._ground(scene), runner=runner, resume=resume, **self.options)
        picture = in_background(
            partial(encode_picture, preview(counted), ".jpg")
        )  # Only encoding frees the interpreter.
        record = write_count(counted.count, folder, lambda draft: self._extras(counted, model, picture, draft))
        resume.forget()
        shown = ("count", "classes", "trait", "trait_probability", "plots", "doubts")
        result = {"path": str(path), "folder": str(folder), "model": model.name}
        return scene, result | {key: record[key] for key in shown if key in record}

    def _ground(self, scene: Scene) -> Areas | None:
        if self.plots is not None:
            check_plots(self.plots, scene.grid, self.plot_id)
        given = {"boundary": self.boundary, "plots": self.plots}
        limits = [on_grid(areas, scene.grid, what).union() for what, areas in given.items() if areas is not None]
        return Areas.of([shapely.intersection_all(limits)]) if limits else None

    def _extras(self, counted: TiledCount, model: Model, picture: Future[bytes], folder: Path) -> dict[str, Any]:
        card = model.card
        (folder / "preview.jpg").write_bytes(picture.result())
        settings = card.model_dump(include={"confidence", "density_weight", "iou", "merge"}) if card.is_detector else {}
        record: dict[str, Any] = {
            "settings": {**self.options, **settings, "scale": counted.image.scale.tolist()},
            "calibrated": card.validation is not None,
        }
        if card.task:
            record |= {"task": card.task} | named_trait(counted.trait_logits, card)
        if self.plots is not None:
            from msdetect.reporting.plot_tables import write_plot_tables

            record["plots"] = write_plot_tables(counted.count, self._with_traits(counted, model), folder, self.plot_id)
        return record

    def _with_traits(self, counted: TiledCount, model: Model) -> Areas:
        assert self.plots is not None
        if not model.card.task:
            return self.plots
        placed = on_grid(self.plots, counted.count.grid, "plots")
        traits = plot_traits(counted.image, placed, model.card, open_runtime(model, "cpu"))
        columns = {key: [str(trait[key] or "") for trait in traits] for key in traits[0]}
        return Areas(self.plots.shapes, self.plots.attributes | columns, self.plots.crs)


def _run_many(job: _Job, folders: dict[Path, Path]) -> list[tuple[Scene | None, dict[str, Any]]]:
    def attempt(place: tuple[Path, Path]) -> tuple[Scene | None, dict[str, Any]]:
        try:
            return job.run(*place)
        except InputError as error:
            return None, {"path": str(place[1]), "error": str(error)}

    if not job.client and any(not p.is_file() or p.stat().st_size > _SMALL_FILE_BYTES for p in folders.values()):
        return list(map(attempt, folders.items()))
    workers = max(cores(), len(job.client.nthreads())) if job.client else cores() + 1
    return list(track(ordered_map(attempt, folders.items(), workers), "Counting", len(folders)))


def _overlap(scenes: list[Scene]) -> bool:
    if len(scenes) < 2 or any(scene.is_capture for scene in scenes):
        return len(scenes) > 1
    grids = [scene.grid for scene in scenes if scene.grid.pixel_metres]
    frames = [
        shapely.Polygon(g.to_map(shapely.get_coordinates(shapely.box(*g.window)), LONGITUDE_LATITUDE)) for g in grids
    ]
    return bool(shapely.union_all(frames).area < (1 - _SHARED_GROUND) * shapely.area(frames).sum())
