"""The project's fields, and the thread that keeps each one's count, model and report in step with its state."""

import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msdetect.core.errors import InputError, explained, is_expected
from msdetect.imagery.naming import UnknownBandsError
from msdetect.web.field import Field, state_file
from msdetect.web.field_state import FieldState, is_within
from msdetect.web.jobs import Jobs
from msdetect.web.project import ServedProject
from msdetect.web.steps import RULES, Step, begin, conclude

_TICK_SECONDS = 0.1
_PAUSE_SECONDS = 0.8  # No step starts while someone is still typing or clicking.


class Fields:
    def __init__(self, project: ServedProject, jobs: Jobs) -> None:
        self._project, self._jobs = project, jobs
        self._known: dict[str, Field] = {}
        self._watched: set[Field] = set()
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    @contextmanager
    def open(self, name: str) -> Iterator[Field]:
        """Hold a field. Its state is then stored, and any job that it needs is started."""
        field = self._field(self._project.name(self._project.path(name)))
        with field.lock:
            try:
                yield field
            finally:
                self._watched.add(field)
                field.save()

    def start(self, field: Field, kind: str, step: Step) -> None:
        """A field runs one job of each kind at a time, so asking twice starts one."""
        if kind not in field.jobs:
            begin(field, self._jobs.submit(kind, step.options, inputs=step.inputs))

    def advance(self, field: Field) -> None:
        """Take in the jobs that have ended, and start those that are due."""
        for job in [job for job in field.jobs.values() if job.ended.done()]:
            conclude(field, job)
        if field.changed_at is not None and time.monotonic() - field.changed_at < _PAUSE_SECONDS:
            return
        field.changed_at = None
        for kind, rule in RULES.items():
            if not field.jobs.keys().isdisjoint((kind, *rule.waits_for)):
                continue
            try:
                step = rule.step(field)
                if step and step.inputs != field.state.finished.get(kind):
                    self.start(field, kind, step)
            except UnknownBandsError:
                return
            except (InputError, OSError) as error:
                field.state.finished.pop(kind, None)
                field.state.failures[kind] = self._project.tidy(explained(error))

    def latest(self) -> str | None:
        """The field that was last worked on."""
        files = sorted(self._project.field_states.glob("*.json"), key=lambda file: file.stat().st_mtime_ns)
        with suppress(InputError, IndexError):
            return self._project.name(self._project.path(FieldState.read(files[-1]).name))
        return None

    def refuse_if_busy(self, place: str) -> None:
        """Before a file or folder is renamed or deleted."""
        for field in list(self._known.values()):
            used = (field.name, field.state.result, *dict(field.settings).values())
            if field.jobs and any(is_within(name, place) for name in used):
                raise InputError(f"{place} is in use by a job. Wait for the job to end, or cancel it.")

    def follow(self, old: str, new: str | None) -> None:
        """Change every field's state after a file or folder was renamed, or deleted if there is no `new` name."""
        for file in list(self._project.field_states.glob("*.json")):
            with suppress(InputError):
                self._follow(self._field(FieldState.read(file).name), old, new)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _follow(self, field: Field, old: str, new: str | None) -> None:
        with field.lock:
            name = field.name
            if new:
                field.state = field.state.with_renamed(old, new)
            else:
                field.state.forget(old)
            field.save()
            if is_within(name, old):
                state_file(self._project, name).unlink()
                self._known.pop(name)
                self._known.pop(field.name, None)
                self._watched.discard(field)

    def _field(self, name: str) -> Field:
        with self._lock:
            if name not in self._known:
                self._known[name] = Field(self._project, name)
            return self._known[name]

    def _watch(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            for field in list(self._watched):
                if field.lock.acquire(blocking=False):
                    try:
                        self._tend(field)
                    finally:
                        field.lock.release()

    def _tend(self, field: Field) -> None:
        try:
            if field.changed_at is not None or any(job.ended.done() for job in field.jobs.values()):
                self.advance(field)
                field.save()
        except Exception as error:  # One field's fault must not stop the others.
            field.changed_at = None
            if not is_expected(error):
                traceback.print_exc()
        if not (field.jobs or field.is_answering or field.changed_at):
            self._watched.discard(field)
