"""The command line: options in, one workflow, results out. Each module here adds its commands to `app`."""

import os
from importlib import import_module
from pkgutil import iter_modules

from msdetect.cli.common import app


def main() -> None:
    # torch's threads otherwise spin so long that training crawls whenever another program takes a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    app(prog_name="msdetect")
