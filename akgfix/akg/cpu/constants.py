"""The loops give a float with six digits. The LLVM code that is made of them has it exactly."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass

from akgfix.ir.arrays import np
from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Call, Const, Expr
from akgfix.prove.arithmetic.primitives import rounded
from akgfix.prove.arithmetic.table import SIX_DIGITS

# A float or a double, as the bits of a double or in decimal; or a float that is stored as an i32.
_IN_LLVM = re.compile(r"\b0x([0-9A-F]{16})\b|\b(\d\.\d{6}e[+-]\d+)\b|\bi32 (-?\d{7,10})\b")


@dataclass(frozen=True, slots=True)
class Constants:
    exact: Mapping[str, frozenset[float]] | None  # magnitudes, by their six digits

    def meant_by(self, printed: float, dtype: DType) -> Expr:
        size = abs(printed)
        low, high = (rounded(np.array(size * (1 + n * SIX_DIGITS)), dtype) for n in (-1, 1))
        if low == high or not math.isfinite(size):
            return Const(printed, dtype)
        if self.exact is not None:
            found = self.exact.get(f"{size:g}", frozenset())
            if len(found) == 1:
                return Const(math.copysign(min(found), printed), dtype)
            # LLVM leaves out the 1 of x * 1, and the like. It would keep a number next to that.
            if not found and float(f"{size:.4g}") == size:
                return Const(printed, dtype)
        return Call("unsure", (Const(printed, dtype),), dtype)


def constants_in(llvm: str | None) -> Constants:
    if llvm is None:
        return Constants(None)
    found: dict[str, set[float]] = {}
    for double, decimal, word in set(_IN_LLVM.findall(llvm)):
        if word:
            (value,) = struct.unpack("<f", struct.pack("<I", int(word) % (1 << 32)))
        else:
            value = struct.unpack(">d", bytes.fromhex(double))[0] if double else float(decimal)
        found.setdefault(f"{abs(value):g}", set()).add(abs(value))
    return Constants({text: frozenset(values) for text, values in found.items()})
