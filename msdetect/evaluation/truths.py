"""What a count is compared with: labels or hand counts, for whole scenes or for plots."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError, listed
from msdetect.core.files import PathLike
from msdetect.core.notes import inform, warn
from msdetect.counting.counter import TiledCount
from msdetect.counting.runtime import open_runtime
from msdetect.counting.traits import named_trait, plot_traits
from msdetect.evaluation.figures import Row, count_row, scene_row
from msdetect.evaluation.hand_counts import HandCounts, refuse_namesakes
from msdetect.evaluation.scenes import Score, Scorer, total_of, true_plants
from msdetect.field.ground import tally
from msdetect.field.plot_rows import rows_of_plots
from msdetect.field.plots import Plots, check_plots, count_plots
from msdetect.formats.tables import read_table
from msdetect.imagery.scene import Scene
from msdetect.labels.dataset import LabelledScene
from msdetect.labels.plot_values import plot_values

_WHOLLY_LABELLED = 0.995


@dataclass(frozen=True, eq=False)
class Truth:
    """What is known of one scene. The keys are indices into `plots`; without plots, 0 stands for the scene."""

    scene: Scene
    counts: dict[int, float]
    labelled: LabelledScene | None = None
    plots: Plots | None = None
    traits: dict[int, str] = field(default_factory=dict)

    def score(self, scorer: Scorer) -> tuple[Score, TiledCount]:
        if self.labelled:
            return scorer.score(self.labelled)
        within = Areas(self.plots.areas.shapes[list(self.counts)]) if self.plots else None
        counted = scorer.settings.count(self.scene, scorer.model, within)
        return Score(sum(self.counts.values()), total_of(counted)), counted

    def rows(self, score: Score, counted: TiledCount, scorer: Scorer) -> list[Row]:
        """One for the scene, or one for each plot that the imagery wholly covers."""
        card, path = scorer.model.card, {"path": str(self.scene.path)}
        if self.plots is None:
            trait = named_trait(counted.trait_logits, card) | {"true_trait": self.traits.get(0)} if card.task else {}
            return [path | scene_row(score) | trait]
        counts = count_plots(counted.count, self.plots)
        whole = [plot for plot in sorted(self.counts) if counts.is_whole[plot]]
        if cut := [self.plots.names[plot] for plot in self.counts if not counts.is_whole[plot]]:
            warn(
                "plots-not-scored",
                "Plots {plots} are left out, because {scene} does not wholly cover them.",
                plots=listed(cut),
                scene=self.scene.path.name,
            )
        actual: Any = self.counts
        if score.truth is not None:
            actual = tally(self.plots.areas.locate(score.truth.centres), len(self.plots)).tolist()
        rows = [
            path | {"plot": self.plots.names[plot]} | count_row(round(counts.seen[plot].item(), 2), actual[plot])
            for plot in whole
        ]
        if card.task:
            shapes, runtime = Areas(self.plots.areas.shapes[whole]), open_runtime(scorer.model, "cpu")
            for row, plot, trait in zip(rows, whole, plot_traits(counted.image, shapes, card, runtime)):
                row |= trait | {"true_trait": self.traits.get(plot)}
        return rows


def from_labels(labelled: Sequence[LabelledScene], plots: Areas | None, plot_id: str | None) -> list[Truth]:
    if plots is None:
        return [Truth(item.scene, {0: len(true_plants(item))}, item) for item in labelled]
    return [_in_plots(item, check_plots(plots, item.scene.grid, plot_id)) for item in labelled]


def _in_plots(item: LabelledScene, plots: Plots) -> Truth:
    shapes = plots.areas.shapes
    is_whole = shapely.area(shapely.intersection(shapes, item.ground)) >= _WHOLLY_LABELLED * shapely.area(shapes)
    if not is_whole.any():
        raise InputError(f"No plot in {item.scene.path} is wholly labelled. Label a whole one, or leave out --plots.")
    if not is_whole.all():
        inform(
            "plots-labelled",
            "{labelled} of {plots} plots in {scene} are wholly labelled.",
            labelled=is_whole.sum(),
            plots=len(plots),
            scene=item.scene.path.name,
        )
    counts = tally(plots.areas.locate(item.labels.plants.centres), len(plots)).tolist()
    inside = replace(item, labels=replace(item.labels, complete=Areas(shapes[is_whole])))
    return Truth(item.scene, {plot: counts[plot] for plot in is_whole.nonzero()[0].tolist()}, inside, plots)


def from_hand_counts(
    table: HandCounts, scenes: Sequence[Scene], plots: Areas | None, plot_id: str | None
) -> list[Truth]:
    if plots is None:
        counts = table.of_images([scene.path for scene in scenes])
        if uncounted := [scene.path.name for scene in scenes if scene.path not in counts]:
            warn(
                "scenes-without-hand-count",
                "{table} has no count for {scenes}, so they are left out.",
                table=table.table.path.name,
                scenes=listed(uncounted),
            )
        return [Truth(scene, {0: counts[scene.path]}) for scene in scenes if scene.path in counts]
    if len(scenes) > 1:
        raise InputError(
            f"There are {len(scenes)} scenes, such as {scenes[0].path}, and {table.table.path} has one count a plot. "
            "Name the one mosaic or flight that it belongs to."
        )
    named = check_plots(plots, scenes[0].grid, plot_id)
    by_plot = table.of_plots(named)
    if uncounted := [name for plot, name in enumerate(named.names) if plot not in by_plot]:
        warn(
            "plots-without-hand-count",
            "{table} has no count for plots {plots}, so they are left out.",
            table=table.table.path.name,
            plots=listed(uncounted),
        )
    return [Truth(scenes[0], by_plot, plots=named)]


def with_traits(truths: Sequence[Truth], path: PathLike, task: str) -> list[Truth]:
    if truths[0].plots is None:
        values = image_traits(path, task, [truth.scene.path for truth in truths])
        return [replace(truth, traits={0: values.get(truth.scene.path, "")}) for truth in truths]
    table = read_table(path, expect=[task])
    cells = table.text(task)
    rows = rows_of_plots(table, truths[0].plots)
    return [replace(truth, traits={plot: cells[row] for plot, row in rows.items()}) for truth in truths]


def image_traits(table: PathLike, task: str, paths: Sequence[Path]) -> dict[Path, str]:
    refuse_namesakes(list(dict.fromkeys(path.resolve() for path in paths)), table)
    return plot_values(table, task, paths)
