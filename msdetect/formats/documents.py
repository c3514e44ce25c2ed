"""Users' files as bytes, text, JSON or XML, within limits on their size."""

import codecs
import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import chardetng_py
import webencodings

from msdetect.core.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_SHAPES = 2_000_000


def read_bytes(path: Path) -> bytes:
    """The contents of a table, label or shape file. Raises InputError if it is missing or too large."""
    check_file(path)
    return path.read_bytes()


def check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the name and the folder.")
    check_size(path, path.stat().st_size)


def check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} holds {size >> 20} MB, and the limit is {MAX_FILE_BYTES >> 20} MB. Split it into smaller files."
        )


def check_shape_count(path: Path, count: int) -> None:
    if count > MAX_SHAPES:
        raise InputError(
            f"{path} holds {count:,} labels or shapes, and the limit is {MAX_SHAPES:,}. Keep a part of the field."
        )


def encoding_of(data: bytes) -> str:
    return chardetng_py.detect(data, allow_utf8=True)


def decode(data: bytes) -> str:
    """Text in any encoding, read as a web browser reads it."""
    name = encoding_of(data)
    return webencodings.decode(data, webencodings.Encoding(name, codecs.lookup(name)))[0]


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Save or copy it again.") from error


def parse_xml(text: str, path: Path) -> ElementTree.Element:
    """The root element, without namespaces. Entity definitions are refused: they can fill memory or read files."""
    from defusedxml.ElementTree import fromstring

    try:
        root = fromstring(text.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not plain, valid XML: {error}. Export it again.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root
