"""How an elementwise operator is made from a formula, and how its operands broadcast."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Expr, call
from akgfix.ir.graph import NZ, Op, Shape
from akgfix.ir.index import Point, ravel, unravel
from akgfix.ir.sizes import always_equal, may_differ
from akgfix.ops.base import (
    ONNX,
    Extremes,
    Interval,
    Operator,
    Reader,
    Result,
    broadcast_point,
    broadcast_shapes,
    common_dtype,
    flag,
)
from akgfix.support.errors import InvalidError

FLOAT, NUMBER, REAL = "float", "float int uint", "float int uint bool"
POSITIVE: Interval = (0.5, 2.0)
_MIXES_WITH_NZ = {"Add", "TensorAdd", "Sub", "Mul", "RealDiv", "Div", "Maximum", "Minimum"}
FUNCTION_ULPS = 4  # the bound that glibc gives for its vector math functions


def may_be_read_by_rows(op: Op) -> bool:
    """A Select with a 1-D condition as long as the first axis, where AKG takes it along that."""
    if op.name != "Select" or len(op.inputs[0].shape) != 1 or always_equal(op.inputs[0].size, 1):
        return False
    choices = broadcast_shapes([tensor.shape for tensor in op.inputs[1:]])
    return len(choices) > 1 and always_equal(choices[0], op.inputs[0].size)


def has_flags_for_rows(op: Op) -> bool:
    """MindSpore broadcasts the condition along the last axis. Only if it cannot is AKG right."""
    if not may_be_read_by_rows(op):
        return False
    choices = broadcast_shapes([tensor.shape for tensor in op.inputs[1:]])
    return (
        always_equal(op.output.shape, choices)
        if always_equal(choices[-1], 1)
        else may_differ(choices[-1], choices[0])
    )


def operand_shapes(op: Op) -> list[Shape]:
    """The shapes that broadcast. A plain operand beside an NZ one is viewed in NZ order."""
    shapes = [tensor.shape for tensor in op.inputs]
    if has_flags_for_rows(op):
        shapes[0] += (1,) * (max(map(len, shapes)) - 1)
    is_nz = [t.format == NZ and len(t.shape) >= 4 for t in op.inputs]
    if op.name not in _MIXES_WITH_NZ or sum(is_nz) != 1:
        return shapes
    plain = is_nz.index(False)
    *batch, rows, columns = (1, 1)[len(shapes[plain]) :] + shapes[plain]
    tail: Shape
    if always_equal((rows, columns), (1, 1)):
        tail = (1, 1, 1, 1)
    elif always_equal(rows, 1) and always_equal(columns % 16, 0):
        tail = (columns // 16, 1, 1, 16)
    elif always_equal(columns, 1) and always_equal(rows % 16, 0):
        tail = (1, rows // 16, 16, 1)
    else:
        raise InvalidError(
            f"{op.inputs[plain]} cannot be combined with a {NZ} operand: "
            "it must be one row or one column, of a multiple of 16 elements"
        )
    shapes[plain] = (*batch, *tail)
    return shapes


def pointwise(
    name: str,
    arity: int | tuple[int, int],
    lower: str | Callable[..., Expr],
    meaning: str | Callable[..., Array],
    kinds: str = NUMBER,
    dtype: Callable[[Op], DType] | None = None,
    domains: Mapping[int, Interval] | None = None,
    ulps: int = 0,
    turns: Extremes | None = None,
    is_open: Callable[..., Array] | None = None,
) -> Operator:
    """`lower` names a primitive or builds an expression; `meaning` names a ufunc or is one."""

    def infer(op: Op) -> Result:
        result = dtype(op) if dtype else common_dtype(op.inputs, kinds)
        shape, declared = broadcast_shapes(operand_shapes(op)), op.output.shape
        # MindSpore writes a constant's shape as [1], whatever its rank.
        more = declared[: max(len(declared) - len(shape), 0)]
        if all(always_equal(n, 1) for n in more) and any(t.is_constant for t in op.inputs):
            shape = more + shape
        return shape, result

    def element(op: Op, point: Point, read: Reader) -> Expr:
        args = []
        for n, shape in enumerate(operand_shapes(op)):
            at, stored = broadcast_point(point, shape, op.output.shape), op.inputs[n].shape
            args.append(
                read(n, at if always_equal(shape, stored) else unravel(ravel(at, shape), stored))
            )
        return call(lower, *args) if isinstance(lower, str) else lower(*args)

    def evaluate(op: Op, *args: Array) -> Array:
        if ulps and op.inputs[0].dtype.is_float:
            args = tuple(arg.astype(np.float64) for arg in args)
        return (getattr(np, meaning) if isinstance(meaning, str) else meaning)(*args)

    return Operator(
        name,
        "elementwise",
        (arity, arity) if isinstance(arity, int) else arity,
        infer,
        evaluate,
        element,
        domains=lambda op: domains or {},
        error=(lambda op, result, *_: ulps * np.abs(result)) if ulps else None,
        extremes=turns,
        is_open=(lambda op, *operands: is_open(*operands)) if is_open else None,
        complex="whole" if "complex" in kinds else "no",
    )


def or_as_in_onnx(entry: Operator, lower: Any, meaning: Any) -> Operator:
    """With the attr `onnx`, it has this lowering and meaning, which are onnxruntime's."""
    ulps = FUNCTION_ULPS if entry.error else 0
    other = pointwise(entry.name, entry.arity, lower, meaning, ulps=ulps)
    other = replace(other, infer=entry.infer)
    return by_form(entry, lambda op: other if flag(op, ONNX) else entry)


def by_form(entry: Operator, form_of: Callable[[Op], Any]) -> Operator:
    """An operator with several forms, of which `form_of` gives the one that an op has."""
    return replace(
        entry,
        infer=lambda op: form_of(op).infer(op),
        evaluate=lambda op, *args: form_of(op).evaluate(op, *args),
        element=lambda op, point, read: form_of(op).element(op, point, read),
    )
