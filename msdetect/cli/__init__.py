"""The command line: options in, one workflow, results out. Each module here adds its commands to `app`."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from msdetect.cli.common import app


def application(command: str = "") -> typer.Typer:
    """With only that command, if it is one, since making the others would delay it."""
    names = [module.name for module in iter_modules(__path__) if module.name != "common"]
    for name in [command] if command in names else names:
        import_module(f"{__name__}.{name}")
    return app


def _hide_gdals_undecodable_messages() -> None:
    """rasterio prints a traceback, and goes on, whenever GDAL's complaint quotes bytes that are not UTF-8."""

    def unraisable(event: "sys.UnraisableHookArgs") -> None:
        if event.exc_type is not UnicodeDecodeError:
            sys.__unraisablehook__(event)

    sys.unraisablehook = unraisable


def _skip_last_sweep() -> None:
    if "torch" not in sys.modules:  # Its bindings complain of objects that were not swept.
        gc.freeze()


def main() -> None:
    # torch's threads otherwise spin so long that training crawls whenever another program takes a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot encode every file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Sweeping the libraries' objects for cycles, as they load and at the end, would take a tenth of a small count.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_sweep)
    # pyogrio loads these wherever they are installed, which takes longer than a small count. No command uses them.
    for unused in ("geopandas", "pandas"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    _hide_gdals_undecodable_messages()
    application(*sys.argv[1:2])(prog_name="msdetect")
