"""Remarks that would otherwise be repeated for every window, or for every image of a folder."""

import logging
from functools import lru_cache
from pathlib import Path


def remark(place: Path, message: str) -> None:
    _log_once(place.absolute(), message)


@lru_cache(maxsize=256)
def _log_once(_place: Path, message: str) -> None:
    logging.getLogger(__name__).info(message)
