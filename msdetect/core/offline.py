"""Importing libraries that would otherwise call home, download, or change the process."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from msdetect.core.files import cache_folder

# Some are read again long after the import, so they stay set.
_SWITCHES = {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "NNCF_CI": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
_importing = threading.RLock()  # Two threads would restore each other's standard output.


@contextmanager
def offline_import() -> Iterator[None]:
    """Switch telemetry off for the imports in this block, hide their banners and undo the variables that they set."""
    with _importing:
        os.environ.update(_SWITCHES)
        before = dict(os.environ)
        os.environ.update(YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(cache_folder("ultralytics")))
        try:
            with redirect_stdout(io.StringIO()):
                yield
        finally:
            for name in os.environ.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before)
