"""Long work, queued and run in other processes, so that it can be cancelled and cannot stall the page."""

import multiprocessing
import queue
import secrets
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal

from msdetect.core.parallel import cores
from msdetect.web.project import NotFound, ServedProject
from msdetect.web.worker import work

MAX_WAITING = 200
_KEPT_JOBS = 1000
_KEPT_NOTES = 50
_IDLE_SECONDS = {"count": 60, "train": 600, "overviews": 60}  # A process then ends, and gives back its memory.
_LANES = dict.fromkeys(("train", "learn_field", "learn_corrections", "warm_up"), "train") | {"overviews": "overviews"}

State = Literal["waiting", "running", "done", "failed", "cancelled"]


class Busy(Exception):
    """Too many jobs are waiting."""


@dataclass(eq=False)
class Job:
    kind: str  # A function in `tasks`.
    options: dict[str, Any]
    inputs: str = ""  # For whoever started it: what the result is of.
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    state: State = "waiting"
    stage: str = ""
    fraction: float | None = None
    notes: list[str] = field(default_factory=list)
    result: Any = None
    error: str | None = None
    is_bad_input: bool = False
    ended: Future[None] = field(default_factory=Future)

    def summary(self) -> dict[str, Any]:
        shown = ("id", "kind", "state", "stage", "fraction", "notes", "result", "error")
        return {name: getattr(self, name) for name in shown}


class Jobs:
    """Training and overviews have queues of their own, so that neither holds up a count or waits for one."""

    def __init__(self, project: ServedProject) -> None:
        self._project = project
        self._lock = threading.RLock()
        self._jobs: dict[str, Job] = {}
        self._workers: dict[Job, _Worker] = {}
        lanes = {"count": 1 + (cores() > 1), "train": 1, "overviews": 1}
        self._queues: dict[str, queue.SimpleQueue[Job | None]] = {lane: queue.SimpleQueue() for lane in lanes}
        self._lanes = [lane for lane, workers in lanes.items() for _ in range(workers)]
        self._threads = [threading.Thread(target=self._serve, args=[lane], daemon=True) for lane in self._lanes]
        for thread in self._threads:
            thread.start()

    def submit(self, kind: str, options: dict[str, Any], *, inputs: str = "", shared: bool = False) -> Job:
        """With `shared`, an unfinished job with the same options is returned instead of a new one."""
        with self._lock:
            active = [job for job in self._jobs.values() if not job.ended.done()]
            if shared and (same := [job for job in active if (job.kind, job.options) == (kind, options)]):
                return same[0]
            if len(active) >= MAX_WAITING:
                raise Busy(f"{MAX_WAITING} jobs are already waiting. Try again when some have finished.")
            for old in [job for job in self._jobs.values() if job.ended.done()][:-_KEPT_JOBS]:
                del self._jobs[old.id]
            job = Job(kind, options, inputs)
            job.ended.set_running_or_notify_cancel()  # So that someone who stops waiting cannot cancel it.
            self._jobs[job.id] = job
            self._queues[_LANES.get(kind, "count")].put(job)
            return job

    def get(self, id: str) -> Job:
        if id not in self._jobs:
            raise NotFound("That job is gone, probably because msdetect was restarted. Run it again.")
        return self._jobs[id]

    def cancel(self, job: Job) -> None:
        with self._lock:
            if worker := self._workers.pop(job, None):
                worker.kill()
            self._end(job, "cancelled")

    def close(self) -> None:
        with self._lock:
            for job in self._jobs.values():
                self.cancel(job)
        for lane in self._lanes:
            self._queues[lane].put(None)
        for thread in self._threads:
            thread.join()

    def _end(self, job: Job, state: State) -> None:
        if not job.ended.done():
            job.state = state
            job.ended.set_result(None)

    def _serve(self, lane: str) -> None:
        worker = _Worker(self._project)
        while True:
            try:
                job = self._queues[lane].get(timeout=_IDLE_SECONDS[lane])
            except queue.Empty:
                worker.stop()
                continue
            if job is None:
                return worker.stop()
            self._run(job, worker)

    def _run(self, job: Job, worker: "_Worker") -> None:
        try:
            with self._lock:
                if job.ended.done():
                    return
                job.state, self._workers[job] = "running", worker
                worker.start(job)
            worker.follow(job)
        except (EOFError, OSError):
            if not job.ended.done():
                job.error = "The job's process stopped, perhaps for lack of memory. Close other programs and try again."
        with self._lock:
            self._workers.pop(job, None)
            self._end(job, "failed" if job.error else "done")
        if job.state == "cancelled" or (job.error and not job.is_bad_input):
            worker.stop()


class _Worker:
    """One process, started when it is first needed and kept for the next job."""

    def __init__(self, project: ServedProject) -> None:
        self._project = project
        self._process: multiprocessing.process.BaseProcess | None = None

    def start(self, job: Job) -> None:
        if not (self._process and self._process.is_alive()):
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=work, args=(theirs, self._project.root))
            with theirs:
                self._process.start()
        self._pipe.send((job.kind, job.options))

    def follow(self, job: Job) -> None:
        while True:
            match self._pipe.recv():
                case "progress", stage, fraction:
                    job.stage, job.fraction = stage, fraction
                case "note", text:
                    job.notes = [*job.notes[-_KEPT_NOTES:], self._project.tidy(text)]
                case "failed", text, is_bad_input:
                    job.error, job.is_bad_input = self._project.tidy(text), is_bad_input
                    return
                case "done", result:
                    job.result = self._project.relative(result)
                    return

    def kill(self) -> None:
        if self._process and self._process.is_alive():
            self._process.kill()

    def stop(self) -> None:
        if self._process and self._process.pid:
            self.kill()
            self._process.join()
            self._pipe.close()
        self._process = None
