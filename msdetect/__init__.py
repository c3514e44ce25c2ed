"""Count plants in drone imagery.

`open_scene`, `load_model` and `count_scene` work on values in memory. Each command is also a function here, which
writes files and returns a dictionary. Every name is imported on first use.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_COMMANDS = "compare convert count demo evaluate info label plots report simulate slice stack train"
_HOMES = {name: f"workflows.{name}" for name in _COMMANDS.split()} | {
    "Areas": "core.areas",
    "Count": "core.count",
    "InputError": "core.errors",
    "LabelledScene": "labels.dataset",
    "Model": "core.model",
    "Note": "core.notes",
    "Plants": "core.plants",
    "Project": "core.project",
    "Scene": "imagery.scene",
    "Stand": "field.stand",
    "count_scene": "workflows.count_scene",
    "find_labelled": "labels.dataset",
    "find_plots": "trials.finding",
    "find_stand": "field.stand",
    "learn_field": "training.self_training",
    "load_model": "core.model",
    "nudge_plots": "trials.nudging",
    "open_scene": "imagery.sources",
    "read_count": "reporting.results",
    "train_model": "workflows.train",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'msdetect' has no attribute {name!r}")
    return getattr(import_module(f"msdetect.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
