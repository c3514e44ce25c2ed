"""Count plants in drone imagery. Each command is a function here, imported on first use."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_WORKFLOWS = (
    "compare",
    "convert",
    "count",
    "demo",
    "evaluate",
    "info",
    "label",
    "plots",
    "report",
    "simulate",
    "slice",
    "stack",
    "train",
)
_HOMES = {name: f"workflows.{name}" for name in _WORKFLOWS} | {"InputError": "core.errors"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'msdetect' has no attribute {name!r}")
    return getattr(import_module(f"msdetect.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
