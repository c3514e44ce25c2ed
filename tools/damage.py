"""Seeded ways in which files get damaged, for `stress.py` and the parsers' tests."""

import re

import numpy as np

KINDS = ("empty", "cut short", "zeroed", "flipped", "noise", "doubled", "odd number", "line lost")
_ODD_NUMBERS = (b"-1", b"0", b"1e999", b"NaN", b"99999999999999999999", b"", b"null", b"[]", b'"x"', b"1e-320")


def damaged(content: bytes, kind: str, rng: np.random.Generator) -> bytes:
    at = int(rng.integers(len(content)))
    stretch = min(len(content) - at, 1 + len(content) // 20)
    match kind:
        case "empty":
            return b""
        case "cut short":
            return content[:at]
        case "zeroed":
            return content[:at] + bytes(stretch) + content[at + stretch :]
        case "noise":
            return rng.bytes(min(len(content), 4096))
        case "doubled":
            return content[: at + stretch] + content[at:]
        case "odd number" if numbers := list(re.finditer(rb"-?\d+(\.\d+)?", content[:100_000])):
            number = numbers[rng.integers(len(numbers))]
            return content[: number.start()] + _ODD_NUMBERS[rng.integers(len(_ODD_NUMBERS))] + content[number.end() :]
        case "line lost":
            lines = content.split(b"\n")
            del lines[rng.integers(len(lines))]
            return b"\n".join(lines)
    changed = bytearray(content)
    for place in (*rng.integers(len(content), size=3), *rng.integers(min(len(content), 300), size=1)):
        changed[place] ^= 1 << int(rng.integers(8))
    return bytes(changed)
