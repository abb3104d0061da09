"""Sizes as people write them."""

import re

K = 1 << 10
M = 1 << 20
UNITS = {"G": 1 << 30, "M": M, "K": K}


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+)(?:([KMG])I?)?B?", text.strip().upper())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 8, 16K or 4M")
    return int(match[1]) * UNITS.get(match[2], 1)


def size_text(size: int) -> str:
    for letter, unit in UNITS.items():
        if size and size % unit == 0:
            return f"{size // unit}{letter}"
    return str(size)
