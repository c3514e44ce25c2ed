"""Paths as a report states them. A report is handed on, so it must not show how its author's disk is laid out."""

import os
from pathlib import Path

from msdetect.core.files import PathLike


def portable(path: PathLike, project: PathLike) -> str:
    """The path from the project's folder, or only the name of something that lies outside it."""
    path, root = Path(os.path.abspath(path)), Path(project).resolve()  # noqa: PTH100  A link keeps its own name.
    return path.resolve().relative_to(root).as_posix() if path.resolve().is_relative_to(root) else path.name
