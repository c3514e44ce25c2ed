"""How long work tells whoever is watching how far it is."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, float, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listen(listener: Listener) -> Iterator[None]:
    """Call `listener(stage, done, total)` for the work that this thread does inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def advance(stage: str, done: float, total: float) -> None:
    if listener := _listener.get():
        listener(stage, done, total)


def track(items: Iterable[T], stage: str, total: int) -> Iterator[T]:
    advance(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        advance(stage, done, total)
