"""Small pieces of wording and layout that the renderers share."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """Text from a file, with control characters spelled out so that they cannot act."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def short_name(name: str, limit: int = 48) -> str:
    """Fused_Reshape_Mul_..._Sub: a long kernel name keeps both of its ends."""
    return name if len(name) <= limit else f"{name[: limit // 2 - 2]}...{name[1 - limit // 2 :]}"


def short_path(path: str) -> str:
    """Its folder stays whole, so that a command can find the file again."""
    folder, name = os.path.split(path)
    return os.path.join(folder, short_name(name))


def file_of(place: str) -> str:
    """A place in a file with several kernels is no path."""
    return place if os.path.exists(place) else place.rpartition(", kernel ")[0] or place


def listed(names: Sequence[str], most: int = 3) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def table(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_columns, column)) for column in zip(*rows, strict=True)]
    padded = (
        [cell + " " * (width - _columns(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return [(indent + "  ".join(row)).rstrip() for row in padded]
