"""Score a way of getting a model on every real data set.

    python tools/benchmark_accuracy.py starter                 # the starter as it is
    python tools/benchmark_accuracy.py none                    # no labels: --model auto, on the scored images' pixels
    python tools/benchmark_accuracy.py few --minutes 1         # about 250 points; the other train images unlabelled
    python tools/benchmark_accuracy.py all maize --seeds 0 1 2 # every label of the train folder

Error is the images' summed absolute error over their summed truth. F1 is by position, within half the usual distance
to a label's second nearest neighbour. Choose between methods with `--split train`, and report the default, `val`.
Runs are bounded in steps too, so on a busy machine a large `--minutes` gives the result of an idle one.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from msdetect.core.areas import Areas
from msdetect.core.labels import Labels
from msdetect.core.metrics import match_points
from msdetect.core.model import Model
from msdetect.core.plants import Plants
from msdetect.labels.dataset import LabelledScene, find_labelled
from msdetect.options.common import Adapting
from msdetect.workflows.count_scene import count_scene
from msdetect.workflows.models import choose_models
from msdetect.workflows.train import train_model

FOLDERS = {name: name for name in ("maize", "seedlings", "olive", "broccoli", "oilpalm")}
FOLDERS |= {"cabbage": "cabbage-weeds", "trees": "trees-rgbn"}
FEW_POINTS, MOST_IN_A_PATCH = 250, 100


@dataclass(frozen=True)
class Scored:
    name: str
    truth: int
    count: int
    right: int
    doubts: tuple[str, ...]


def labelled_set(data: Path, name: str, split: str, images: int | None = None) -> list[LabelledScene]:
    """The oil palms have no split: the first half of their sorted tiles is `train`, and the rest is `val`."""
    folder = data / FOLDERS[name] / ("tiles" if name == "oilpalm" else split)
    found = sorted(find_labelled([folder], classes="crop" if name == "cabbage" else None), key=lambda i: i.scene.path)
    if name == "oilpalm":
        found = found[: len(found) // 2] if split == "train" else found[len(found) // 2 :]
    chosen = np.linspace(0, len(found) - 1, min(images or len(found), len(found))).round().astype(int)
    return [replace(found[index], labels=Labels(found[index].labels.plants)) for index in chosen]


def few_points(items: Sequence[LabelledScene], seed: int) -> list[LabelledScene]:
    """Random images with their plants as points. Of an image with many plants, only a square patch is labelled."""
    rng, chosen, points = np.random.default_rng(seed), [], 0
    for item in (items[index] for index in rng.permutation(len(items))):
        centres, complete = item.labels.plants.centres, None
        if len(centres) > 1.5 * MOST_IN_A_PATCH:
            middle = centres[rng.integers(len(centres))]
            reach = np.sort(np.abs(centres - middle).max(axis=1))[MOST_IN_A_PATCH] - 0.01
            complete = Areas.of([shapely.box(*middle - reach, *middle + reach)])
            centres = centres[complete.locate(centres) >= 0]
        chosen.append(replace(item, labels=Labels(Plants.from_centres(centres), complete)))
        if (points := points + len(centres)) >= FEW_POINTS:
            break
    return chosen


def score(items: Sequence[LabelledScene], models: Sequence[Model]) -> list[Scored]:
    truths = [item.labels.plants.centres for item in items]
    gaps = [KDTree(truth).query(truth, [3])[0].ravel() for truth in truths if len(truth) > 2]
    scores = []
    for item, truth, model in zip(items, truths, models):
        count = count_scene(item.scene, model)
        plants = count.crop.plants
        own = KDTree(truth).query(truth, [3])[0] if len(truth) > 2 else np.concatenate(gaps)
        right = len(match_points(plants.centres, truth, np.median(own) / 2))
        doubts = tuple(doubt.code for doubt in count.doubts)
        scores.append(Scored(item.scene.path.name, len(truth), len(plants), right, doubts))
    return scores


def summary(scores: Sequence[Scored]) -> str:
    truth, count, right = np.array([(one.truth, one.count, one.right) for one in scores]).T
    errors = np.abs(count - truth)
    return (
        f"error {errors.sum() / truth.sum():6.1%}  F1 {2 * right.sum() / (count + truth).sum():.3f}  "
        f"counted {count.sum() / truth.sum():6.1%}  MAE {errors.mean():6.2f}"
    )


def run(name: str, seed: int, options: argparse.Namespace) -> str:
    scored = labelled_set(options.data, name, options.split, options.images)
    started, cpu_started = time.perf_counter(), time.process_time()
    choice: str | Model = "starter"
    if options.labels == "none":
        from msdetect.training.self_training import learn_field

        choice = learn_field([item.scene for item in scored], minutes=options.minutes, seed=seed)
    elif options.labels != "starter":
        pool = labelled_set(options.data, name, "train")
        labelled = few_points(pool, seed) if options.labels == "few" else pool
        used = {item.scene.path for item in labelled}
        scored = [item for item in scored if item.scene.path not in used]
        unlabelled = [item.scene for item in pool if item.scene.path not in used]
        settings = {key: getattr(options, key) for key in ("minutes", "arch", "bands")}
        choice = train_model(labelled, unlabelled, seed=seed, **settings)
    models = choose_models(choice, [item.scene for item in scored], None, Adapting())
    effort = f"{time.perf_counter() - started:4.0f} s, {time.process_time() - cpu_started:4.0f} CPU s"
    if options.keep:
        models[0].save(options.keep / f"{options.labels}-{name}-{options.split}-{seed}.msd")
    scores = score(scored, models)
    details = [f"\n    {one.name[:30]:30} {one.count:5} of {one.truth:5} {' '.join(one.doubts)}" for one in scores]
    margin = (models[0].card.validation or {}).get("margin")
    effort += f", stated margin {margin:.0%}" if margin else ""
    return f"{summary(scores)}  {effort}, {models[0].card.training.get('steps')} steps" + "".join(
        details * options.each
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", choices=["starter", "none", "few", "all"])
    parser.add_argument("sets", nargs="*", default=list(FOLDERS), metavar="SET", help=", ".join(FOLDERS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--split", choices=["train", "val"], default="val")
    parser.add_argument("--images", type=int, help="score only this many images of each set")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--arch")
    parser.add_argument("--bands")
    parser.add_argument("--keep", type=Path, help="a folder for the models")
    parser.add_argument("--each", action="store_true", help="list the images")
    options = parser.parse_args()
    if options.labels == "all" and options.split == "train":
        parser.error("With all labels trained on, only val is left to score.")
    for seed in options.seeds:
        for name in options.sets:
            print(f"{options.labels:8}{name:10} seed {seed}  {run(name, seed, options)}", flush=True)


if __name__ == "__main__":
    main()
