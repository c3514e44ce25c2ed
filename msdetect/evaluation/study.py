"""The labelled ground of a comparison: its dates, and the part that is only ever tested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.labels.dataset import LabelledScene
from msdetect.labels.folders import subfolders
from msdetect.training.splits import apart_from, hold_out

ALL_DATES = "all dates"


@dataclass(frozen=True, eq=False)
class Study:
    """No ground in `test` is in `training`, on any date."""

    training: list[LabelledScene]
    test: list[LabelledScene]
    date_of: dict[Path, str]  # By scene path. A test scene without a date serves every date.
    strata: dict[Path, str]  # The traits over which held-out scenes are spread.

    @property
    def dates(self) -> list[str]:
        return sorted({self.date_of[item.scene.path] for item in self.training})

    def test_of(self, date: str) -> list[LabelledScene]:
        return [item for item in self.test if date in (ALL_DATES, self.date_of.get(item.scene.path, date))]

    def split(self, date: str, seed: int) -> tuple[list[LabelledScene], list[LabelledScene]]:
        """Ground to train on, and other ground to calibrate on."""
        return self._hold_out([i for i in self.training if date in (ALL_DATES, self.date_of[i.scene.path])], seed)

    def _hold_out(self, labelled: list[LabelledScene], seed: int) -> tuple[list[LabelledScene], list[LabelledScene]]:
        paths = [item.scene.path for item in labelled]
        return hold_out(labelled, seed, [f"{self.date_of[path]}/{self.strata.get(path, '')}" for path in paths])


def make_study(
    data: Sequence[Path], labelled: list[LabelledScene], test: list[LabelledScene], strata: dict[Path, str], seed: int
) -> Study:
    """Without `test`, a fifth of the labelled ground is held out, the same for every model and seed."""
    date_of = _dates(data, labelled)
    if test:
        training = apart_from(labelled, test)
        date_of = {item.scene.path: date_of[item.scene.path] for item in training}
        names = {name.casefold(): name for name in date_of.values()}
        for path in (item.scene.path for item in test):
            if dates := [names[part.casefold()] for part in path.parts if part.casefold() in names]:
                date_of.setdefault(path, dates[-1])
    else:
        training, test = Study(labelled, [], date_of, strata)._hold_out(labelled, seed)
    study = Study(training, test, date_of, strata)
    for date in study.dates:
        if not any(len(item.labels.plants) for item in study.test_of(date)):
            raise InputError(
                f"No labelled plants of {date} are left to test on. Label more of it, or give --test a folder with "
                "a labelled subfolder for each date."
            )
    return study


def _dates(data: Sequence[Path], labelled: Sequence[LabelledScene]) -> dict[Path, str]:
    """A date is one of several folders given, or else a subfolder; never one with a name such as train or images."""
    given = [folder for folder in subfolders([*{path.parent for path in data}]) if folder in data]
    folders = given if len(given) > 1 else subfolders(data)
    paths = [item.scene.path for item in labelled]
    return {path: next((f.name for f in folders if path.is_relative_to(f)), "undated") for path in paths}
