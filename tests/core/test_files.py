import os
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
import shapely

from msdetect.core.files import UNFINISHED, InUseError, atomic, atomic_files
from msdetect.formats.vectors import write_features

BEFORE = {"record": "old", "a.csv": "old", "stale.csv": "old", "mine.txt": "mine"}
AFTER = {"record": "new", "a.csv": "new", "part/b.csv": "new", "mine.txt": "mine"}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    for name, text in BEFORE.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def rewrite(folder):
    with atomic_files(folder, [folder / "stale.csv"], "record") as draft:
        (draft / "part").mkdir()
        for name in ("record", "a.csv", "part/b.csv"):
            (draft / name).write_text("new")


def before_each_move(monkeypatch, action):
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda source, target: (action(source, target), replace(source, target))[1])


def hold_open(monkeypatch, file):
    """As Windows treats a file that Excel has open."""

    def refuse(source, target):
        if file in (source, target):
            raise PermissionError(13, "The file is being used by another process")

    before_each_move(monkeypatch, refuse)


def test_at_no_moment_is_a_file_lost_or_the_record_beside_a_mixture(folder, monkeypatch):
    moments = []
    before_each_move(monkeypatch, lambda *_: moments.append(contents(folder)))
    rewrite(folder)
    assert contents(folder) == AFTER
    assert len(moments) == 6
    for moment in moments:
        shown = {name: text for name, text in moment.items() if name[0] != "."}
        assert shown == BEFORE or "record" not in shown
        assert list(shown.values()).count("old") == 3


@pytest.mark.parametrize("move", range(6))
def test_an_interruption_puts_everything_back(folder, monkeypatch, move):
    moves = iter(range(99))

    def interrupt(*_):
        if next(moves) == move:
            raise KeyboardInterrupt

    before_each_move(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        rewrite(folder)
    assert contents(folder) == BEFORE


def test_a_file_open_in_another_program_keeps_both_results_whole(folder, monkeypatch):
    hold_open(monkeypatch, folder / "a.csv")
    with pytest.raises(InUseError, match=r"a\.csv is open in another program.*new"):
        rewrite(folder)
    assert contents(folder) == BEFORE | {f"new/{name}": text for name, text in AFTER.items() if text == "new"}


def test_so_does_a_single_output(folder, monkeypatch):
    hold_open(monkeypatch, folder / "a.csv")
    for _ in range(2):
        with pytest.raises(InUseError), atomic(folder / "a.csv") as draft:
            draft.write_text("new")
    assert contents(folder) == BEFORE | {"new/a.csv": "new", "new-2/a.csv": "new"}


def test_a_failure_leaves_not_even_a_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), atomic_files(tmp_path / "a/b") as draft:
        (draft / "half").write_text(str(1 / 0))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson", "a.kml"])
@pytest.mark.parametrize("share", [0.3, 0.999])
def test_a_disk_that_fills_under_gdal_is_noticed_and_spares_the_earlier_file(tmp_path, name, share):
    resource = pytest.importorskip("resource")

    def write():
        write_features(tmp_path / name, shapely.points(np.full((900, 2), 9.5)), {"n": ["x"] * 900}, "EPSG:4326")

    write()
    before, usual = {path: path.read_bytes() for path in tmp_path.iterdir()}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * max(map(len, before.values()))), usual[1]))
    try:
        with pytest.raises(OSError), warnings.catch_warnings(action="ignore"):
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_killed_runs_draft_is_cleared_after_a_day_and_a_running_ones_is_not(tmp_path):
    two_days_ago = (time.time() - 48 * 3600,) * 2
    for name in ("killed", "running"):
        (tmp_path / f"{UNFINISHED}{name}").mkdir()
        (tmp_path / f"{UNFINISHED}{name}/stack.tif").write_text("half")
        os.utime(tmp_path / f"{UNFINISHED}{name}", two_days_ago)
    os.utime(tmp_path / f"{UNFINISHED}killed/stack.tif", two_days_ago)
    with atomic(tmp_path / "a.csv") as file:
        file.write_text("new")
    assert contents(tmp_path) == {"a.csv": "new", f"{UNFINISHED}running/stack.tif": "half"}
