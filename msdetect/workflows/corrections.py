"""What a project knows about a scene's plants from people: marks in corrections/, and checked patches in labels/."""

from contextlib import suppress
from dataclasses import replace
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
    """The count with the plants of checked patches, and then with `marks`, or else with those that the project keeps.

    A mark is about one plant, so it overrules a patch that someone may have accepted as a whole.
    """
    if count.plants is None or count.signature is None:
        return count
    marks = read_corrections(marks_file(project, count.signature)) if marks is None else marks
    patches = checked_patches(project, count.signature)
    known = count.uncorrected.corrected(replace(marks, removed=marks.removed[:0])).plants if patches else None
    changes = [Corrections.to_match(known, one.link.window, one.plants) for one in patches if known is not None]
    return count.corrected(reduce(Corrections.followed_by, [*changes, marks]))


def marks_on(project: Project, signature: str | None, folder: Path) -> Corrections:
    """All the marks that were made on a scene: those in the project, and those in its count in `folder`."""
    if signature is None:
        return Corrections()
    included, edits = corrections_in(folder, signature)
    return included.followed_by(read_corrections(marks_file(project, signature))).followed_by(edits)


def gather_corrections(project: Project, signature: str, folder: Path) -> Corrections:
    """The same as `marks_on`, before the count in `folder` is replaced: the edits to its layer are kept."""
    included, edits = corrections_in(folder, signature)
    return included.followed_by(add_corrections(project, signature, edits))


def overrule_marks(project: Project, patch: "Patch") -> None:
    """Take back the marks that disagree with a patch, which someone has just corrected with those marks in sight."""
    if signature := patch.link.signature:
        marked, _ = read_corrections(marks_file(project, signature)).apply(patch.plants)
        add_corrections(project, signature, Corrections.to_match(marked, patch.link.window, patch.plants))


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
