"""What each function of a term gives, on arrays. Those of other compilers are here too."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import BOOL, FLOAT16, DType
from akgfix.ir.expr import Call
from akgfix.ops import quotients
from akgfix.ops.meaning import converted

# Every machine gives these the same bits. A library may round any other function in its own way.
DETERMINED = frozenset(
    [
        *("add", "sub", "mul", "div", "quotient", "floordiv", "neg", "abs", "sqrt", "mod"),
        *("max", "min", "fmax", "fmin", "larger", "smaller", "select", "cast"),
        *("eq", "ne", "lt", "le", "gt", "ge", "apart", "and", "or", "not"),
        *("floor", "ceil", "trunc", "round", "rint", "rest", "floor_rest"),
    ]
)
FAST = ("exp", "log", "sin", "cos")  # CUDA's __expf is fast_exp
_UFUNCS = {
    **{name: name for name in ("add", "abs", "sqrt", "fmax", "fmin", "floor", "ceil", "trunc")},
    **{name: name for name in ("rint", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{f"fast_{name}": name for name in FAST},
    **{"sub": "subtract", "mul": "multiply", "neg": "negative", "mod": "fmod"},
    **{"max": "maximum", "min": "minimum", "floordiv": "floor_divide", "cpu_tanh": "tanh"},
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"},
    **{"gt": "greater", "ge": "greater_equal"},
    **{name: f"logical_{name}" for name in ("and", "or", "not")},
}
_LEAST, _GREATEST = 2.0**-126, (2 - 2.0**-23) * 2.0**127


def _cpu_log(x: Array) -> Array:
    return np.where(x <= 0, np.nan, np.log(np.clip(np.nan_to_num(x), _LEAST, _GREATEST)))


def _round(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


_FORMULAS: Mapping[str, Callable[..., Array]] = {
    "cast": lambda x: x,
    "select": lambda test, a, b: np.where(test, a, b),
    "larger": lambda a, b: np.where(a > b, a, b),
    "smaller": lambda a, b: np.where(a < b, a, b),
    "apart": lambda a, b: (a < b) | (a > b),  # a != b, but false for a NaN
    "div": quotients.plain_divide,
    "quotient": quotients.divide,
    "rest": quotients.mod,
    "floor_rest": quotients.floor_mod,
    "pow": quotients.wrapping_power,
    "round": _round,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp10": lambda x: np.power(10.0, x),
    "erf": lambda x: np.vectorize(math.erf, otypes=[float])(x),
    "erfc": lambda x: np.vectorize(math.erfc, otypes=[float])(x),
    "cpu_exp": lambda x: np.exp(np.clip(x, -88, 88)),
    "cpu_log": _cpu_log,
}


def unrounded(function: str, operands: Sequence[Array]) -> Array:
    """Floats come and go as float64."""
    with np.errstate(all="ignore"):
        return (_FORMULAS.get(function) or getattr(np, _UFUNCS[function]))(*operands)


def rounded(value: Array, dtype: DType) -> Array:
    """To a value of the dtype. A float stays in float64."""
    with np.errstate(all="ignore"):
        result = np.asarray(value) != 0 if dtype == BOOL else converted(value, dtype)
        return result.astype(np.float64) if dtype.is_float else result


def is_undefined(node: Call, values: Sequence[Array]) -> Array:
    """Where a call is an open case: C leaves it undefined, or machines differ on it."""
    function, dtype, first = node.function, node.dtype, values[0]
    if function == "cast" and dtype.is_integer and node.args[0].dtype.is_float:
        return ~((np.trunc(first) >= dtype.lowest) & (np.trunc(first) < dtype.highest + 1))
    if function in ("div", "floordiv") or (function == "mod" and dtype.is_integer):
        return quotients.open_quotients(first, values[1])
    if function == "pow":
        return quotients.open_powers(first, values[1])
    if function in ("exp", "cpu_exp"):
        return (first > 88) & (first < 88.73)
    if function in ("add", "mul", "neg", "abs") and dtype.kind == "int" and dtype.size >= 4:
        exact = unrounded(function, [x.astype(np.float64) for x in values])
        return (exact < dtype.lowest) | (exact > dtype.highest)
    return False


def number_text(value: float, dtype: DType) -> str:
    """The shortest that gives the value back."""
    number = converted(np.array(value), dtype)[()]
    is_plain = dtype == FLOAT16 and abs(value) >= 1  # NumPy gives 5,000 an exponent
    return np.format_float_positional(number, trim="0") if is_plain else str(number)


@cache
def precision(dtype: DType) -> int:
    """The bits that a magnitude of this type may have."""
    floats = {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}
    return floats.get(dtype.name) or int(dtype.highest).bit_length()


def holds_all(wide: DType, narrow: DType) -> bool:
    """Each value of `narrow` is one of `wide`."""
    if not wide.is_float:
        return wide.lowest <= narrow.lowest and narrow.highest <= wide.highest
    if narrow.is_float:
        return wide == narrow or wide.size > narrow.size
    return precision(narrow) <= precision(wide)
