"""The command line: options in, one workflow, results out. Each module here adds its commands to `app`."""

from importlib import import_module
from pkgutil import iter_modules

from msdetect.cli.common import app


def main() -> None:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    app(prog_name="msdetect")
