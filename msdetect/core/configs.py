"""The data in `band_configs/`: band names, band sets, and profiles of mosaic programs and cameras."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

_PACKAGE = "msdetect.band_configs"


@cache
def configs(folder: str) -> dict[str, dict[str, Any]]:
    """Each TOML file of one folder, by its name without the suffix."""
    entries = sorted((files(_PACKAGE) / folder).iterdir(), key=lambda entry: entry.name)
    return {
        entry.name.removesuffix(".toml"): tomllib.loads(entry.read_text(encoding="utf-8"))
        for entry in entries
        if entry.name.endswith(".toml")
    }
