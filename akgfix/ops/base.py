"""What an operator consists of, and the helpers that the families share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal, Protocol

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import TYPE_IDS, DType, dtype_named
from akgfix.ir.expr import Const, Expr
from akgfix.ir.graph import Op, Shape, Tensor
from akgfix.ir.index import ZERO, Guard, Point, loops_over, point_of, stretched
from akgfix.ir.sizes import (
    Extent,
    Size,
    UnequalError,
    all_known,
    always_equal,
    broadcast,
    has_unnamed,
    may_differ,
    require_not_empty,
)
from akgfix.ir.store import Role, Store
from akgfix.support.errors import InvalidError, UnsupportedError, brief, require

Result = tuple[Shape, DType]
Interval = tuple[float, float]
Family = Literal[
    "elementwise", "broadcast", "reshape", "transpose", "layout",
    "reduction", "contraction", "indexing", "loops", "assignment",
]  # fmt: skip
MANY = 1 << 30
EPSILON = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23, "float64": 2.0**-52}
_NORMAL = {
    "float16": (2.0**-14, 65504.0),
    "bfloat16": (2.0**-126, (2 - 2.0**-7) * 2.0**127),
    "float32": (2.0**-126, (2 - 2.0**-23) * 2.0**127),
    "float64": (sys.float_info.min, sys.float_info.max),
}
Extremes = Callable[[Op, Callable[..., Array], Sequence[Array], Sequence[Array]], Iterable[Array]]


def per_element(operands: int, results: int) -> Callable[[Op], int]:
    """Temporaries of so many bytes for each element of the operands, and of the results."""
    return lambda op: (
        operands * sum(t.static_size for t in op.inputs)
        + results * sum(t.static_size for t in op.outputs)
    )


def copies(operands: int, results: int) -> Callable[[Op], int]:
    """Temporaries as large as so many copies of the operands, and of the results."""

    def temporaries(op: Op) -> int:
        # A result is computed in its operands' dtype, and only then converted.
        width = max(tensor.dtype.size for tensor in (*op.inputs, *op.outputs))
        converting = any(t.dtype != op.inputs[0].dtype for t in op.outputs)
        per_result = results * width + (8 if converting else 0)
        return operands * sum(t.static_nbytes for t in op.inputs) + per_element(0, per_result)(op)

    return temporaries


_GENEROUS = per_element(48, 48)


class Reader(Protocol):
    """An operator's view of its tensors while it is lowered."""

    def __call__(self, operand: int, point: Sequence[Any], guard: Guard = ()) -> Expr:
        """One element of an operand, or zero outside `guard`."""

    def result(self, number: int = 0) -> Tensor:
        """The buffer of an output; after the outputs come the overwritten operands."""

    def scratch(self, name: str, shape: Shape, dtype: DType) -> Tensor:
        """A new temporary."""


@dataclass(frozen=True, slots=True)
class Operator:
    """A shape rule, a lowering and a NumPy meaning.

    The lowering is `element` (one element as an expression, which can be inlined) or `stores`
    (explicit loops). The meaning works on whole arrays and shares no index arithmetic with it,
    so that each checks the other. An elementwise meaning gets its operands already broadcast, a
    block at a time.
    """

    name: str
    family: Family
    arity: tuple[int, int]
    infer: Callable[[Op], Result | list[Result]]
    evaluate: Callable[..., Any]
    element: Callable[[Op, Point, Reader], Expr] | None = None
    stores: Callable[[Op, Reader], Sequence[Store]] | None = None
    inline: bool = True  # AKG keeps some element-by-element operators as statements
    # Format version 2 passes attrs as operands: the operand list, with None for real operands.
    attr_operands: tuple[str | None, ...] = ()
    # Where an operand's test values must lie for the result to mean something.
    domains: Callable[[Op], Mapping[int, Interval]] = lambda op: {}
    # Its error bound holds on ordinary values alone, so a test gives it no others.
    takes_any_values: bool = True
    # For a reduction of one operand along whole axes: those axes.
    reduces: Callable[[Op], tuple[int, ...]] | None = None
    # Operands that the operator changes in place. `evaluate` returns them after the outputs.
    overwrites: Callable[[Op], tuple[int, ...]] = lambda op: ()
    # For a result that is not reproducible bit for bit: its error bound, given the result and
    # the operands, in units of the machine epsilon of the type it is computed in. A tuple gives
    # one for each result.
    error: Callable[..., Array] | None = None
    # The bound instead, where a device does reorder the updates of an `unordered` store.
    order_error: Callable[..., Array] | None = None
    # Where the result is not extreme at the ends of its operands' ranges: see `extremes.py`.
    # Elementwise operators need none for what happens at zero.
    extremes: Extremes | None = None
    # Which elements of its result unfused MindSpore has no one answer for, given the operands.
    # Any value is right there. The meaning still gives one, and so does our code.
    is_open: Callable[..., Array] | None = None
    # The same, for operands on which C may stop the process. They are never fed to code.
    traps: Callable[..., Array] | None = None
    # The meaning neither rises with every float it reads, nor has `extremes` that say where not.
    # The range of its result can then only be sampled.
    erratic: Callable[[Op], bool] = lambda op: False
    # The most bytes that the meaning and its error bound hold at once, with their results.
    temporaries: Callable[[Op], int] = _GENEROUS
    # Looks at real operands before a run: raises if they are invalid, or says what is dropped.
    screen: Callable[..., str | None] | None = None
    is_screened: Callable[[Op], bool] = lambda op: True
    # A complex tensor is lowered as reals with a last axis of 2. "whole" treats both parts
    # alike and never sees that axis; "parts" subscripts it by itself.
    complex: Literal["no", "whole", "parts"] = "no"
    is_static: bool = False  # its operands' extents must be numbers


# The operators that mean something else in onnxruntime, and the attr that asks for that.
AS_IN_ONNX, ONNX = frozenset(["Maximum", "Minimum", "Sign", "Div", "RealDiv", "Mod", "Pow"]), "onnx"
_REQUIRED: Any = object()


def attr(op: Op, name: str, kind: type | tuple[type, ...], default: Any = _REQUIRED) -> Any:
    value = op.attrs.get(name)
    if value is None:
        require(default is not _REQUIRED, f"attr {name} is missing")
        return default
    if not isinstance(value, kind):
        wanted = {int: "an integer", str: "a string"}.get(kind, "a number")  # type: ignore[arg-type]
        raise InvalidError(f"attr {name} must be {wanted}, not {brief(value)}")
    return value


def flag(op: Op, name: str) -> bool:
    value = op.attrs.get(name)
    require(value in (None, True, False), f"attr {name} must be true or false, not {brief(value)}")
    return bool(value)


def extents_attr(op: Op, name: str, default: Any = _REQUIRED, count: int | None = None) -> Shape:
    """A list of integers or sizes; a bare one is a list of one."""
    value = attr(op, name, object, default)
    values = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(type(n) is Size or (type(n) is int and abs(n) <= 1 << 64) for n in values):
        raise InvalidError(f"attr {name} must hold 64-bit integers, not {brief(value)}")
    if count is not None and len(values) != count:
        raise InvalidError(f"attr {name} has {len(values)} entries, expected {count}")
    return values


def extent_attr(op: Op, name: str) -> Extent:
    return extents_attr(op, name, count=1)[0]


def ints(op: Op, name: str, default: Any = _REQUIRED, count: int | None = None) -> tuple[int, ...]:
    """As `extents_attr`, for an attr that must hold no symbol."""
    return all_known(extents_attr(op, name, default, count))


def integer(op: Op, name: str, default: Any = _REQUIRED) -> int:
    return ints(op, name, default, count=1)[0]


def normal_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def axis_attr(op: Op, rank: int, default: Any = _REQUIRED) -> int:
    return normal_axis(integer(op, "axis", default), rank)


def dtype_attr(op: Op, name: str = "dst_type") -> DType:
    """A dtype attr, by name or by type id. It must agree with the declared result."""
    value = op.attrs.get(name)
    if value is None:
        return op.output.dtype
    dtype = dtype_named(TYPE_IDS.get(value, value) if isinstance(value, int) else value)
    if dtype != op.output.dtype:
        raise InvalidError(f"attr {name} is {dtype}, but the result is declared {op.output.dtype}")
    return dtype


def common_dtype(tensors: Sequence[Tensor], kinds: str = "") -> DType:
    """The one dtype of `tensors`, which must be of one of `kinds` if any are given."""
    first = tensors[0]
    for other in tensors[1:]:
        if other.dtype != first.dtype:
            raise InvalidError(f"operand dtypes differ: {first} and {other}")
    if kinds and first.dtype.kind not in kinds.split():
        raise UnsupportedError(f"it is not defined on {first.dtype} operands ({first})")
    return first.dtype


def require_equal(a: Shape, b: Shape, message: str) -> None:
    if may_differ(a, b):
        raise UnequalError(message, zip(a, b, strict=True) if len(a) == len(b) else ())


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    """A named symbol may turn out to be 1. A bare -1 is taken to equal what it meets."""
    if len(set(shapes)) == 1:
        return shapes[0]
    rank = max(map(len, shapes))
    result = []
    for extents in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        moving = [extent for extent in dict.fromkeys(extents) if extent != 1]
        if moving[1:] and (has_unnamed(moving) or sum(type(n) is int for n in moving) > 1):
            listed = " and ".join(str(list(shape)) for shape in dict.fromkeys(shapes))
            raise UnequalError(f"shapes {listed} do not broadcast", pairwise(moving))
        if len(moving) > 1:
            require_not_empty(moving, "a broadcast axis")
            result.append(broadcast(moving))
        else:
            result.append(moving[0] if moving else 1)
    return tuple(result)


@lru_cache(maxsize=256)
def broadcast_point(point: Point, shape: Shape, result: Shape) -> Point:
    """Where an operand of `shape` is read for the element of `result` at `point`."""
    rank = len(shape)
    axes = zip(((ZERO,) * rank + point)[-rank:], shape, ((1,) * rank + result)[-rank:], strict=True)
    return tuple(
        i if always_equal(n, whole) and may_differ(n, 1) else stretched(i, n)
        for i, n, whole in axes
    )


def pointwise(tensor: Tensor, value: Callable[[Point], Expr], role: Role = "compute") -> Store:
    """A store to every element of a tensor."""
    loops = loops_over(tensor.shape)
    return Store(tensor, point_of(loops), value(point_of(loops)), loops, role=role)


def fill(tensor: Tensor, value: float) -> Store:
    return pointwise(tensor, lambda _: Const(value, tensor.dtype), "init")


def identity(combine: str, dtype: DType) -> float:
    return {"add": 0, "mul": 1, "max": dtype.lowest, "min": dtype.highest}[combine]


def widened(array: Array) -> Array:
    """Floats as float64, so that a NumPy meaning rounds only once."""
    return array if array.dtype.kind in "biuc" else array.astype(np.float64, copy=False)


def magnitudes(array: Array) -> Array:
    """Those of the finite elements, and zero for the others."""
    if array.dtype.kind == "i":  # the least integer has no opposite in its own type
        return np.abs(array).view(f"u{array.itemsize}")
    sizes = np.abs(array)
    sizes[~np.isfinite(sizes)] = 0
    return sizes


def normal_range(dtype: DType) -> Interval:
    """The least and the greatest magnitude of a normal float."""
    return _NORMAL[dtype.real.name]
