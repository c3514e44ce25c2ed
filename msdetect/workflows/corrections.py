"""What a project knows about a scene's plants from people: marks in corrections/, and checked patches in labels/."""

from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING

from msdetect.core.corrections import Corrections
from msdetect.core.count import Count
from msdetect.core.errors import InputError
from msdetect.core.files import fingerprint
from msdetect.core.project import Project
from msdetect.reporting.correction_files import read_corrections, write_corrections
from msdetect.reporting.results import corrections_in

if TYPE_CHECKING:
    from msdetect.labels.patches import Patch

_PATCH_PICTURES = "*_*_*.png"  # Their names end in their left and top.


def with_corrections(project: Project, count: Count, marks: Corrections | None = None) -> Count:
    """The count with `marks`, or else those that the project keeps, and then with the plants of checked patches."""
    if count.plants is None or count.signature is None:
        return count
    corrected = count.corrected(read_corrections(marks_file(project, count.signature)) if marks is None else marks)
    plants, patches = corrected.plants or count.plants[:0], checked_patches(project, count.signature)
    changes = (Corrections.to_match(plants, patch.link.window, patch.plants) for patch in patches)
    return corrected.corrected(reduce(Corrections.followed_by, changes, Corrections()))


def gather_corrections(project: Project, signature: str, folder: Path) -> Corrections:
    """All the marks that were made on this scene: those in the project, and those in its earlier count in `folder`."""
    included, edits = corrections_in(folder, signature)
    return included.followed_by(add_corrections(project, signature, edits))


def add_corrections(project: Project, signature: str, new: Corrections) -> Corrections:
    """Keep them for every later count of the scene, and return all that the project has for it."""
    corrections = read_corrections(marks_file(project, signature)).followed_by(new)
    if new:
        write_corrections(marks_file(project, signature), corrections)
    return corrections


def marks_file(project: Project, signature: str) -> Path:
    return project.corrections / f"{signature}.json"


def corrections_version(project: Project, signature: str) -> str:
    """A text that changes whenever `with_corrections` may give another result."""
    files = [marks_file(project, signature), *(patch.path for patch in checked_patches(project, signature))]
    return fingerprint(*filter(Path.is_file, files))


def checked_patches(project: Project, signature: str) -> list["Patch"]:
    """The scene's patches in which a person has marked every plant."""
    files = (picture.with_suffix(".json") for picture in sorted(project.labels.rglob(_PATCH_PICTURES)))
    files = (file for file in files if file.is_file() and not file.parent.name.startswith("."))
    patches = (_checked_patch(file, fingerprint(file)) for file in files)
    return [patch for patch in patches if patch and patch.link.signature == signature]


@lru_cache(maxsize=4096)
def _checked_patch(file: Path, _version: str) -> "Patch | None":
    from msdetect.labels.patches import read_patch  # Most counts have no patches, and need not wait for this.

    with suppress(InputError):  # `train` names a damaged patch.
        patch = read_patch(file)
        return patch if patch.is_checked and patch.drawing.labels().complete is None else None
    return None
