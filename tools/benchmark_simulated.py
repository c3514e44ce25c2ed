"""Train with the default settings, and score on imagery that was neither trained nor calibrated on.

    python tools/benchmark_accuracy.py maize --scratch DIR
    python tools/benchmark_accuracy.py trees --bands RGB --seed 1 --scratch DIR

`tobacco` (one model for five dates) and `soybean` are simulated. `--data` holds the real sets.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import msdetect
from msdetect.core.model import REGRESSORS, write_model
from msdetect.counting.runtime import choose_device
from msdetect.labels.dataset import find_labelled
from msdetect.labels.plot_values import plot_values
from msdetect.training.recipe import choose_recipe
from msdetect.training.splits import hold_out
from msdetect.training.trainer import Job, Trait, train_model
from msdetect.workflows.train import choose_bands

REAL = {"maize": "maize", "seedlings": "seedlings", "trees": "trees-rgbn"}
FIELD_SEED = 100  # Not one that anything was tuned on.
FIGURES = ("mae", "rmae", "accuracy", "f1", "trait_accuracy")


def simulated(folder: Path, **options: object) -> Path:
    if not folder.exists():
        msdetect.simulate(folder, seed=FIELD_SEED, **options)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=[*REAL, "tobacco", "soybean"])
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--arch")
    parser.add_argument("--bands")
    parser.add_argument("--plots", type=int, help="train on only this many images, drawn by the seed")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--all-steps", action="store_true", help="take the default steps even past the time limit")
    parser.add_argument("--cpu-recipe", action="store_true", help="on a GPU, take the steps that a CPU would")
    options = parser.parse_args()
    case, scratch, device = options.case, options.scratch, choose_device("auto")
    name = "-".join(str(value) for key, value in vars(options).items() if key not in ("scratch", "data") and value)

    if case == "tobacco":
        folders = [simulated(scratch / f"stage{stage}", stage=stage) for stage in range(1, 6)]
        labelled = [item for folder in folders for item in find_labelled([folder])]
    else:
        root = options.data / REAL[case] if case in REAL else simulated(scratch / case, crop=case)
        labelled = find_labelled([root / "train"])
    if options.plots:
        labelled = [
            labelled[i] for i in np.random.default_rng(options.seed).permutation(len(labelled))[: options.plots]
        ]
    scenes = [item.scene for item in labelled]
    table = root / "plots.csv" if case == "soybean" and options.arch in REGRESSORS else None
    trait = table and Trait("variety", plot_values(table, "variety", [scene.path for scene in scenes]))
    on_gpu = device == "cuda" and not options.cpu_recipe
    recipe = choose_recipe(arch=options.arch, on_gpu=on_gpu, minutes=options.minutes)
    recipe = replace(
        recipe, int8=recipe.int8 and device == "cpu", minutes=None if options.all_steps else recipe.minutes
    )
    bands = choose_bands(scenes, None, options.bands)
    model = train_model(Job(*hold_out(labelled, options.seed), bands, recipe, trait, options.seed, device), name)
    write_model(model, scratch / f"{name}.msd")

    common = {"model": model, "device": device, "output": scratch / name}
    if case == "tobacco":
        truths = [msdetect.info(folder / "truth/plot.geojson")["count"] for folder in folders]
        counts = [msdetect.count(folder / "plot.tif", **common)["count"] for folder in folders]
        scores = {f"stage {n}": f"{counts[n - 1]} of {truths[n - 1]}" for n in range(1, 6)}
    else:
        test = root / ("test" if case == "soybean" else "val")
        result = msdetect.evaluate(test, radius="6m" if case == "trees" else None, traits=table, **common)
        print("Doubts:", result["doubts"])
        scores = {key: round(result[key], 4) for key in FIGURES if result.get(key) is not None}
    print(name, scores, {key: model.card.training[key] for key in ("steps", "seconds", "device")})


if __name__ == "__main__":
    main()
