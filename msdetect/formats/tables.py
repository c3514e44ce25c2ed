"""CSV, TSV and Excel tables, read as people save them and written so that text stays text."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import lru_cache
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msdetect.core.errors import ZIP_ERRORS, InputError, listed
from msdetect.core.files import PathLike, atomic
from msdetect.core.notes import warn
from msdetect.formats.documents import check_size, read_bytes, read_text

TABLES = (".txt", ".csv", ".tsv", ".xlsx", ".xlsm")
GEOMETRY_COLUMNS = ("geometry", "wkt", "wkt_geom", "geom", "the_geom")
EXCEL_ROWS = 2**20

Row = tuple[int, list[str]]  # A line number and its cells.

_SEPARATORS = "\t;| ,"  # On a tie the earlier wins, because spaces and commas also occur inside numbers.
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?")
_DATE = re.compile(r"\d\d?\.\d\d?\.\d+|\d{4}\.\d\d?\.\d\d?")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|合计|总计", re.IGNORECASE)
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．－", "0123456789.-")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_RATE_UNIT = re.compile(
    r"%|percent|per (?!plot)|1[,. ]?000|thousand|[亩畝米顷克斤穴行千万]"
    r"|(?<![a-z])(sq ?)?(m|met(er|re)|ha|hm|hectare|ac|acre|ft|foot|yd|mu|row|hill|hole|k?g|lb)s?(?![a-z])"
)
NO_VALUE = ("", "na", "n/a", "nan", "#n/a", "null", "none", "-", ".")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of text under their headings as typed. Without a header, the headings are "1", "2" and so on."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]  # Where each row is in the file, counted from 1.
    has_header: bool = True

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> str | None:
        """The heading of the column that has one of these names. Raises InputError if several that differ do."""
        if len(names) == 1 and names[0] in self.columns:
            return names[0]
        return self.only(matching_headings(list(self.columns), *names))

    def only(self, headings: Sequence[str]) -> str | None:
        """The one of these columns that has values, or None of none. Raises InputError if several that differ do."""
        filled = [heading for heading in headings if any(self.columns[heading])] or headings[:1]
        if any(self.columns[heading] != self.columns[filled[0]] for heading in filled):
            raise InputError(
                f"{self.path} has several columns that could be meant: {listed(filled)}. "
                "Delete or rename all but the right one."
            )
        return filled[0] if filled else None

    def count_heading(self, *names: str) -> str | None:
        """Like `find`, for numbers of plants or seeds. Columns of dates or words, and rates per area, are not those."""
        headings = matching_headings(list(self.columns), *names)
        counts = [heading for heading in headings if not _is_rate(heading)]
        if headings and not counts:
            raise InputError(
                f"The column {headings[0]!r} of {self.path} holds rates or weights. "
                f"Add a column {names[0]!r} with the whole number for each plot."
            )
        return self.only([heading for heading in counts if any(map(is_number, self.columns[heading]))] or counts[:1])

    def without(self, heading: str) -> "Table":
        return replace(self, columns={other: cells for other, cells in self.columns.items() if other != heading})

    def select(self, rows: Sequence[int]) -> "Table":
        columns = {heading: [cells[row] for row in rows] for heading, cells in self.columns.items()}
        return Table(self.path, columns, [self.lines[row] for row in rows], self.has_header)

    def heading(self, *names: str) -> str:
        """Like `find`, for a column that must be there."""
        if (found := self.find(*names)) is None:
            raise InputError(
                f"{self.path} has no column {names[0]!r}. Its columns are {', '.join(self.columns) or 'missing'}. "
                "Add that column, or correct its heading."
            )
        return found

    def text(self, *names: str) -> list[str]:
        return self.columns[self.heading(*names)]

    def numbers(self, *names: str, allow_blank: bool = False) -> np.ndarray:
        """A column as floats, with decimal points or commas. With `allow_blank`, an empty cell or NA is NaN."""
        return self.number_columns([self.heading(*names)], allow_blank)[:, 0]

    def number_columns(self, headings: Sequence[str], allow_blank: bool = False) -> np.ndarray:
        """(rows, headings) floats. A column that does not show its decimal mark, as in 1.234, follows the others."""
        marks = [_decimal_mark(self.columns[heading]) for heading in headings]
        usual = next(filter(None, marks), None)
        return np.column_stack([self._floats(h, mark or usual, allow_blank) for h, mark in zip(headings, marks)])

    def shapes(self, heading: str) -> np.ndarray:
        """A column of WKT as shapely geometries, with None for an empty cell."""
        cells = np.array([None if cell.casefold() in NO_VALUE else cell for cell in self.columns[heading]], object)
        shapes = shapely.from_wkt(cells, on_invalid="fix")
        for index in np.flatnonzero(shapely.is_missing(shapes) & cells.astype(bool)):
            raise InputError(
                f"{self.path}, line {self.lines[index]}, column {heading}: {cells[index]!r:.60} is not a shape. "
                "Write it as WKT, such as POINT (10 20)."
            )
        return shapes

    def _floats(self, heading: str, mark: str | None, allow_blank: bool) -> np.ndarray:
        cells = self.columns[heading]
        if mark != "," and re.fullmatch(r"[0-9.-]*", "".join(cells)):
            with suppress(ValueError):  # Plain numbers, of which there may be millions, need no rules.
                if np.isfinite(plain := np.array(cells, float)).all():
                    return plain
        values = np.full(len(cells), np.nan)
        for index, cell in enumerate(cells):
            try:
                if not (allow_blank and cell.casefold() in NO_VALUE):
                    values[index] = _number(cell.translate(_FULL_WIDTH), mark)
            except ValueError as error:
                raise InputError(f"{self.path}, line {self.lines[index]}, column {heading}: {error}") from error
        return values


def matching_headings(headings: Sequence[str], *names: str) -> list[str]:
    """The headings that spell `names`, in the order of `names`, ignoring case, spaces, punctuation and a unit."""
    keys = {heading: _key(heading) for heading in headings}
    found = [[name] * (name in keys) + [h for h in keys if keys[h] and keys[h] == _key(name)] for name in names]
    return list(dict.fromkeys(heading for part in found for heading in part))


def find_heading(headings: Sequence[str], *names: str) -> str | None:
    """The first of `matching_headings`, for names that are listed in order of preference."""
    return next(iter(matching_headings(headings, *names)), None)


def _is_rate(heading: str) -> bool:
    """Whether a heading's unit is one of density, weight or percent, so that its values are not numbers of plants."""
    unit = re.search(r"[(\[/%].*", unicodedata.normalize("NFKC", heading).casefold())
    return bool(unit and _RATE_UNIT.search(unit[0]))


def read_table(path: PathLike, expect: Sequence[str] = ()) -> Table:
    """Read a table, without titles, empty rows and totals. A row that holds a heading in `expect` is the header."""
    return table_of(read_rows(Path(path), expect), Path(path), expect)


def table_of(rows: list[Row], path: Path, expect: Sequence[str] = ()) -> Table:
    if not rows:
        return Table(path, {}, [], has_header=False)
    start = _first_row(rows, expect)
    first = rows[start][1]
    has_header = not all(is_number(cell) for cell in first if cell)
    body = [row for row in rows[start + has_header :] if not (has_header and row[1] == first)]
    if len(body) > 1 and _TOTAL.fullmatch(body[-1][1][0]):
        body.pop()
    if has_header and len(body) > 1 and _are_units(body[0][1], body[1][1]):
        units = chain(body.pop(0)[1], repeat(""))
        first = [name if unit.casefold() in NO_VALUE else f"{name} ({unit})" for name, unit in zip(first, units)]
    width = len(first) if has_header else max(len(cells) for _, cells in body)
    for line, cells in body:
        if len(cells) > width:
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {width} headings. Give every column a heading, "
                "and put quotes around cells that hold the separator, such as numbers with decimal commas."
            )
    columns: dict[str, list[str]] = {}
    for index in range(width):
        heading = (has_header and first[index]) or str(index + 1)
        values = [cells[index] if index < len(cells) else "" for _, cells in body]
        if heading in columns and columns[heading] != values:
            raise InputError(f"{path} has two columns named {heading!r}. Rename one of them.")
        if any(values) or (has_header and first[index]):
            columns[heading] = values
    return Table(path, columns, [line for line, _ in body], has_header)


def read_rows(path: Path, expect: Sequence[str] = ()) -> list[Row]:
    """The rows that hold anything. Of a workbook, those of the sheet that has a heading in `expect`."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that msdetect does not read. Save it as .xlsx or .csv.")
    return _workbook_rows(path, expect) if path.suffix.lower() in (".xlsx", ".xlsm") else _filled(_text_rows(path))


def folded(name: str) -> str:
    """The same for names that people take as one: whatever the letter case, and the kind or number of spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def spreadsheet_form(name: str) -> str:
    """Like `folded`, and the same for 007, 7 and 7.0, which spreadsheets turn into each other."""
    number = re.fullmatch(r"'?0*(\d+)([.,]0{1,2})?", name)
    return number[1] if number else folded(name)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and not _DATE.fullmatch(cell)


def write_table(path: PathLike, columns: Mapping[str, Sequence[Any] | np.ndarray]) -> None:
    """Write .xlsx, or else CSV. None and NaN are empty cells.

    CSV has no types, so text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` drops.
    """
    path = Path(path)
    cells = [_plain_values(values) for values in columns.values()]
    with atomic(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_sheet(draft, list(columns), cells)
            return
        with draft.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to read UTF-8.
            writer = csv.writer(file)
            writer.writerow(map(_escaped, columns))
            writer.writerows(zip(*([_escaped(v) if type(v) is str else v for v in c] for c in cells), strict=True))


@lru_cache(maxsize=1024)
def _key(heading: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|/.*|[\W_]", "", unicodedata.normalize("NFKC", heading)).casefold()


def _filled(all_rows: Iterable[Row]) -> list[Row]:
    """The rows that hold anything, each without its trailing empty cells."""
    rows = []
    for line, cells in all_rows:
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((line, cells))
    return rows


def _are_units(cells: list[str], below: list[str]) -> bool:
    """Whether the row under the header has no first cell and no numbers, but words above numbers."""
    has_unit = any(cell.casefold() not in NO_VALUE and is_number(value) for cell, value in zip(cells, below))
    return has_unit and cells[0].casefold() in NO_VALUE and not any(map(is_number, cells))


def _first_row(rows: list[Row], expect: Sequence[str]) -> int:
    """Where the table starts, below any title and notes."""
    widths = [sum(map(bool, cells)) for _, cells in rows[:200]]
    usual = max(Counter(widths).items(), key=lambda seen: (seen[0] > 1, seen[1], seen[0]))[0]
    for index, (_, cells) in enumerate(rows[:30]):
        # In a table with a row for each measurement, the expected word is a value that many rows repeat.
        if widths[index] >= min(usual, 2) and (name := find_heading(cells, *expect)):
            column = cells.index(name)
            if not any(other[column : column + 1] == [name] and other != cells for _, other in rows[index:][:30]):
                return index
            break
    first, *later = (index for index, width in enumerate(widths) if width >= usual)
    # A title can split into as many cells as the table has. Then a second row of words is the header.
    if len(later) > 1 and not any(map(is_number, rows[first][1] + rows[later[0]][1])):
        is_set_apart = rows[later[0]][0] - rows[first][0] > 1 and rows[later[1]][0] - rows[later[0]][0] == 1
        is_above_numbers = all(map(is_number, rows[later[1]][1]))
        if is_above_numbers or (is_set_apart and any(map(is_number, rows[later[1]][1]))):
            return later[0]
    if all(map(is_number, rows[first][1])):  # No header, so a short row of numbers above is data with a gap.
        return next(index for index, (_, cells) in enumerate(rows) if all(is_number(cell) for cell in cells if cell))
    return first


def _text_rows(path: Path) -> Iterator[Row]:
    text = read_text(path)
    try:
        separator = max(_SEPARATORS, key=lambda candidate: _evenly_split_rows(text[:50_000], candidate))
        if not _evenly_split_rows(text[:50_000], separator):
            separator = "\t"
        for line, cells in _split(text, separator):
            yield line, [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}. Look for a quote that is not closed.") from error


def _split(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, cells


def _evenly_split_rows(text: str, separator: str) -> int:
    """How many of the first rows the separator cuts into the same number of cells, two or more."""
    rows = [cells for _, cells in islice(_split(text, separator), 200) if len(cells) > 1]
    if separator == " ":  # Spaces separate only numbers.
        rows = [cells for cells in rows if all(is_number(cell) and cell[-1] != "," for cell in cells if cell)]
    return max(Counter(map(len, rows)).values(), default=0)


def _workbook_rows(path: Path, expect: Sequence[str]) -> list[Row]:
    """Where several sheets have the expected headings, the one that was open when the workbook was saved."""
    sheets, active = _read_sheets(path)
    fitting = [name for name, rows in sheets.items() if any(find_heading(cells, *expect) for _, cells in rows[:30])]
    names = fitting or list(sheets)
    if len(names) < 2:
        return sheets[names[0]] if names else []
    if active not in names:
        raise InputError(
            f"{path} has several sheets that could be meant: {listed(names)}. Open the right one in Excel and save "
            "the workbook, or save that sheet as its own file."
        )
    if fitting or not expect:
        warn(
            "several-sheets",
            "{file} has several sheets that could be meant: {sheets}. {sheet} is read, because it was open when the "
            "workbook was saved.",
            file=path.name,
            sheets=listed(names),
            sheet=repr(active),
        )
    return sheets[active]


def _read_sheets(path: Path) -> tuple[dict[str, list[Row]], str]:
    """The visible sheets that hold anything, and the name of the active sheet."""
    from openpyxl import load_workbook

    data, sheets = io.BytesIO(read_bytes(path)), {}
    try:
        check_size(path, sum(member.file_size for member in zipfile.ZipFile(data).infolist()))
        book = load_workbook(data, read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs record the wrong ones.
            cells = ([_as_shown(cell) for cell in row] for row in sheet.iter_rows())
            if sheet.sheet_state == "visible" and (rows := _filled(enumerate(cells, 1))):
                sheets[sheet.title] = rows
        return sheets, book.active.title if book.active else ""
    except InputError:
        raise
    except (*ZIP_ERRORS, SyntaxError) as error:
        raise InputError(f"{path} is not a readable Excel workbook. Save it again as .xlsx or .csv.") from error


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) in (int, float) and value % 1 == 0:  # The format 000 shows 7 as 007.
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else str(value)


def _decimal_mark(cells: Sequence[str]) -> str | None:
    """The mark shown by the first number that can be read in only one way."""
    for cell in islice((cell for cell in cells if not cell.isdecimal()), 1000):
        mark = "," if cell.rfind(",") > cell.rfind(".") else "."
        if mark in cell and cell.count(mark) == 1 and is_number(cell) and not _GROUPED[mark].fullmatch(cell):
            return mark
    return None


def _number(cell: str, mark: str | None) -> float:
    if not is_number(cell):
        raise ValueError(f"{cell!r} is not a number. Correct it, or delete the row.")
    digits = cell if cell.isdecimal() else re.sub(r"['’\s](?=\d{3}(?!\d))", "", cell).replace("−", "-")
    if mark is None and digits.count(",") == 1 and _GROUPED[","].fullmatch(digits):
        whole, decimal = digits.replace(",", ""), digits.replace(",", ".")
        raise ValueError(f"{cell!r} could be {whole} or {decimal}. Write it in one of those two ways.")
    for group in ".,":
        whole = digits.partition("," if group == "." else ".")[0]
        is_certain = whole != digits or digits.count(group) > 1
        if _GROUPED[group].fullmatch(whole) and (is_certain or (mark or ".") != group):
            digits = digits.replace(group, "")
    try:
        if np.isfinite(value := float(digits.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f"{cell!r} is not a number. Correct it, or delete the row.")


def _plain_values(values: Sequence[Any] | np.ndarray) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and not np.isnan(values).any():
        return values.tolist()
    plain = values.tolist() if isinstance(values, np.ndarray) else values
    return [None if v != v else v.item() if isinstance(v, np.generic) else v for v in plain]


def _escaped(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def _write_sheet(path: Path, headings: list[str], columns: list[list[Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if columns and len(columns[0]) >= EXCEL_ROWS:
        raise InputError(f"{path.name} would have more rows than Excel can hold. Write a .csv file instead.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet(re.sub(r"[\\/*?:\[\]']", " ", path.stem)[:31])
    sheet.freeze_panes = "A2"

    def as_text(value: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for row in (headings, *zip(*columns, strict=True)):
        sheet.append([as_text(value) if isinstance(value, str) else value for value in row])
    book.save(path)
