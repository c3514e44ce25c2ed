"""Uploads, streamed to disk. Each gets a folder of its own, which appears only once its files are whole and sound."""

import itertools
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from msdetect.cameras.profiles import find_captures
from msdetect.core.errors import InputError
from msdetect.core.files import UNFINISHED, numbered
from msdetect.core.model import load_model
from msdetect.formats.vectors import read_areas
from msdetect.imagery.folders import SUFFIXES
from msdetect.imagery.layouts import layouts
from msdetect.labels.patches import file_stem
from msdetect.rasters.opened import OpenedFiles
from msdetect.rasters.raster import Raster
from msdetect.web.project import KINDS, UPLOADS, ServedProject

IMAGES = tuple(suffix for suffix in SUFFIXES if suffix != ".vrt")  # A VRT can name any file.
SIDECARS = (".tfw", ".jgw", ".pgw", ".prj", ".shx", ".dbf", ".cpg")
ACCEPTED = (*IMAGES, *itertools.chain(*KINDS.values()), *SIDECARS)
MAX_FILES = 500
_ABANDONED_SECONDS = 24 * 3600
_PARSING: dict[str, Any] = {
    "MAX_MEMORY_FILE_SIZE": 0,
    "UPLOAD_DELETE_TMP": False,
    "MAX_FIELDS": 50,
    "MAX_FIELD_SIZE": 1 << 16,
}


@dataclass(frozen=True)
class Upload:
    folders: list[Path]  # One for each flight, and one for the rest.
    fields: dict[str, str]


async def receive_upload(request: Request, project: ServedProject) -> Upload:
    """Store the files of a multipart form in a new folder under `uploads`."""
    parent = project.inside(project.root / UPLOADS)
    parent.mkdir(exist_ok=True)
    _clear_abandoned(parent)
    staging = Path(tempfile.mkdtemp(prefix=UNFINISHED, dir=parent))
    try:
        form = _Form(staging)
        await form.read(request)
        await run_in_threadpool(_check, form.files)
        return Upload([_publish(files, parent) for files in _by_flight(form.files)], form.fields)
    except InputError as error:
        raise InputError(ServedProject(staging).tidy(error)) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _clear_abandoned(parent: Path) -> None:
    """A killed server leaves half an upload, which may be gigabytes in a hidden folder."""
    for folder in parent.glob(f"{UNFINISHED}*"):
        with suppress(OSError):
            if all(time.time() - path.stat().st_mtime > _ABANDONED_SECONDS for path in (folder, *folder.iterdir())):
                shutil.rmtree(folder)


class _Form:
    def __init__(self, folder: Path) -> None:
        self.files: list[Path] = []
        self.fields: dict[str, str] = {}
        self._folder, self._is_whole = folder, False

    async def read(self, request: Request) -> None:
        kind, options = parse_options_header(request.headers.get("content-type"))
        if kind != b"multipart/form-data" or b"boundary" not in options:
            raise InputError("The request is not a multipart form. Send each file in a part called `file`.")
        config = _PARSING | {"UPLOAD_DIR": str(self._folder)}
        parser = FormParser(kind.decode(), self._field, self._file, self._end, options[b"boundary"], config=config)
        try:
            async for chunk in request.stream():
                await run_in_threadpool(parser.write, chunk)
        except FormParserError as error:
            raise InputError(f"The upload cannot be read or stored ({error}). Send it again.") from error
        if not self._is_whole or not self.files:
            raise InputError("The upload holds no file, or ends too soon. Send it again.")

    def _field(self, field: Field) -> None:
        self.fields[_text(field.field_name)] = _text(field.value)

    def _file(self, file: File) -> None:
        file.close()
        target = self._folder / _safe_name(_text(file.file_name))
        if not file.actual_file_name:
            raise InputError(f"{target} is empty. Copy or export it again.")
        if target.name.casefold() in {earlier.name.casefold() for earlier in self.files}:
            raise InputError(f"Two files are called {target.name}. Rename one, or upload them one at a time.")
        if len(self.files) == MAX_FILES:
            raise InputError(f"An upload holds up to {MAX_FILES} files. Copy more than that into the project folder.")
        self.files.append(Path(_text(file.actual_file_name)).rename(target))

    def _end(self) -> None:
        self._is_whole = True


def _text(value: bytes | None) -> str:
    return (value or b"").decode("utf-8", "replace")


def _safe_name(given: str) -> str:
    """The name with only those changes that some system needs, since band files are known by their names."""
    name = PureWindowsPath(given)
    if name.suffix.lower() not in ACCEPTED:
        raise InputError(f"{name.name} cannot be uploaded. Send a GeoTIFF, or another of: {' '.join(ACCEPTED)}")
    stem = re.sub(r'[\x00-\x1f<>:"|?*]|^[.~]', "_", name.stem).encode()[:200].decode(errors="ignore")
    return f"{'_' * PureWindowsPath(stem).is_reserved()}{stem}{name.suffix}"


def _check(files: list[Path]) -> None:
    for file in files:
        if file.suffix.lower() in IMAGES:
            _check_image(file)
        elif file.suffix.lower() in KINDS["shapes"]:
            read_areas(file)
        elif file.suffix.lower() in KINDS["models"]:
            load_model(file)


def _check_image(file: Path) -> None:
    """A photograph that ends too soon opens like a whole one, and fails only when it is decoded."""
    raster = Raster(file)
    if file.suffix.lower() not in (".tif", ".tiff"):
        _ = raster.sample


def _by_flight(files: list[Path]) -> list[list[Path]]:
    """The band files of several flights cannot share a folder."""
    for layout in layouts():
        roles: dict[str, dict[Path, str]] = defaultdict(dict)
        for file in files:
            for _, flight, role in itertools.islice(layout.roles(file), 1):
                roles[flight][file] = role
        flights = [list(found) for found in roles.values() if len(set(found.values())) > 1]
        if len(flights) > 1 and not find_captures([f for f in files if f.suffix.lower() in IMAGES], OpenedFiles())[0]:
            rest = [file for file in files if not any(file in flight for flight in flights)]
            return flights + [rest] * bool(rest)
    return [files]


def _publish(files: list[Path], parent: Path) -> Path:
    stems = [file.stem for file in files]
    shared_start = os.path.commonprefix(stems).rstrip(" _-.")  # noqa: RUF071
    stem = file_stem(shared_start if len(files) > 1 and len(shared_start) > 2 else min(stems, key=len))
    for folder in numbered(parent / stem):
        with suppress(FileExistsError):
            folder.mkdir()
            break
    for file in files:
        file.rename(folder / file.name)
    return folder
