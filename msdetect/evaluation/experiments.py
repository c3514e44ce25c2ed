"""The papers' tables, as lines that each name a model to train and a way to test it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from msdetect.core.bands import set_name
from msdetect.core.errors import InputError
from msdetect.core.model import REGRESSORS
from msdetect.evaluation.study import ALL_DATES
from msdetect.evaluation.views import COLOUR_SHIFTS
from msdetect.training.recipe import PRESETS, Recipe

TOBACCO_TABLES = ("bands", "mixed")
SOYBEAN_TABLES = ("architectures", "subimages", "tasks", "detectors", "colour")
UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Variant:
    """What is trained, once for each seed."""

    bands: tuple[str, ...]
    arch: str
    date: str = ALL_DATES
    task: str | None = None
    in_sub_images: bool = False

    @property
    def name(self) -> str:
        return self.arch + f" + {self.task}" * bool(self.task) + ", sub-images" * self.in_sub_images


@dataclass(frozen=True)
class Line:
    table: str
    model: str
    variant: Variant
    date: str = ALL_DATES  # Of the test ground.
    shift: str = UNCHANGED


@dataclass(frozen=True)
class Choices:
    """What the user asked to compare. Empty `archs` leaves each table its paper's own."""

    band_sets: Sequence[tuple[str, ...]]
    all_bands: tuple[str, ...]  # For the tables that do not compare bands.
    archs: Sequence[str]
    tasks: Sequence[str]
    dates: Sequence[str]
    preset: str | None = None

    def lines(self, tables: Sequence[str]) -> list[Line]:
        if unknown := [table for table in tables if table not in TOBACCO_TABLES + SOYBEAN_TABLES]:
            known = ",".join(TOBACCO_TABLES + SOYBEAN_TABLES)
            raise InputError(f"There is no table {unknown[0]!r}. Give --tables some of {known}.")
        if "tasks" in tables and not self.tasks:
            raise InputError("The tasks table needs traits to learn. Give --traits TABLE and --task COLUMN.")
        if "mixed" in tables and len(self.dates) < 2:
            raise InputError("The mixed table needs several dates. Put each date's imagery in its own subfolder.")
        return [
            line for table in tables for line in (self._tobacco if table in TOBACCO_TABLES else self._soybean)(table)
        ]

    def usual_tables(self, bands_given: bool) -> list[str]:
        tobacco, tasks = [*TOBACCO_TABLES[: len(self.dates)]], ["tasks"] * bool(self.tasks)
        if self.preset == "soybean-paper":
            return [table for table in SOYBEAN_TABLES if table != "tasks" or tasks]
        if len(self.archs) > 1 or tasks:
            return (
                tobacco * (bands_given and len(self.band_sets) > 1) + ["architectures"] * (len(self.archs) > 1) + tasks
            )
        varies = len(self.band_sets) > 1 or len(self.dates) > 1
        return tobacco if varies or bands_given or self.preset else ["architectures"]

    def _tobacco(self, table: str) -> Iterator[Line]:
        arch = self.archs[0] if self.archs else PRESETS["tobacco-paper"].arch if self.preset else Recipe.arch
        for date in [ALL_DATES] if len(self.dates) == 1 else [ALL_DATES] * (table == "mixed") + [*self.dates]:
            for bands in self.band_sets:
                yield Line(table, set_name(bands), Variant(bands, arch, ALL_DATES if table == "mixed" else date), date)

    def _soybean(self, table: str) -> list[Line]:
        counter = Variant(self.all_bands, next((arch for arch in self.archs if arch in REGRESSORS), "plotcounter"))
        multitask = [replace(counter, task=task) for task in self.tasks]
        if table == "colour":
            subject = (multitask or [replace(counter, arch=(self.archs or [counter.arch])[0])])[0]
            return [
                Line(table, f"{subject.name}, {shift}", subject, shift=shift) for shift in (UNCHANGED, *COLOUR_SHIFTS)
            ]
        archs = self.archs or [*REGRESSORS, *[Recipe.arch] * (not self.preset)]
        detectors = [arch for arch in self.archs if arch not in REGRESSORS] or ["yolov5s", "yolov8s"]
        variants = {
            "architectures": [replace(counter, arch=arch) for arch in archs],
            "subimages": [counter, replace(counter, in_sub_images=True)],
            "tasks": [counter, *multitask],
            "detectors": [*multitask[:1], counter, *(replace(counter, arch=d, in_sub_images=True) for d in detectors)],
        }
        return [Line(table, variant.name, variant) for variant in variants[table]]
