"""Element types."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from akgfix.ir.arrays import np
from akgfix.support.errors import InvalidError, brief, suggestion

Kind = Literal["bool", "int", "uint", "float", "complex"]


@dataclass(frozen=True, slots=True, repr=False)
class DType:
    name: str
    kind: Kind
    size: int  # bytes

    def __repr__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def real(self) -> DType:
        """The type of one part of a complex number; any other type is its own."""
        return DTYPES[f"float{self.size * 4}"] if self.kind == "complex" else self

    @property
    def lowest(self) -> float:
        if self.kind == "int":
            return -(1 << (8 * self.size - 1))
        return -math.inf if self.is_float else 0

    @property
    def highest(self) -> float:
        if self.is_integer:
            bits = 8 * self.size - 1 if self.kind == "int" else 8 * self.size
            return (1 << bits) - 1
        return math.inf if self.is_float else 1

    @property
    def numpy(self) -> Any:
        if self.name == "bfloat16":
            import ml_dtypes

            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(self.name)


BOOL = DType("bool", "bool", 1)
INT32 = DType("int32", "int", 4)
INT64 = DType("int64", "int", 8)
FLOAT16 = DType("float16", "float", 2)
BFLOAT16 = DType("bfloat16", "float", 2)
FLOAT32 = DType("float32", "float", 4)
FLOAT64 = DType("float64", "float", 8)

DTYPES = {
    dtype.name: dtype
    for dtype in (
        BOOL,
        *(DType(f"int{8 * size}", "int", size) for size in (1, 2, 4, 8)),
        *(DType(f"uint{8 * size}", "uint", size) for size in (1, 2, 4, 8)),
        FLOAT16,
        BFLOAT16,
        FLOAT32,
        FLOAT64,
        DType("complex64", "complex", 8),
        DType("complex128", "complex", 16),
    )
}

# MindSpore's type ids, which format version 2 passes to Cast.
TYPE_IDS = {
    30: "bool",
    **{32 + n: f"int{8 << n}" for n in range(4)},
    **{37 + n: f"uint{8 << n}" for n in range(4)},
    **{42 + n: f"float{16 << n}" for n in range(3)},
    45: "bfloat16",
    48: "complex64",
    49: "complex128",
}


def dtype_named(name: object) -> DType:
    if not isinstance(name, str) or name not in DTYPES:
        raise InvalidError(f"unknown dtype {brief(name)}{suggestion(str(name), DTYPES)}")
    return DTYPES[name]
