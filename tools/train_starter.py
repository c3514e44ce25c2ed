"""Train the starter models, on simulated crops only.

python tools/train_starter.py msdetect/starter.msd               # six minutes on an H200 with 16 cores
python tools/train_starter.py msdetect/starter-slim.msd --slim   # goes on from the first; ten minutes on one core
"""

import argparse
import multiprocessing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from msdetect.cli.common import running
from msdetect.core.bands import COLOUR, NARROW
from msdetect.core.model import SLIM, WEIGHTS, Card, Model, read_model, write_model
from msdetect.counting.torch_runtime import TorchRuntime
from msdetect.imagery.brightness import tones_of
from msdetect.networks.weights import build, serialise, transfer
from msdetect.simulation.variety import random_scene
from msdetect.training.augment import Augmenter
from msdetect.training.calibration import calibrate_detector
from msdetect.training.crops import Cropper
from msdetect.training.loop import fit
from msdetect.training.recipe import Recipe
from msdetect.training.samples import Sample

BANDS = COLOUR + NARROW
# The bands that users have, as often as they are likely to have them.
SUBSETS = [
    *[COLOUR] * 11,
    *[("R", "G", "NIR"), (*COLOUR, "NIR"), (*COLOUR, "NG", "NR", "RE", "NIR")] * 2,
    *[BANDS, NARROW, NARROW[1:], ("NIR",), ("NG",), ("NR",), ("RE",)],
]
FULL = Recipe(
    "yolov8n", steps=3776, minutes=None, batch=128, crop=160, rate=8e-3, jitter=1.3, near_plants=0.5, wide_finish=0.0
)
SLIMMED = replace(FULL, arch=SLIM, steps=1800, batch=32, crop=96, rate=2e-3)
SCENES = {FULL: 6000, SLIMMED: 520}
FIRST_SEED = 1_000_000  # Far from any seed that a test or benchmark uses.
PLANT_PIXELS = (19.0, 21.0)  # The size to which `count --model starter` brings plants.


def simulated_sample(seed: int) -> Sample:
    pixels, plants = random_scene(seed)
    tones = tones_of(dict(zip(BANDS, pixels[:, ::4, ::4].reshape(len(BANDS), -1))))
    data = np.stack([tones[band].apply(plane) for band, plane in zip(BANDS, pixels)])
    return Sample(data, np.ones(data.shape[1:], bool), plants)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--slim", action="store_true")
    options = parser.parse_args()
    recipe = SLIMMED if options.slim else FULL
    with multiprocessing.Pool(initializer=cv2.setNumThreads, initargs=(1,)) as pool:
        samples = pool.map(simulated_sample, range(FIRST_SEED, FIRST_SEED + SCENES[recipe]), chunksize=8)
    held_out = min(100, len(samples) // 12)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    card = Card(arch=recipe.arch, bands=BANDS)
    torch.manual_seed(0)
    network = build(card).to(device)
    if options.slim:
        transfer(network, BANDS, read_model("starter"))
    crops = Cropper(samples[held_out:], recipe, Augmenter(BANDS, recipe.jitter, SUBSETS, device), device)
    with running():
        run = fit(network, crops, recipe)
    card = calibrate_detector(card, TorchRuntime(network), samples[:held_out])
    print(f"{run.steps} steps. On held-out simulated scenes: {card.validation}")
    history = {"data": "simulated crops", "scenes": len(samples) - held_out, "steps": run.steps}
    card = card.with_changes(validation=None, typical_score=None, plant_pixels=PLANT_PIXELS, training=history)
    write_model(Model("starter", card, {WEIGHTS: serialise(network, half=True)}), options.output)


if __name__ == "__main__":
    main()
