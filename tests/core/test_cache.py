import os
import time

import numpy as np
from PIL import Image

from msdetect.core import cache
from msdetect.core.files import cache_folder, fingerprint
from msdetect.imagery.sources import open_scene
from msdetect.rasters import photos


def test_the_oldest_entries_go_until_the_rest_fit_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("MSDETECT_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 350)
    days_old = {
        "photos/holiday.jpg": 9,
        f"starter/{fingerprint(0)}/starter": 8,
        f"counting/{fingerprint(1)}/0.npz": 7,
        f"tiled/{fingerprint(2)}.tif": 6,
        f"counting/{fingerprint(3)}/0.npz": 5,
        f"tiled/{fingerprint(4)}.tif": 4,
    }
    for name, days in days_old.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (time.time() - days * 86400,) * 2)
    cache_folder("tiled")
    assert [days for name, days in days_old.items() if (tmp_path / name).exists()] == [9, 8, 5, 4]


def test_a_renamed_photograph_is_not_cached_again(tmp_path, monkeypatch):
    monkeypatch.setenv("MSDETECT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(photos, "MAX_WHOLE_BYTES", 100)
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8)).save(path := tmp_path / "a.jpg")
    for name in ("b.jpg", "c.jpg"):
        scene = open_scene(path := path.rename(tmp_path / name))
        scene.read(scene.grid.window)
    assert len(list(cache_folder("tiled").iterdir())) == 1
