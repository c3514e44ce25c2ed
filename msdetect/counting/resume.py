"""Long counts that go on where they stopped."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import shapely

from msdetect import __version__
from msdetect.core.errors import ZIP_ERRORS
from msdetect.core.files import atomic, cache_folder, fingerprint
from msdetect.core.model import Model
from msdetect.core.notes import inform
from msdetect.counting.scan import Runner, Scan, Scanned

_TILES_PER_FILE = 256


class Resumable:
    """Keeps finished tiles in the cache until `forget` is called."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._folders: list[Path] = []

    def run(self, runner: Runner, scan: Scan, indices: Sequence[int]) -> Iterator[Scanned]:
        if len(indices) <= _TILES_PER_FILE:
            yield from runner(scan, indices)
            return
        image = scan.image
        job = (image.scene.bands, image.tones, image.wanted_scale, scan.tiling, np.asarray(indices).tobytes())
        ground = (*image.scene.files, image.scene.signature, scan.region and scan.region.wkb)
        folder = cache_folder("counting") / fingerprint(__version__, self._model.id, *ground, *job)
        self._folders.append(folder)
        done = 0
        while kept := _load(folder / f"{done}.npz"):
            done += len(kept)
            yield from kept
        if done:
            inform(
                "count-resumed",
                "Resuming an interrupted count of {scene} at tile {done} of {tiles}.",
                scene=image.scene.path.name,
                done=done,
                tiles=len(indices),
            )
        fresh = []
        for result in runner(scan, indices[done:]):
            fresh.append(result)
            if len(fresh) == _TILES_PER_FILE:
                with suppress(OSError):  # A full cache only costs the ability to resume.
                    _save(fresh, folder / f"{done}.npz")
                done, fresh = done + len(fresh), []
            yield result

    def forget(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)


def _save(tiles: list[Scanned], path: Path) -> None:
    """As a few long arrays, since a zip entry for each small one is slow."""
    parts = [(np.frombuffer(tile.ground.wkb, np.uint8), tile.thumbnail, *tile.outputs) for tile in tiles]
    with atomic(path) as unfinished, unfinished.open("wb") as file:
        np.savez(
            file,
            tiles=[(tile.index, len(arrays)) for tile, arrays in zip(tiles, parts)],
            shapes=[(*array.shape, -1, -1)[:3] for arrays in parts for array in arrays],
            octets=np.concatenate([array.ravel() for arrays in parts for array in arrays[:2]]),
            numbers=np.concatenate([[], *(array.ravel() for arrays in parts for array in arrays[2:])]),
        )


def _load(path: Path) -> list[Scanned]:
    try:
        with np.load(path) as stored:
            tiles, shapes, *stores = (stored[name] for name in ("tiles", "shapes", "octets", "numbers"))
    except ZIP_ERRORS:
        return []
    sizes = (shape[shape >= 0] for shape in shapes)

    def take(store: int) -> np.ndarray:
        shape = next(sizes)
        array, stores[store] = np.split(stores[store], [shape.prod()])
        return array.reshape(shape)

    found = []
    for index, arrays in tiles.tolist():
        ground, thumbnail = shapely.from_wkb(take(0).tobytes()), take(0)
        found.append(Scanned(index, [take(1) for _ in range(arrays - 2)], ground, thumbnail))
    return found
