"""The corrections that a project keeps for each scene, by the signature of its content."""

from pathlib import Path

from msdetect.core.corrections import Corrections
from msdetect.core.project import Project
from msdetect.reporting.correction_files import read_corrections, write_corrections
from msdetect.reporting.results import corrections_in


def gather_corrections(project: Project, signature: str, folder: Path) -> Corrections:
    """All that were made to this scene: those in the project, and those in its earlier count in `folder`."""
    included, edits = corrections_in(folder, signature)
    return included.followed_by(add_corrections(project, signature, edits))


def add_corrections(project: Project, signature: str, new: Corrections) -> Corrections:
    """Keep them for every later count of the scene, and return all that the project has for it."""
    path = project.corrections / f"{signature}.json"
    corrections = read_corrections(path).followed_by(new)
    if new:
        write_corrections(path, corrections)
    return corrections
