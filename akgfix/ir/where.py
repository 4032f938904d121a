"""Where in a model a kernel comes from."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

_CELL = re.compile(r"[^-]+-[A-Za-z_]\w*")  # an attribute, and its class
# A scope names an operator that was expanded into others, or whose gradient these compute.
_STANDS_FOR = re.compile(r"(?:expand_|(Grad_)|_)([A-Z]\w*)")


@dataclass(frozen=True, slots=True)
class Whereabouts:
    cells: tuple[str, ...] = ()  # each as a path, such as "head-Block/norm-LayerNorm"
    operators: tuple[str, ...] = ()  # the model's
    callers: int | None = None  # the places in the graphs that call it, where dumps tell
    by_neighbours: bool = False  # MindSpore has lost its own cells, and these adjoin it


def cell_of(scope: str) -> str:
    """A scope is such as "Gradients/Default/a-Block/b-Dense/Grad_Mul/Mul-op3_77"."""
    return "/".join(part for part in scope.split("/")[:-1] if _CELL.fullmatch(part))


def _operator_of(scope: str) -> str:
    *path, own = scope.split("/")
    if whole := next(filter(None, map(_STANDS_FOR.fullmatch, path)), None):
        return f"the gradient of {whole[2]}" if whole[1] else whole[2]
    return own.partition("-op")[0] if path else ""


def whereabouts(scopes: Iterable[str]) -> Whereabouts:
    """From the scopes of a kernel's operators."""
    scopes = list(scopes)
    cells, operators = (
        tuple(dict.fromkeys(filter(None, map(part, scopes)))) for part in (cell_of, _operator_of)
    )
    return Whereabouts(cells, operators)
