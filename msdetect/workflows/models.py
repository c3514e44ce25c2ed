"""Which model a command uses."""

import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from msdetect import __version__
from msdetect.core.errors import InputError
from msdetect.core.files import PathLike, cache_folder, fingerprint
from msdetect.core.model import STARTER, Model, read_model, write_model
from msdetect.imagery.scene import Scene

MODELS = Path("models")
_fitting_starter = threading.Lock()  # The scenes of a batch wait for one graph, instead of each making its own.


def choose_model(choice: PathLike | Model | None, scene: Scene) -> Model:
    """The model given, the starter fitted to the scene's bands, or else the newest in `models/` that fits them."""
    if isinstance(choice, Model):
        return choice
    if choice == "starter":
        with _fitting_starter:
            return _starter(scene.bands)
    if choice is not None:
        places = (Path(choice), MODELS / choice, MODELS / f"{choice}.msd")
        return _read(next((path for path in places if path.is_file()), Path(choice)))
    misfit = None
    for path in sorted(MODELS.glob("*.msd"), key=lambda path: (path.stat().st_mtime_ns, path), reverse=True):
        model = _read(path)
        try:
            scene.resolve(model.card.bands)
        except InputError as error:
            misfit = misfit or InputError(f"No model in {MODELS}/ fits. For the newest, {path.name}: {error}")
        else:
            return model
    raise misfit or InputError(
        f"There is no model in {MODELS.resolve()}. Make one with `msdetect label` and `msdetect train`, name one with "
        "--model, or take a rough first look with --model starter."
    )


def card_overrides(preset: str | None, merge: str | None, conf: float | None) -> dict[str, Any]:
    """What these options change in a model's card."""
    presets: dict[str | None, dict[str, Any]] = {
        None: {},
        "tobacco-paper": {"merge": "paper", "confidence": 0.25, "iou": 0.5},
        "soybean-paper": {"border": "paper"},
    }
    if preset not in presets:
        raise InputError(f"Unknown preset {preset!r}. Give --preset tobacco-paper or soybean-paper.")
    if merge not in (None, "strip", "paper"):
        raise InputError(f"Unknown merge rule {merge!r}. Give --merge strip or paper.")
    if conf is not None and not 0 < conf <= 1:
        raise InputError(f"A confidence of {conf} is out of range. Give --conf above 0 and up to 1.")
    changes = presets[preset] | {key: value for key, value in (("merge", merge), ("confidence", conf)) if value}
    plain_scores = {"density_weight": 0, "int8_gain": 1}
    return changes | plain_scores if "confidence" in changes else changes


def _read(path: Path) -> Model:
    return _read_once(path, fingerprint(path)) if path.is_file() else read_model(path)


@lru_cache(maxsize=4)
def _read_once(path: Path, _version: str) -> Model:
    return read_model(path)


def _starter(bands: tuple[str, ...]) -> Model:
    """The starter ships without a graph; one for these bands is made once and kept in the cache."""
    cached = cache_folder("starter") / fingerprint(__version__, STARTER, bands) / "starter"
    with suppress(InputError):
        return _read(cached)
    from msdetect.networks.export import rebuilt

    starter = read_model("starter")
    model = rebuilt(starter, starter.card.with_changes(bands=bands), "starter")
    with suppress(OSError):
        write_model(model, cached)
    return model
