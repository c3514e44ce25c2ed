"""Bringing a field's files up to date: its count's tables with the latest corrections, and then its report."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import msdetect
from msdetect.core.corrections import ByHand, Corrections
from msdetect.core.count import Count
from msdetect.formats.tables import write_table
from msdetect.imagery.scene import Scene
from msdetect.reporting.imagery import with_overview
from msdetect.reporting.results import read_count, write_count
from msdetect.web.project import ServedProject
from msdetect.web.results import is_trial, record_of
from msdetect.workflows.corrections import gather_corrections, with_corrections


def update_report(
    project: ServedProject, scene: str, result: str, earlier: str | None, manual: int | None, **options: Any
) -> dict[str, str | None]:
    """Returns the `result` that was reported on, and the `report`'s folder. A trial gets no report."""
    folder = project.path(result)
    if project.members(scene):
        written = msdetect.report(folder, project=project, **options | {"check": None})
        return {"result": result, "report": project.name(Path(written["folder"]))}
    opened = project.scene(scene, options.get("source_bands"))
    count = rewrite_count(project, folder, opened)
    if is_trial(folder):
        return {"result": result, "report": None}
    results = [project.path(earlier), folder] if earlier else [folder]
    with tempfile.TemporaryDirectory() as scratch:
        if manual is not None and count.plots is None and not options.keys() & {"plots", "hand_counts"}:
            options["hand_counts"] = Path(scratch, "manual-count.csv")
            write_table(options["hand_counts"], {"image": [opened.path.name], "manual_count": [manual]})
        written = msdetect.report(results, project=project, **options | {"combine": earlier and "dates"})
    return {"result": result, "report": project.name(Path(written["folder"]))}


def rewrite_count(project: ServedProject, folder: Path, scene: Scene, marks: Corrections | None = None) -> Count:
    """Write the count's files again if they lack a correction, or if the scene has been renamed.

    `marks` replace those that the project and the folder hold.
    """
    stored = read_count(folder)
    marks = gather_corrections(project, scene.signature, folder) if marks is None else marks
    count = with_corrections(project, replace(stored.uncorrected, source=scene.path, signature=scene.signature), marks)
    is_current = stored.source == scene.path and count.by_hand == ByHand(**record_of(folder).get("by_hand", {}))
    if not is_current or (count.plants and stored.plants and Corrections.between(stored.plants, count.plants)):
        write_count(with_overview(replace(count, scene=scene), only_if_quick=True), folder, marks)
    return count
