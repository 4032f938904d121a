"""The types that AKG's CUDA names."""

from __future__ import annotations

from dataclasses import dataclass

from tree_sitter import Node

from akgfix.akg.source.syntax import text_of
from akgfix.ir.dtypes import BOOL, DTYPES, DType

_SCALARS = {
    "bool": "bool",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "signed char": "int8",
    "short": "int16",
    "int": "int32",
    **dict.fromkeys(("long", "long long", "long long int", "int64"), "int64"),
    "unsigned char": "uint8",
    "unsigned short": "uint16",
    **dict.fromkeys(("unsigned", "unsigned int", "uint"), "uint32"),
    **dict.fromkeys(("unsigned long", "unsigned long long", "unsigned long long int"), "uint64"),
    **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_LANE_BYTES = {"half": 2, "float": 4, "double": 8} | {
    sign + name: size
    for sign in ("", "u")
    for name, size in (("char", 1), ("short", 2), ("int", 4), ("long", 8), ("longlong", 8))
}


@dataclass(frozen=True, slots=True)
class Vector:
    size: int  # bytes
    alignment: int  # three lanes move one by one


VECTORS = {
    f"{name}{lanes}": Vector(size * lanes, size if lanes == 3 else min(size * lanes, 16))
    for name, size in _LANE_BYTES.items()
    for lanes in (2, 3, 4)
    if (name, lanes) != ("half", 3)
}


def type_name(node: Node) -> str:
    """As in `float4 *`. The address space of a pointer makes no difference to it."""
    words = text_of(node).replace("*", " * ").split()
    return " ".join(word for word in words if word != "__shared__" or "*" not in words)


def scalar_named(name: str) -> DType | None:
    return DTYPES[_SCALARS[name]] if name in _SCALARS else None


def holds(declared: DType, real: DType) -> bool:
    """AKG keeps a bool in a signed char."""
    return declared == real or {declared, real} == {BOOL, DTYPES["int8"]}
