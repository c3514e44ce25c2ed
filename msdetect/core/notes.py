"""Notes: what the user should know about a result. They are data, and travel with the result."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any

Figure = str | int | float

_logger = logging.getLogger("msdetect")
_adding = threading.Lock()
_collections: ContextVar[tuple[list["Note"], ...]] = ContextVar("notes", default=())


class Note(str):
    """One English sentence about a result, with the facts behind it, so that it can be put in other words.

    `code` names the kind of note, such as "plots-not-covered". `figures` holds the names and numbers in the
    sentence. `is_warning` is true if the result may be wrong or incomplete.
    """

    code: str
    figures: dict[str, Figure]
    is_warning: bool

    def __new__(
        cls, text: str, code: str = "", figures: Mapping[str, Figure] | None = None, is_warning: bool = True
    ) -> "Note":
        note = super().__new__(cls, text)
        note.code, note.figures, note.is_warning = code, dict(figures or {}), is_warning
        return note

    @classmethod
    def of(cls, code: str, template: str, /, *, is_warning: bool = True, **figures: object) -> "Note":
        """`template` is a `str.format` text whose fields are the `figures`."""
        plain = {name: _plain(value) for name, value in figures.items()}
        return cls(template.format(**plain), code, plain, is_warning)

    def as_record(self) -> dict[str, Any]:
        """For JSON. `Note(**record)` gives the note back."""
        return {"text": str(self), **vars(self)}


def warn(code: str, template: str, /, **figures: object) -> None:
    """Note that the result may be wrong or incomplete."""
    add_note(Note.of(code, template, is_warning=True, **figures))


def inform(code: str, template: str, /, **figures: object) -> None:
    """Note a choice that was made for the user."""
    add_note(Note.of(code, template, is_warning=False, **figures))


def add_note(note: Note) -> None:
    """Add it to every open collection. The `msdetect` logger gets it too, unless this job has already made it."""
    collections = _collections.get()
    with _adding:
        is_new = not (collections and note in collections[0])
        for notes in collections:
            if note not in notes:
                notes.append(note)
    if is_new:
        _logger.log(logging.WARNING if note.is_warning else logging.INFO, note)


@contextmanager
def collect_notes() -> Iterator[list[Note]]:
    """Yield a list of the notes made inside the block, each once. Threads from `core.parallel` add to it too."""
    notes: list[Note] = []
    token = _collections.set((*_collections.get(), notes))
    try:
        yield notes
    finally:
        _collections.reset(token)


def notes_context() -> Context:
    """A context for another thread, in which notes go where this thread's do."""
    context = Context()
    context.run(_collections.set, _collections.get())
    return context


def _plain(value: Any) -> Figure:
    if isinstance(value, Note):
        return value
    value = value.item() if hasattr(value, "item") else value  # A NumPy number.
    return value if isinstance(value, int | float) else str(value)
