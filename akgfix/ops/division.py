"""The operators that divide, and Pow. Their formulas are in `quotients`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import FLOAT64
from akgfix.ir.expr import call, cast
from akgfix.ir.graph import Op
from akgfix.ops import extremes, quotients
from akgfix.ops.base import (
    Extremes,
    Operator,
    Reader,
)
from akgfix.ops.pointwise import (
    FUNCTION_ULPS,
    POSITIVE,
    by_form,
    or_as_in_onnx,
    pointwise,
)


def _division(
    name: str, lower: Any, meaning: Any, is_open: Any, turns: Extremes | None = None
) -> Operator:
    entry = pointwise(name, 2, lower, meaning, domains={1: POSITIVE}, turns=turns, is_open=is_open)
    return replace(entry, traps=lambda op, a, b: quotients.traps(a, b))


def _true_division(entry: Operator) -> Operator:
    """MindSpore's Div and Reciprocal of integers give floats, and their results are declared so."""

    def form_of(op: Op) -> Any:
        if not (op.inputs[0].dtype.is_integer and op.output.dtype.is_float):
            return entry
        floats = replace(op, inputs=tuple(replace(t, dtype=FLOAT64) for t in op.inputs))
        element = entry.element
        assert element
        return replace(
            entry,
            infer=lambda op: entry.infer(floats),
            evaluate=lambda op, *args: entry.evaluate(floats, *(x.astype(float) for x in args)),
            element=lambda op, point, read: element(floats, point, _in_float64(read)),
        )

    return by_form(entry, form_of)


def _in_float64(read: Reader) -> Any:
    return lambda *place: cast(read(*place), FLOAT64)


_POW = pointwise(
    "Pow",
    2,
    quotients.lower_power,
    quotients.power,
    domains={0: POSITIVE},
    ulps=FUNCTION_ULPS,
    turns=extremes.at_whole_exponents,
    is_open=quotients.open_powers,
)
_REAL_DIV = or_as_in_onnx(
    _division("RealDiv", quotients.lower_divide, quotients.divide, quotients.open_quotients),
    "div",
    quotients.plain_divide,
)
_RECIPROCAL = pointwise(
    "Reciprocal",
    1,
    lambda x: call("div", 1, x),
    lambda x: quotients.plain_divide(np.ones_like(x), x),
    domains={0: POSITIVE},
)


def _divides_by_zero(op: Op, x: Array) -> Array:
    return quotients.traps(np.ones_like(x), x)


OPERATORS = (
    _REAL_DIV,
    _true_division(replace(_REAL_DIV, name="Div")),
    _division(
        "FloorDiv",
        quotients.lower_floor_divide,
        quotients.floor_divide,
        quotients.open_floor_quotients,
    ),
    _division(
        "FloorMod",
        quotients.lower_floor_mod,
        quotients.floor_mod,
        quotients.open_floor_remainders,
        extremes.where_quotients_step,
    ),
    or_as_in_onnx(
        _division(
            "Mod",
            quotients.lower_mod,
            quotients.mod,
            quotients.open_remainders,
            extremes.where_quotients_step,
        ),
        "mod",
        "fmod",
    ),
    or_as_in_onnx(_POW, "pow", quotients.wrapping_power),
    _true_division(replace(_RECIPROCAL, is_open=_divides_by_zero, traps=_divides_by_zero)),
)
