"""Time going on from a model after 20 corrections, in a running process, and score it on the other images.

    python tools/benchmark_accuracy.py none olive --keep DIR
    python tools/benchmark_corrections.py DIR/none-olive-val-0.msd

The labels stand in for a person, who corrects whole images until 20 plants have been added or removed.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmark_accuracy import labelled_set, score, summary

import msdetect
from msdetect.core.labels import Labels
from msdetect.core.plants import Plants
from msdetect.training.few_labels import CONTINUING_SECONDS, continue_training

CORRECTIONS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+", help="named as benchmark_accuracy.py keeps them")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seconds", type=float, default=CONTINUING_SECONDS)
    options = parser.parse_args()
    for path in options.models:
        model, (_, name, split, _) = msdetect.load_model(path), path.stem.split("-")
        items = labelled_set(options.data, name, split)
        before = score(items, [model] * len(items))
        mistakes = np.cumsum([one.count + one.truth - 2 * one.right for one in before])
        seen = int(np.searchsorted(mistakes, CORRECTIONS)) + 1
        corrected = [replace(i, labels=Labels(Plants.from_centres(i.labels.plants.centres))) for i in items[:seen]]
        started, cpu_started = time.perf_counter(), time.process_time()
        new = continue_training(model, corrected, [item.scene for item in items[seen:]], seconds=options.seconds)
        msdetect.count_scene(items[0].scene, new)
        effort = f"{time.perf_counter() - started:.1f} s, {time.process_time() - cpu_started:.1f} CPU s"
        print(f"{path.stem}: {mistakes[seen - 1]} corrections; {effort} with a recount")
        print(f"  before  {summary(before[seen:])}\n  after   {summary(score(items[seen:], [new] * len(items)))}")


if __name__ == "__main__":
    main()
