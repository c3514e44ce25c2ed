"""Errors that a user can act on, and their words."""

import re
import sys
import zipfile
import zlib
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

# What reading a damaged zip, or the file that it should hold, can raise.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError)


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the remedy."""


def is_expected(error: BaseException) -> bool:
    """Whether the input or the machine caused it, and not a fault in msdetect."""
    return isinstance(error, InputError | OSError) or _is_lack_of_memory(error)


def _is_lack_of_memory(error: BaseException) -> bool:
    """torch, OpenVINO and OpenCV each raise errors of their own."""
    is_said = re.search(r"out of memory|(can't|failed to) allocate|bad.alloc", str(error), re.IGNORECASE)
    return isinstance(error, MemoryError) or bool(is_said)


def explained(error: BaseException) -> str:
    """The error as a message with a remedy."""
    if isinstance(error, InputError):
        return str(error)
    if _is_lack_of_memory(error):
        return "There is not enough memory. Close other programs, or work on a part of the field."
    if not isinstance(error, OSError):
        return f"msdetect met a fault of its own ({error!r}). Please report it."
    return f"{str(error).rstrip('.')}. Check the path, your right to write there, and the free space on its disk."


def some_of(items: Iterable[object], most: int = 8) -> str:
    """The first few, for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def listed(names: Iterable[str]) -> str:
    """In quotes, for names that users chose."""
    return some_of(map(repr, names), 5)


def how_to_install(package: str) -> str:
    """This works however msdetect itself was installed, and whether or not its environment is activated."""
    return f"{package} is not installed. To get it, run: {_quoted(sys.executable)} -m pip install {package}"


def _quoted(path: str) -> str:
    return f'"{path}"' if " " in path else path


def import_extra(package: str) -> ModuleType:
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        raise InputError(how_to_install(package)) from error
