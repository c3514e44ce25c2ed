"""Damage to a TIFF's blocks that GDAL would pass over."""

import itertools
import math
import zlib
from pathlib import Path

from rasterio.enums import Compression
from rasterio.io import DatasetReader

from msdetect.rasters.datasets import damaged

_MOST_VERIFIED = 40  # With more blocks than this, one matters little, and inflating them all twice would be slow.
_MOST_VERIFIED_BYTES = 8 << 20


def check_blocks(path: Path, dataset: DatasetReader) -> None:
    """Refuse a file that is cut short and, if it has few blocks, one that fails Deflate's checksums.

    libtiff accepts a damaged block that inflates to too many bytes, because it never reaches the checksum.
    """
    rows, columns = (math.ceil(side / block) for side, block in zip(dataset.shape, dataset.block_shapes[0]))
    size = path.stat().st_size
    if sum(_place(dataset, dataset.count, rows - 1, columns - 1)) > size:
        raise damaged(path)
    if dataset.compression != Compression.deflate or rows * columns > _MOST_VERIFIED or size > _MOST_VERIFIED_BYTES:
        return
    content, blocks = path.read_bytes(), itertools.product(dataset.indexes, range(rows), range(columns))
    most = math.prod(dataset.block_shapes[0]) * dataset.count * 8 + 1
    for start, length in {_place(dataset, *block) for block in blocks} - {(0, 0)}:
        stream = zlib.decompressobj()
        try:
            stream.decompress(content[start : start + length], most)
        except zlib.error as error:
            raise damaged(path) from error
        if not stream.eof:
            raise damaged(path)


def _place(dataset: DatasetReader, band: int, row: int, column: int) -> tuple[int, int]:
    """Where a block starts in the file, and its length; zeros if the file leaves it out."""
    start, length = (dataset.get_tag_item(f"BLOCK_{key}_{column}_{row}", "TIFF", band) for key in ("OFFSET", "SIZE"))
    return int(start or 0), int(length or 0)
