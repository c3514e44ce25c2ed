"""Count and train on a GPU, beside supervision and ultralytics' own trainer on the same device.

    python tools/benchmark_gpu.py count train --model MAIZE.msd --scratch DIR

It needs supervision. `--device cpu --side 2048 --epochs 1 --plots 3` tries it out without a GPU.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import rasterio
from benchmark_count import mosaic

import msdetect

T = TypeVar("T")
TILE, STEP, BATCH, POINT_BOX = 640, 540, 32, 32  # The peers' own.
PEER_SIDE = 8192  # supervision holds the mosaic in memory, and is too slow for a gigapixel.


def clocked(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def supervision_count(rgb: np.ndarray, model: Callable, device: str) -> int:
    import supervision as sv

    corners = [(x, y) for y in range(0, len(rgb) - TILE + STEP, STEP) for x in range(0, len(rgb) - TILE + STEP, STEP)]
    found = []
    for start in range(0, len(corners), BATCH):
        batch = corners[start : start + BATCH]
        tiles = [np.ascontiguousarray(rgb[y : y + TILE, x : x + TILE, ::-1]) for x, y in batch]
        for corner, result in zip(batch, model(tiles, device=device, half=device != "cpu", verbose=False)):
            found.append(sv.Detections.from_ultralytics(result))
            found[-1].xyxy = sv.move_boxes(found[-1].xyxy, np.array(corner))
    return len(sv.Detections.merge(found).with_nms())


def count(options: argparse.Namespace) -> None:
    def ours(path: Path, device: str) -> int:
        return msdetect.count(path, model=options.model, device=device, output=options.scratch / "counts")["count"]

    small, large, peers = (
        mosaic(options.shared, options.scratch, side)[0] for side in (1800, options.side, min(options.side, PEER_SIDE))
    )
    _, start_up = clocked(lambda: ours(small, options.device))
    plants, seconds = clocked(lambda: ours(large, options.device))
    speed = options.side**2 / 1e6 / seconds
    print(
        f"msdetect: start-up {start_up:.1f} s, {speed:.0f} Mpx/s, {plants / ours(large, 'cpu') - 1:+.2%} on the CPU's"
    )

    from ultralytics import YOLO

    model = YOLO(options.shared / "weights/maize-yolov8n.pt")
    with rasterio.open(peers) as source:
        rgb = np.dstack(source.read())
    supervision_count(rgb[:TILE, :TILE], model, options.device)
    _, seconds = clocked(lambda: supervision_count(rgb, model, options.device))
    theirs = len(rgb) ** 2 / 1e6 / seconds
    print(f"supervision, from memory: {theirs:.0f} Mpx/s; msdetect is {speed / theirs:.1f}x as fast")


def write_tiles(plots: list[Path], folder: Path) -> Path:
    """The peers' data set: 640 px tiles, with a box around each point."""
    for number, plot in enumerate(plots):
        image, split = cv2.imread(str(plot)), "train" if number % 5 else "val"
        points = np.loadtxt(plot.with_suffix(".txt"), delimiter=",", ndmin=2)
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        for left in range(0, image.shape[1] - POINT_BOX, TILE):
            tile, name = image[:, left : left + TILE], f"{split}/{plot.stem}-{left}"
            inside = points[(points[:, 0] >= left) & (points[:, 0] < left + TILE)] - (left, 0)
            boxes = np.hstack([inside, np.full_like(inside, POINT_BOX)]) / np.tile(tile.shape[1::-1], 2)
            cv2.imwrite(str(folder / f"images/{name}.jpg"), tile)
            np.savetxt(folder / f"labels/{name}.txt", boxes.clip(0, 1), "0 %.5f %.5f %.5f %.5f")
    (folder / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [plant]\n", encoding="ascii")
    return folder / "data.yaml"


def train(options: argparse.Namespace) -> None:
    from ultralytics import YOLO

    maize, device = options.shared / "data/maize", options.device
    plots = sorted(maize.glob("train/*.jpg"))[: options.plots]
    data = write_tiles(plots, options.scratch.resolve() / "tiles")
    settings = {"epochs": options.epochs, "device": device, "project": data.parent, "amp": False, "plots": False}
    _, theirs = clocked(lambda: YOLO("yolov8n.yaml").train(data=data, **settings))
    model, minutes = options.scratch / "quick.msd", theirs / 60 / 5
    _, ours = clocked(lambda: msdetect.train(plots, minutes=minutes, device=device, output=model, force=True))
    error = msdetect.evaluate(maize / "val", model=model, output=options.scratch / "evaluation")["mae"]
    print(
        f"ultralytics: {theirs:.0f} s. msdetect: {ours:.0f} s ({ours / theirs:.0%}), MAE {error:.2f}; the peers' 4.45"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["count", "train"])
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--side", type=int, default=32768)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--plots", type=int, default=80)
    options = parser.parse_args()
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))  # ultralytics would otherwise set 1.
    for part in options.parts:
        getattr(sys.modules[__name__], part)(options)


if __name__ == "__main__":
    main()
