"""Raster files that one job has opened, so that it opens none twice."""

from pathlib import Path

from msdetect.core.errors import InputError
from msdetect.rasters.raster import Raster


class OpenedFiles(dict[Path, Raster]):
    """`opened[path]` is that file's raster, which is opened when it is first asked for."""

    def __missing__(self, path: Path) -> Raster:
        return self.setdefault(path, Raster(path))

    def readable(self, path: Path) -> Raster | None:
        """None if the file is missing or damaged. That is reported when it is opened as a scene."""
        try:
            return self[path]
        except (InputError, OSError):
            return None
