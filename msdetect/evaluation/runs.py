"""One run of a comparison: a model trained with one seed, and scored on the test ground."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from msdetect import __version__
from msdetect.core.errors import InputError, import_extra
from msdetect.core.files import atomic, cache_folder, fingerprint
from msdetect.core.model import Model
from msdetect.counting.runtime import choose_device
from msdetect.counting.traits import named_trait
from msdetect.evaluation.detections import CountSettings
from msdetect.evaluation.experiments import UNCHANGED, Variant
from msdetect.evaluation.figures import Row, all_figures, scene_row, trait_accuracy, whole_plot_rows
from msdetect.evaluation.matching import Radius
from msdetect.evaluation.scenes import Score, Scorer, total_of, true_plants
from msdetect.evaluation.views import COLOUR_SHIFTS, colour_shifted, sub_images
from msdetect.labels.dataset import LabelledScene
from msdetect.training.recipe import Recipe

Outcome = dict[str, Any]  # `tests`, by colour shift and then date; or an `error`.

_POLL_SECONDS = 0.2
_one_at_a_time = threading.Lock()  # torch's random state belongs to the whole process.


@dataclass(frozen=True, eq=False)
class Run:
    variant: Variant
    seed: int
    recipe: Recipe
    training: Sequence[LabelledScene]
    calibration: Sequence[LabelledScene]
    tests: dict[str, list[LabelledScene]]  # By date.
    shifts: tuple[str, ...]
    traits: dict[Path, str]
    radius: Radius | None
    device: str

    @cached_property
    def _cache_file(self) -> Path:
        """A file named for all that the outcome depends on, so that changed imagery or labels are never reused."""
        settings = (self.variant, self.seed, self.recipe, self.shifts, self.traits, self.radius, [*self.tests])
        parts = (self.training, self.calibration, *self.tests.values())
        ground = [[_identity(item) for item in part] for part in parts]
        return (
            cache_folder("comparisons") / f"{fingerprint(__version__, self.recipe.weights_file, settings, ground)}.json"
        )

    def cached_outcome(self) -> Outcome | None:
        try:
            return json.loads(self._cache_file.read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return None

    def cache_outcome(self, outcome: Outcome) -> None:
        with atomic(self._cache_file) as draft:
            draft.write_text(json.dumps(outcome), encoding="utf-8")

    def execute(self) -> Outcome:
        try:
            with _one_at_a_time:
                model = self._train()
                return {"tests": {shift: self._test(model, shift) for shift in self.shifts}}
        except InputError as error:
            return {"error": str(error)}

    def _train(self) -> Model:
        from msdetect.training.trainer import Job, Trait, train_model

        variant, recipe, parts = self.variant, self.recipe, [self.training, self.calibration]
        if variant.in_sub_images:
            parts = [[piece for item in part for piece in sub_images(item, variant.bands)] for part in parts]
            recipe = replace(recipe, crops_per_epoch=recipe.crops_per_epoch and 1)
        trait = Trait(variant.task, self.traits) if variant.task else None
        job = Job(parts[0], parts[1], variant.bands, recipe, trait, self.seed, choose_device(self.device))
        return train_model(job, variant.name)

    def _test(self, model: Model, shift: str) -> dict[str, Row]:
        scorer = Scorer(model, self.radius, CountSettings(device=self.device))
        items = dict.fromkeys(item for part in self.tests.values() for item in part)
        scored = {item: self._score(scorer, item, shift, number) for number, item in enumerate(items)}
        tests = {}
        for date, part in self.tests.items():
            scores, rows = zip(*(scored[item] for item in part))
            figures = all_figures(scores) | {"trait_accuracy": trait_accuracy(rows)}
            tests[date] = {"figures": figures, "scenes": list(rows), "whole_plot": whole_plot_rows(scores)}
        return tests

    def _score(self, scorer: Scorer, item: LabelledScene, shift: str, number: int) -> tuple[Score, Row]:
        bands, card, row = self.variant.bands, scorer.model.card, {"path": str(item.scene.path)}
        if shift != UNCHANGED:
            item = replace(item, scene=colour_shifted(item.scene, bands, COLOUR_SHIFTS[shift], number))
        if self.variant.in_sub_images:
            # A sub-image holds too few plants to judge its scale by.
            model = replace(scorer.model, card=card.with_changes(plant_pixels=None))
            counts = (scorer.settings.count(p.scene, model, p.labels.complete) for p in sub_images(item, bands))
            score = Score(len(scorer.scored_labels(true_plants(item))), round(sum(map(total_of, counts)), 2))
            return score, row | scene_row(score)
        score, counted = scorer.score(item)
        trait = named_trait(counted.trait_logits, card) | {"true_trait": self.traits.get(item.scene.path)}
        return score, row | scene_row(score) | (trait if card.task else {})


def _identity(item: LabelledScene) -> str:
    scene, plants = item.scene, item.labels.plants
    labels = (plants.boxes.tobytes(), plants.classes.tobytes(), plants.names, item.ground.wkb)
    return fingerprint(*scene.files, scene.bands, *labels)


def on_cluster(runs: Sequence[Run], client: Any) -> Iterator[tuple[Run, Outcome]]:
    """Outcomes as they come. A worker gets its next run only when it is free, so workers that join late get theirs."""
    distributed = import_extra("distributed")
    waiting = list(reversed(runs))
    started: dict[Any, tuple[Run, str]] = {}
    while waiting or started:
        busy = {worker for _, worker in started.values()}
        for worker in [worker for worker in client.nthreads() if worker not in busy][: len(waiting)]:
            run = waiting.pop()
            started[client.submit(Run.execute, run, pure=False, workers=[worker], allow_other_workers=True)] = (
                run,
                worker,
            )
        time.sleep(_POLL_SECONDS)
        for job in [job for job in started if job.done()]:
            run, _ = started.pop(job)
            try:
                yield run, job.result()
            except distributed.KilledWorker:
                yield (
                    run,
                    {"error": "Every worker that tried this run died. Give them more memory, or a smaller --batch."},
                )
