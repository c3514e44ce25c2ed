"""Files for the user to keep, under names that tell one field's from another's."""

import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from fastapi.responses import FileResponse, StreamingResponse

from msdetect.core.project import COUNTS, LABELS, MODELS, REPORTS, STACKS
from msdetect.formats.tables import write_table
from msdetect.web.project import SHAPES, NotFound, ServedProject

_OUTPUTS = (COUNTS, LABELS, MODELS, REPORTS, SHAPES, STACKS)


def output_file(project: ServedProject, name: str, title: str = "") -> FileResponse:
    file = _output(project, name)
    return FileResponse(file, filename=file.name if title in file.name else f"{title}-{file.name}")


def archive(project: ServedProject, described: Mapping[str, Any], title: str) -> StreamingResponse:
    """A zip of a described count's files, with the figures that the page shows as figures.csv."""
    scratch = tempfile.TemporaryFile()  # noqa: SIM115  # Closed once it is sent.
    with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for file in (_output(project, name) for name in described["files"]):
            zipped.write(
                file, f"{'report' if project.name(file.parent) == described['report'] else 'count'}/{file.name}"
            )
        if figures := described.get("figures"):
            figures = figures | {f"{change}_by_hand": plants for change, plants in described["by_hand"].items()}
            with tempfile.TemporaryDirectory() as folder:
                write_table(table := Path(folder, "figures.csv"), {name: [value] for name, value in figures.items()})
                zipped.write(table, table.name)
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(title)}-results.zip"}
    return StreamingResponse(_chunks(scratch), headers=headers, media_type="application/zip")


def _output(project: ServedProject, name: str) -> Path:
    file = project.path(name)
    if not file.is_file() or file.relative_to(project.root).parts[0] not in _OUTPUTS:
        raise NotFound(f"{name} is not a file that msdetect wrote. Choose one in {', '.join(_OUTPUTS)}.")
    return file


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk
