"""The general model that comes with msdetect, fitted to a scene's bands."""

import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msdetect import __version__
from msdetect.core.errors import InputError
from msdetect.core.files import cache_folder, fingerprint
from msdetect.core.model import STARTER, Model, load_model, write_model

_fitting = threading.Lock()  # The scenes of a batch wait for one graph, instead of each making its own.


def starter_for(bands: tuple[str, ...]) -> Model:
    """The starter ships without a graph; one for these bands is made once and kept in the cache."""
    with _fitting:
        return _fitted(bands, cache_folder("starter") / fingerprint(__version__, STARTER, bands) / "starter")


@lru_cache(maxsize=2)
def _fitted(bands: tuple[str, ...], cached: Path) -> Model:
    with suppress(InputError):
        return load_model(cached)
    from msdetect.networks.export import rebuilt

    starter = load_model("starter")
    model = rebuilt(starter, starter.card.with_changes(bands=bands), "starter")
    with suppress(OSError):
        write_model(model, cached)
    return model
