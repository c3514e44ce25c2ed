"""A table with a line for each plot image: traits, or counts made by hand."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.formats.tables import Table, folded, matching_headings, read_table, spreadsheet_form
from msdetect.labels.tabular import IMAGE_COLUMNS


def plot_values(path: PathLike, column: str, scenes: Sequence[Path]) -> dict[Path, str]:
    """The column's text for each scene that has one. Spellings that differ only in case or spaces are one value."""
    table = read_table(path, expect=[column])
    cells = table.text(column)
    spelling = {folded(cell): cell for cell in reversed(cells)}
    return {
        scene: spelling[folded(cells[row])]
        for scene, row in rows_of_images(table.without(table.heading(column)), scenes)[1].items()
        if cells[row]
    }


def rows_of_images(table: Table, scenes: Sequence[Path]) -> tuple[str, dict[Path, int]]:
    """The column that names the most of the scenes, with or without the file's suffix, and each scene's row."""
    named = {folded(name): scene for scene in scenes for name in (scene.resolve().name, scene.resolve().stem)}
    alike = Counter(spreadsheet_form(scene.resolve().stem) for scene in scenes)
    loose = {spreadsheet_form(name): scene for name, scene in named.items() if alike[spreadsheet_form(name)] == 1}
    found = {
        heading: [named.get(folded(PureWindowsPath(cell).name)) or loose.get(spreadsheet_form(cell)) for cell in cells]
        for heading, cells in table.columns.items()
    }
    hits = {heading: len(set(column) - {None}) for heading, column in found.items()}
    if not (best := [heading for heading in found if hits[heading] == max(hits.values()) > 0]):
        raise InputError(f"No column of {table.path} names the images, such as {scenes[0].stem}. Add one that does.")
    best = matching_headings(best, *IMAGE_COLUMNS)[:1] or best
    column = table.only(list({tuple(found[heading]): heading for heading in best}.values())) or best[0]
    rows: dict[Path, int] = {}
    for row, scene in enumerate(found[column]):
        if scene is not None and rows.setdefault(scene, row) != row:
            raise InputError(f"{table.path}, line {table.lines[row]}: {scene.name} is there twice. Keep one line.")
    return column, rows
