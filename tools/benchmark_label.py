"""Score the suggestions of `msdetect label`, made with no labels, on simulated tobacco and on a real lettuce mosaic.

python tools/benchmark_label.py [--lettuce lettuce.tif]

lettuce.tif is from the R package pliman (GitHub NEPEM-UFSC/pliman, GPL-3.0 or later). lettuce_heads.csv beside this
script is model-labelled: an AI model marked, on an enlarged picture and before any suggestions were made, each head
whose centre is in the image.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely

import msdetect
from msdetect.core.metrics import match_points
from msdetect.core.plants import Plants
from msdetect.imagery.sources import open_scene
from msdetect.labels.patches import list_patches
from msdetect.simulation.tobacco import STAGES, TobaccoField

FIRST_SEED = 100  # The method was developed, and is tested, on seeds below this.
LETTUCE_HEADS = Path(__file__).resolve().with_name("lettuce_heads.csv")
LETTUCE_RADIUS = 10  # Pixels: half a head's width.


def score(name: str, scene: Path, truth: np.ndarray, radius: float) -> None:
    """Within the patches that `label` chooses. A match is within half a plant's width."""
    with tempfile.TemporaryDirectory() as project, contextlib.chdir(project):
        started = time.perf_counter()
        msdetect.label(scene)
        seconds = time.perf_counter() - started
        patches = list_patches("labels")
    ground = shapely.union_all([shapely.box(*patch.link.window) for patch in patches])
    true = truth[shapely.intersects_xy(ground, truth)]
    suggested = Plants.join([patch.plants for patch in patches]).centres
    right = len(match_points(suggested, true, radius))
    f1 = 2 * right / (len(suggested) + len(true))
    print(f"{name:42}{len(patches):8}{len(true):7}{len(suggested):10}{right:6}{f1:7.3f}{seconds:8.1f}", flush=True)


def simulated(stage: int, seed: int, size: float) -> None:
    """The flight's colour mosaic, with its lanes, verges and other crops, and its seven-band plot."""
    with tempfile.TemporaryDirectory() as folder:
        flight = msdetect.simulate(folder, stage=stage, seed=seed, size=size)
        colour, plot = Path(flight["mosaics"][0]), Path(flight["plot"])
        grid = open_scene(colour).grid
        stems = TobaccoField(seed, stage, size).plants.centres * grid.width / size
        for name, path in (("RGB field", colour), ("7-band plot", plot)):
            own = open_scene(path).grid
            radius = STAGES[stage].width / 2 / own.transform.a
            score(f"simulated stage {stage}, seed {seed}, {name}", path, own.to_pixels(grid.to_map(stems)), radius)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lettuce", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--size", type=float, default=30, help="of each simulated field, in metres")
    options = parser.parse_args()
    print(f"{'scene':42} patches plants suggested right     F1 seconds")
    if options.lettuce:
        heads = np.loadtxt(LETTUCE_HEADS, delimiter=",", skiprows=1, encoding="utf-8")
        score("lettuce (model-labelled)", options.lettuce.resolve(), heads, LETTUCE_RADIUS)
    for stage in (1, 2, 3):
        for seed in range(FIRST_SEED, FIRST_SEED + options.seeds):
            simulated(stage, seed, options.size)


if __name__ == "__main__":
    main()
