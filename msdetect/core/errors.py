"""Errors that a user can act on."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the remedy."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f'{module} is not installed. In the msdetect folder, run: pip install ".[{extra}]"') from error
