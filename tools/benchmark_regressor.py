"""Count one 3072 × 6144 plot with a regressor, beside the same network in plain PyTorch, and measure tiling's drift.

    python tools/benchmark_regressor.py --model PLOTCOUNTER.msd --plots DIR --scratch DIR

The plot is made of the images in `--plots`, enlarged so that the network works at half its size, as the paper's does.
"""

import argparse
import itertools
import sys
from pathlib import Path

import cv2
import numpy as np
from processes import msdetect, timed

from msdetect.core.model import load_model, write_model

WIDTH, HEIGHT, SCALE = 3072, 6144, 0.5


def make_plot(folder: Path, zoom: float, path: Path) -> None:
    pictures = (cv2.imread(str(file)) for file in itertools.cycle(sorted(folder.glob("*.jpg"))))
    strips: list[np.ndarray] = []
    while sum(map(len, strips)) < HEIGHT:
        picture = cv2.resize(next(pictures), None, fx=zoom, fy=zoom)
        strips.append(np.tile(picture, (1, WIDTH // picture.shape[1] + 1, 1))[:, :WIDTH])
    cv2.imwrite(str(path), np.vstack(strips)[:HEIGHT])


def in_plain_pytorch(model: Path, plot: Path) -> float:
    """One pass in single precision, as the paper's code counts, on the pixels that msdetect would give it."""
    import torch

    from msdetect.counting.count_maps import cell_counts, near_ground, padded_extent
    from msdetect.counting.scale import working_image
    from msdetect.imagery.sources import open_scene
    from msdetect.networks.weights import restore

    loaded = load_model(model)
    image, _ = working_image(open_scene(plot), loaded.card)
    pixels = image.read(padded_extent(image.window, loaded.card.border))
    with torch.no_grad():
        windows = restore(loaded)(torch.from_numpy(pixels.data)[None] / 255)[0][0, 0].numpy()
    return float(cell_counts(near_ground(windows, pixels.valid), image.window, loaded.card.border).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--plots", type=Path)
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--plain", action="store_true", help="only run plain PyTorch, on what an earlier run left")
    options = parser.parse_args()
    plot, halving = options.scratch / "plot.jpg", options.scratch / "halving.msd"
    if options.plain:
        print(in_plain_pytorch(options.model, plot))
        return
    model = load_model(options.model)
    write_model(model.with_changes(scale=SCALE), halving)
    make_plot(options.plots, model.card.scale / SCALE, plot)
    count = ("count", "--model", halving, "-o", options.scratch / "counts")
    msdetect(*count, next(options.plots.glob("*.jpg")))  # Fills the cache.
    ours = msdetect(*count, plot, repeats=2)
    plain = timed(sys.executable, __file__, "--plain", "--model", halving, "--scratch", options.scratch)
    print(f"plain PyTorch, one pass: {float(plain.output):.1f} plants, {plain.seconds:.1f} s, {plain.megabytes:.0f} MB")
    print(
        f"msdetect: {ours.json['count']:.1f} plants ({ours.json['count'] / float(plain.output) - 1:+.2%}), "
        f"{ours.seconds:.1f} s ({plain.seconds / ours.seconds:.1f}x), {ours.megabytes:.0f} MB"
    )


if __name__ == "__main__":
    main()
