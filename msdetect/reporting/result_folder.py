"""The folder of a count, report, evaluation or comparison. A rerun replaces only its own unchanged files."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msdetect.core.errors import InputError, some_of
from msdetect.core.files import atomic_files, fingerprint, unused
from msdetect.core.notes import inform

Record = dict[str, Any]

_CLAIM = ".in-progress"
_KEPT = "kept"
_JOURNALS = ("-wal", "-shm", "-journal")  # Where a GeoPackage that is open in QGIS has its latest edits.


@dataclass(frozen=True)
class ResultFolder:
    """Its JSON record, named `record_name`, lists the result's files with a signature of each."""

    path: Path
    record_name: str

    @classmethod
    @contextmanager
    def claim(cls, choices: Iterable[Path], record_name: str, subject: Mapping[str, Any]) -> Iterator["ResultFolder"]:
        """Hold the first of `choices` that is free, or whose record has the keys and values of `subject`.

        Until the block ends, a job on another subject passes over it, in this process or any other.
        """
        mark = fingerprint(record_name, subject)
        for folder in (cls(path, record_name) for path in choices):
            if folder._suits(subject):
                with folder._marked(mark) as is_ours:
                    if is_ours and folder._suits(subject):  # Another job may have finished there meanwhile.
                        yield folder
                        return

    def record(self) -> Record:
        """The earlier result's; empty unless msdetect wrote one here."""
        with suppress(OSError, ValueError, RecursionError):
            record = json.loads((self.path / self.record_name).read_bytes())
            if isinstance(record, dict) and isinstance(record.get("files"), list):
                return record
        return {}

    def is_changed(self, name: str, record: Record) -> bool:
        """Whether one of the record's files may differ from what was written. Format version 1 cannot tell."""
        signatures, file = record.get("signatures"), self.path / name
        if not isinstance(signatures, dict) or any(journal.stat().st_size for journal in _journals(file)):
            return True
        return signatures.get(name) != (_record_signature(record) if name == self.record_name else _signature(file))

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse to write files of these names over any that the earlier result did not write."""
        ours = self.record().get("files", ())
        if taken := [name for name in names if name not in ours and (self.path / name).exists()]:
            raise InputError(f"A result would replace {self.path / taken[0]}, which is yours. Move it, or change -o.")

    @contextmanager
    def rewriting(self, record: Record) -> Iterator[Path]:
        """Yield a place for the new files. If the block succeeds, they and `record` replace the earlier result.

        `record` gains `files`. Earlier files that the user changed move to a subfolder.
        """
        earlier: list[Path] = []
        with atomic_files(self.path, earlier, self.record_name) as draft:
            yield draft
            signatures = {file.name: _signature(file) for file in sorted(draft.iterdir())}
            record["files"] = sorted([self.record_name, *signatures])
            self.check_names(record["files"])
            signatures[self.record_name] = _record_signature(record)
            text = json.dumps(record | {"signatures": signatures}, indent=2, ensure_ascii=False, allow_nan=False)
            (draft / self.record_name).write_text(text, encoding="utf-8")
            earlier += self._keep_changed(draft)

    def _keep_changed(self, draft: Path) -> list[Path]:
        """Copy the changed files of the earlier result into the new one, and return all that it had."""
        record = self.record()
        files = [
            file for file in sorted(self.path.glob("*")) if file.name in record.get("files", ()) and file.is_file()
        ]
        if changed := [file for file in files if self.is_changed(file.name, record)]:
            kept = unused(self.path / _KEPT)
            (draft / kept.name).mkdir()
            for part in _with_journals(changed):
                shutil.copy2(part, draft / kept.name)
            inform(
                "changed-files-kept",
                "These files may hold changes of yours, so they are kept in {folder}: {files}.",
                folder=kept,
                files=some_of(file.name for file in changed),
            )
        return _with_journals(files)

    def _suits(self, subject: Mapping[str, Any]) -> bool:
        if record := self.record():
            return all(record.get(key) == value for key, value in subject.items())
        return not self.path.is_file() and not any(file.is_file() for file in self.path.glob("[!.]*"))

    @contextmanager
    def _marked(self, mark: str) -> Iterator[bool]:
        """Yield whether the folder is marked as being written for this subject. A killed job's mark still holds."""
        claim = self.path / _CLAIM
        created = [place for place in (self.path, *self.path.parents) if not place.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), claim.open("x", encoding="ascii") as file:
                file.write(mark)
            is_ours = claim.read_text("ascii", "replace") == mark
        except FileNotFoundError:  # Another job has just ended, and tidied up.
            with self._marked(mark) as is_ours:
                yield is_ours
            return
        try:
            yield is_ours
        finally:
            if is_ours:
                claim.unlink(missing_ok=True)
                for place in created:
                    with suppress(OSError):  # Only the folders that a failure left empty go.
                        place.rmdir()


def path_from(folder: Path, target: Path) -> str | None:
    """How a record in `folder` names `target`, so that moving both changes nothing. None if it is on another drive."""
    folder, target = folder.resolve(), target.resolve()
    return Path(os.path.relpath(target, folder)).as_posix() if folder.anchor == target.anchor else None


def _journals(file: Path) -> list[Path]:
    return [journal for suffix in _JOURNALS if (journal := file.with_name(file.name + suffix)).is_file()]


def _with_journals(files: list[Path]) -> list[Path]:
    return [part for file in files for part in (file, *_journals(file))]


def _signature(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:24]


def _record_signature(record: Record) -> str:
    return fingerprint(json.dumps({key: value for key, value in record.items() if key != "signatures"}))
