"""What the printers hand to each other: lines of text, and the values and pointers in them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from akgfix.ir.dtypes import DType


class Lines:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 0

    def add(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    @contextmanager
    def block(self, header: str = "") -> Iterator[None]:
        self.add(f"{header} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")


@dataclass(frozen=True, slots=True)
class Value:
    text: str
    dtype: DType
    vector: bool = False
    mask_size: int = 0  # bytes per lane, where a vector of booleans is held as masks


Values = tuple[Value, ...]  # one for each of the registers that hold a loop's lanes


@dataclass(frozen=True, slots=True)
class Piece:
    """The lanes from `lane` of a reference, moved by one access of `width` elements."""

    lane: int
    width: int
    pointer: str
    condition: str  # empty for always


def element(piece: Piece) -> str:
    """The stored element under a piece of width 1, or zero outside its guard."""
    return f"({piece.condition} ? *{piece.pointer} : 0)" if piece.condition else f"*{piece.pointer}"


def guarded_line(piece: Piece, line: str) -> str:
    return f"if ({piece.condition}) {line}" if piece.condition else line
