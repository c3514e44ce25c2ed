"""Where a project keeps its files."""

import os
from collections.abc import Sequence
from pathlib import Path

from msdetect.core.files import PathLike, one_or_many

MODELS, LABELS, CORRECTIONS, COUNTS, REPORTS = "models", "labels", "corrections", "counts", "reports"
EVALUATIONS, COMPARISONS, SLICES, STACKS = "evaluations", "comparisons", "slices", "stacks"


class Project:
    """A folder that holds one farm's or trial's models, labels, corrections and results.

    Give it to a command as `project=`. It decides only where defaults are read and written: paths that you give
    yourself mean what they mean to Python. The attributes `models`, `labels`, `corrections`, `counts`, `reports`,
    `evaluations`, `comparisons`, `slices` and `stacks` are its subfolders, which are made when first written to.
    """

    def __init__(self, root: PathLike = os.curdir) -> None:
        self.root = Path(root)
        self.models, self.labels, self.corrections = self.root / MODELS, self.root / LABELS, self.root / CORRECTIONS
        self.counts, self.reports = self.root / COUNTS, self.root / REPORTS
        self.evaluations, self.comparisons = self.root / EVALUATIONS, self.root / COMPARISONS
        self.slices, self.stacks = self.root / SLICES, self.root / STACKS

    def __fspath__(self) -> str:
        return str(self.root)

    def __repr__(self) -> str:
        return f"Project({str(self.root)!r})"

    def data(self, given: PathLike | Sequence[PathLike] | None) -> list[Path]:
        """The paths given, or else the project's own folder."""
        return [Path(path) for path in one_or_many(given or self.root)]
