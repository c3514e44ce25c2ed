"""A table with a line for each plot image: traits, or counts made by hand."""

from collections.abc import Sequence
from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike
from msdetect.formats.tables import Table, folded, read_table


def plot_values(path: PathLike, column: str, scenes: Sequence[Path]) -> dict[Path, str]:
    """The column's text for each scene that has one. Spellings that differ only in case or spaces are one value."""
    table = read_table(path, expect=[column])
    cells = table.text(column)
    spelling = {folded(cell): cell for cell in reversed(cells)}
    return {scene: spelling[folded(cells[row])] for scene, row in rows_of(table, scenes).items() if cells[row]}


def rows_of(table: Table, scenes: Sequence[Path]) -> dict[Path, int]:
    """Each scene's row, by the column that names the most of them, with or without the file's suffix."""
    named = {folded(name): scene for scene in scenes for name in (scene.resolve().name, scene.resolve().stem)}
    found = [[named.get(folded(cell)) for cell in cells] for cells in table.columns.values()]
    best = max(found, key=lambda column: len(set(column) - {None}), default=[])
    rows: dict[Path, int] = {}
    for row, scene in enumerate(best):
        if scene is not None and rows.setdefault(scene, row) != row:
            raise InputError(f"{table.path}, line {table.lines[row]}: {scene.name} is there twice. Keep one line.")
    if not rows:
        raise InputError(f"No column of {table.path} names the images, such as {scenes[0].stem}. Add one that does.")
    return rows
