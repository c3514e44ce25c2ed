"""Score the doubts on real imagery: a count that is 15% out should have one, and a count within 5% should not.

    python tools/benchmark_accuracy.py few --keep DIR
    python tools/benchmark_doubts.py DIR/*.msd

Each model, named as benchmark_accuracy.py keeps it, counts its own set's val images, some of them degraded, and
images of the other sets. A doubt that the model raises about every count, such as "unchecked", is left out.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from benchmark_accuracy import FOLDERS, labelled_set

import msdetect
from msdetect.counting.doubts import doubts_of_model
from msdetect.labels.dataset import LabelledScene

WRONG, RIGHT = 0.15, 0.05
FEWEST_PLANTS = 20  # With fewer, one plant decides whether a count is right.
DEGRADED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), 3),
    "faded": lambda image: (0.3 * image + 0.7 * image.mean(axis=2, keepdims=True)).astype(np.uint8),
    "hazy": lambda image: (0.4 * image + 70).astype(np.uint8),
    "red and blue swapped": lambda image: np.ascontiguousarray(image[..., ::-1]),
}


def cases(own: str, sets: dict[str, list[LabelledScene]]) -> Iterator[tuple[str, LabelledScene]]:
    yield from (("own", item) for item in sets[own])
    for (name, degrade), item in zip(DEGRADED.items(), sets[own]):
        pixels = item.scene.read(item.scene.grid.window, ("R", "G", "B"))
        image = degrade(np.ascontiguousarray(pixels.data.transpose(1, 2, 0)))
        hidden = False if pixels.valid is None else np.repeat(~pixels.valid[..., None], 3, axis=2)
        yield name, replace(item, scene=msdetect.open_scene(np.ma.array(image, mask=hidden)))
    yield from (("another crop", items[0]) for name, items in sets.items() if name != own and items)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--images", type=int, default=15, help="of each set")
    options = parser.parse_args()
    sets = {
        name: [
            i for i in labelled_set(options.data, name, "val", options.images) if len(i.labels.plants) >= FEWEST_PLANTS
        ]
        for name in FOLDERS
        if name != "trees"
    }
    counts, doubted = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for path in options.models:
        model = msdetect.load_model(path)
        for case, item in cases(path.stem.split("-")[1], sets):
            count = msdetect.count_scene(item.scene, model)
            error = count.total / len(item.labels.plants) - 1
            doubts = [doubt.code for doubt in count.doubts if doubt not in doubts_of_model(model.card)]
            verdict = "wrong" if abs(error) >= WRONG else "right" if abs(error) <= RIGHT else "between"
            for kind in ("all", "own" if case == "own" else "other"):
                counts[kind, verdict] += 1
                doubted[kind, verdict] += bool(doubts)
            if (verdict == "wrong") != bool(doubts) and verdict != "between":
                print(f"{path.stem:24} {case:22} {item.scene.path.name[:24]:24} {error:+6.0%}  {' '.join(doubts)}")
    for (kind, verdict), number in sorted(counts.items()):
        print(f"{kind} imagery, {verdict}: {doubted[kind, verdict]} of {number} have a doubt")


if __name__ == "__main__":
    main()
