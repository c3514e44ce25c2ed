"""Paths as a report states them. A report is handed on, so it must not show how its author's disk is laid out."""

from pathlib import Path

from msdetect.core.files import PathLike
from msdetect.core.notes import Note


def portable(path: PathLike, project: PathLike) -> str:
    """The path from the project's folder, or only the name of something that lies outside it."""
    path, root = Path(path).resolve(), Path(project).resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name


def with_portable_paths(note: Note, project: PathLike) -> Note:
    """The same note, with each of its figures that is an absolute path made `portable`."""
    text, figures = str(note), dict(note.figures)
    for name, value in note.figures.items():
        if isinstance(value, str) and Path(value).is_absolute():
            figures[name] = short = portable(value, project)
            text = text.replace(value, short)
    return Note(text, note.code, figures, note.is_warning)
