"""The functions that AKG's CUDA calls, as terms."""

from __future__ import annotations

import math
from collections.abc import Sequence

from akgfix.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, INT32, DType
from akgfix.ir.expr import Const, Expr, call, cast, select
from akgfix.prove.arithmetic.primitives import FAST

MATH = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "sin", "sinh"),
    *("tan", "tanh", "exp", "exp2", "exp10", "expm1", "log", "log10", "log1p", "log2", "pow"),
    *("ceil", "floor", "nearbyint", "rint", "round", "trunc", "fabs", "fmax", "fmin", "fmod"),
    *("erf", "erfc", "rsqrt", "sqrt"),
)
BINARY = ("atan2", "fmax", "fmin", "fmod", "pow")
PRIMITIVES = {"fabs": "abs", "fmod": "mod", "nearbyint": "rint"}
# By a function's name: its primitive, and its type unless that follows from its operands.
_SPELLINGS: dict[str, tuple[str, DType | None]] = {
    **{
        form.format(name): (name, dtype)
        for name in MATH
        for form, dtype in (("{}", None), ("{}f", FLOAT32), ("h{}", FLOAT16))
    },
    **{f"__{name}f": (f"fast_{name}", FLOAT32) for name in FAST},
}


def promoted(dtype: DType) -> DType:
    return INT32 if not dtype.is_float and dtype.size < 4 else dtype


def common_type(operands: Sequence[Expr]) -> DType | None:
    """By C's usual conversions. None for a half with an integer, which CUDA leaves ambiguous."""
    dtypes = {promoted(x.dtype) for x in operands}
    widest = max(dtypes, key=lambda dtype: (dtype.is_float, dtype.size, dtype.kind == "uint"))
    return None if widest == FLOAT16 and len(dtypes) > 1 else widest


def called(name: str, operands: Sequence[Expr]) -> Expr | None:
    """None if the function is not known, or does not take these."""
    dtype = common_type(operands) if operands else None
    if name in _SPELLINGS:
        function, own = _SPELLINGS[name]
        dtype = own or (dtype if not dtype or dtype.is_float else FLOAT64)
        if not dtype or len(operands) != 1 + (function in BINARY):
            return None
        args = [cast(x, dtype) for x in operands]
        if name == "hfabs":  # as AKG's prelude has it
            return select(call("lt", args[0], 0), call("neg", args[0]), args[0])
        return call(PRIMITIVES.get(function, function), *args)
    if not dtype:
        return None
    args = [cast(x, dtype) for x in operands]
    if name in ("max", "min") and len(args) == 2:
        if dtype == FLOAT16:  # the prelude's again
            return call("larger" if name == "max" else "smaller", *args)
        return call(f"f{name}" if dtype.is_float else name, *args)
    if len(args) != 1:
        return None
    (x,) = args
    if name == "abs":
        return call("abs", x)
    if name == "__half2float" and dtype == FLOAT16:
        return cast(x, FLOAT32)
    infinity = Const(math.inf, dtype)
    tests = {
        **dict.fromkeys(("isnan", "__hisnan"), call("ne", x, x)),
        "isinf": call("eq", call("abs", x), infinity),
        "isfinite": call("lt", call("abs", x), infinity),
    }
    return tests.get(name) if dtype.is_float else None
