"""Threads for work that releases the interpreter lock: decoding, OpenCV, inference."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from msdetect.core.notes import notes_context

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_background(function: Callable[[], R]) -> Future[R]:
    """A call that runs on a thread of its own while the caller goes on."""
    pool = ThreadPoolExecutor(1)
    call = pool.submit(notes_context().run, function)
    pool.shutdown(wait=False)
    return call


def ordered_map(function: Callable[[T], R], items: Iterable[T], workers: int | None = None) -> Iterator[R]:
    """Like `map`, on threads, and never more than a few items ahead of the consumer, which bounds memory."""
    workers = workers or cores()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(notes_context().run, function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
