"""Train with the default settings on a simulated crop, and score on simulated imagery that was not trained on.

    python tools/benchmark_simulated.py tobacco --scratch DIR
    python tools/benchmark_simulated.py soybean --arch tasselnetv2plus --scratch DIR

`tobacco` is one model for five dates. benchmark_accuracy.py scores real imagery.
"""

import argparse
from pathlib import Path

import msdetect
from msdetect.core.model import REGRESSORS

FIELD_SEED = 100  # Not one that anything was tuned on.
FIGURES = ("mae", "rmae", "accuracy", "f1", "trait_accuracy")


def simulated(folder: Path, **options: object) -> Path:
    if not folder.exists():
        msdetect.simulate(folder, seed=FIELD_SEED, **options)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crop", choices=["tobacco", "soybean"])
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--arch")
    parser.add_argument("--bands")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    scratch, settings = options.scratch, {key: getattr(options, key) for key in ("arch", "bands", "minutes", "seed")}
    if options.crop == "tobacco":
        folders = [simulated(scratch / f"stage{stage}", stage=stage) for stage in range(1, 6)]
        model = msdetect.train(folders, project=scratch, **settings)
        for stage, folder in enumerate(folders, 1):
            count = msdetect.count_scene(folder / "plot.tif", model["model"]).total
            print(f"stage {stage}: {count} of {msdetect.info(folder / 'truth/plot.geojson')['count']}")
    else:
        root = simulated(scratch / "soybean", crop="soybean")
        table = root / "plots.csv" if options.arch in REGRESSORS else None
        model = msdetect.train(root / "train", project=scratch, traits=table, task=table and "variety", **settings)
        result = msdetect.evaluate(root / "test", model=model["model"], traits=table, project=scratch)
        print({key: round(result[key], 4) for key in FIGURES if result.get(key) is not None})
    print(model["model"], model["training"])


if __name__ == "__main__":
    main()
