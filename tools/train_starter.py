"""Train a starter model further, on new simulated scenes only.

python tools/train_starter.py msdetect/starter.msd better.msd

A step takes about 0.2 s on one core. An interrupted run goes on where it stopped.

starter.msd began with 3,776 steps of 128 crops of 160 pixels, from random weights, on a GPU. Four runs of this tool
followed, 6,497 steps on 5,800 scenes in all: three at the default rate, on earlier versions of the random scenes, and
one with `--steps 2568 --scenes 1200 --rate 0.002`. Those weights were then moved 65% of the way to the result of a
fifth run, which added plants that show no leaves: `--steps 600 --scenes 1000 --rate 0.0003`.

starter-slim.msd took the layers that it shares with the GPU run's network, and 1,800 steps of 32 crops of 96 pixels on
that run's kind of scenes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from msdetect.cli.common import running
from msdetect.core.bands import COLOUR, NARROW
from msdetect.core.model import WEIGHTS, Card, Model, load_model, write_model
from msdetect.core.parallel import ordered_map
from msdetect.core.plants import Plants
from msdetect.imagery.brightness import Tones
from msdetect.imagery.scene import Pixels
from msdetect.networks.weights import restore, serialise
from msdetect.simulation.variety import random_scene
from msdetect.training.augment import Augmenter
from msdetect.training.crops import Cropper
from msdetect.training.loop import fit
from msdetect.training.recipe import Recipe
from msdetect.training.samples import Sample

BANDS = COLOUR + NARROW
# The bands that users have, as often as they are likely to have them.
SUBSETS = [
    *[COLOUR] * 19,
    *[("R", "G", "NIR"), (*COLOUR, "NIR"), (*COLOUR, "NG", "NR", "RE", "NIR")] * 2,
    *[BANDS, NARROW, NARROW[1:], ("NIR",), ("NG",), ("NR",), ("RE",)],
]
RECIPE = Recipe(batch=24, crop=128, rate=3e-3, zoom=1.2, jitter=1.1, near_plants=0.0, wide_finish=0.0)
SIDE = 320  # Of a scene, in pixels.
FIRST_SEED = 1_000_000  # Far from any seed that a test or benchmark uses.
PLANT_PIXELS = (19.0, 21.0)  # The size to which `count --model starter` brings plants.
CONFIDENCE, IOU = 0.17, 0.3  # Chosen on real crops. Thresholds fitted to simulated scenes count too many.
CLOSE_UP_EVERY = 23  # One scene in so many is far too close and has no labels, so that a leaf is not taken for a plant.


def simulated_sample(seed: int) -> Sample:
    if seed % CLOSE_UP_EVERY == 0:
        pixels, _ = random_scene(seed, SIDE, zoom=np.random.default_rng([seed, 1]).uniform(4.5, 8))
        plants = Plants.from_boxes()
    else:
        pixels, plants = random_scene(seed, SIDE)
    data = Tones(BANDS).apply(Pixels(pixels, None))
    return Sample(data, np.ones(data.shape[1:], bool), plants)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("start", type=Path, help="the model to go on from")
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--minutes", type=float, help="end the run after this long, if that is sooner")
    parser.add_argument("--scenes", type=int, default=2500)
    parser.add_argument("--rate", type=float, default=RECIPE.rate)
    options = parser.parse_args()
    start = load_model(options.start)
    recipe = replace(RECIPE, arch=start.card.arch, steps=options.steps, minutes=options.minutes, rate=options.rate)
    scenes_before, steps_before = (int(start.card.training[key]) for key in ("scenes", "steps"))

    first = FIRST_SEED + scenes_before  # Every run gets scenes that the model has not seen.
    samples = list(ordered_map(simulated_sample, range(first, first + options.scenes)))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = restore(start).to(device)
    crops = Cropper(samples, recipe, Augmenter(BANDS, recipe.jitter, SUBSETS, device), device)
    state = options.output.with_suffix(".unfinished")
    with running():
        run = fit(network, crops, recipe, seed=steps_before, state=state)

    history = {"data": "simulated crops", "scenes": scenes_before + len(samples), "steps": steps_before + run.steps}
    card = Card(
        arch=recipe.arch, bands=BANDS, plant_pixels=PLANT_PIXELS, confidence=CONFIDENCE, iou=IOU, training=history
    )
    write_model(Model("starter", card, {WEIGHTS: serialise(network, half=True)}), options.output)
    state.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
