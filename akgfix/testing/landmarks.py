"""The values of each input at which something happens in a kernel.

An operator names values for its operands, such as the 6 of min(x, 6), or the whole numbers at which
a floor steps. They are carried back to the inputs through the inverse of each operator on the way.
Where that has a second tensor they pass unchanged, and are right where it is 0 or 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ops import OPERATORS
from akgfix.ops.elementwise import clip_bounds
from akgfix.ops.meaning import converted, written
from akgfix.testing.marks import jumps

Values = Sequence[float]
_MOST = 40  # for one tensor
_STEPS = (1, 2, 3, 4, 5, 6, 7, 11, 13, 100, -1, -2, -3, 0.5, 1.5, 2.5, -0.5, -1.5)
COMPARING = (
    *("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "Maximum", "Minimum"),
    *("SelectGT", "SelectLT", "SelectGE", "SelectLE"),
)
_INVERSES: Mapping[str, Callable[[Array], Array]] = {
    "Neg": lambda y: -y,
    "Sqrt": lambda y: y * y,
    "Rsqrt": lambda y: 1 / (y * y),
    "Reciprocal": lambda y: 1 / y,
    "Exp": lambda y: np.log(y),
    "Expm1": lambda y: np.log1p(y),
    "Log": lambda y: np.exp(y),
    "Tanh": lambda y: np.arctanh(y),
}
# For y = x OP c and for y = c OP x: x, from y and c.
_Inverse = Callable[[Array, float], Array]
_WITH_CONSTANT: Mapping[str, tuple[_Inverse, _Inverse]] = {
    **dict.fromkeys(("Add", "TensorAdd"), (lambda y, c: y - c, lambda y, c: y - c)),
    "Sub": (lambda y, c: y + c, lambda y, c: c - y),
    "Mul": (lambda y, c: y / c, lambda y, c: y / c),
    **dict.fromkeys(("RealDiv", "Div", "FloorDiv"), (lambda y, c: y * c, lambda y, c: c / y)),
    "Pow": (lambda y, c: y ** np.reciprocal(np.float64(c)), lambda y, c: np.log(y) / np.log(c)),
}


def landmarks(kernel: Kernel) -> dict[str, Array]:
    """For each input, in its dtype: these values, and their neighbours on both sides."""
    with np.errstate(all="ignore"):
        sharp, scales = (_carried_back(kernel, own) for own in (_thresholds, _constants))
        return {
            tensor.name: _around(tensor, sharp.get(tensor.name, ()), scales.get(tensor.name, ()))
            for tensor in kernel.inputs
        }


def _carried_back(kernel: Kernel, own: Callable[[Op, int], Values]) -> dict[str, Values]:
    found: dict[str, Values] = {}
    for op in reversed(kernel.ops):
        wanted = [value for tensor in written(op) for value in found.get(tensor.name, ())]
        for position, tensor in enumerate(op.inputs):
            if not tensor.is_constant:
                values = [
                    *own(op, position),
                    *_solved(op, position, wanted),
                    *found.get(tensor.name, ()),
                ]
                kept = list(dict.fromkeys(filter(math.isfinite, values)))
                found[tensor.name] = kept[:: len(kept) // _MOST + 1]
    return found


def _thresholds(op: Op, _position: int) -> Values:
    constants = [tensor.static_value for tensor in op.inputs if tensor.static_value is not None]
    if op.name == "Clip":
        return constants if len(op.inputs) > 1 else clip_bounds(op)
    if op.name in COMPARING:
        return constants or [0, 1]
    if op.name in ("Relu", "Abs", "Sign") or op.output.dtype.kind == "bool":
        return [0]
    if op.name in ("FloorDiv", "FloorMod", "Mod") and constants:
        return [step * constants[0] for step in _STEPS]
    return _STEPS if jumps(op) and OPERATORS[op.name].family == "elementwise" else ()


def _constants(op: Op, _position: int) -> Values:
    """Where an operand is as large as a constant beside it, or undoes it."""
    constants = [tensor.static_value for tensor in op.inputs if tensor.static_value]
    return [value for c in constants for value in (c, 1 / c if op.name == "Mul" else -c)]


def _solved(op: Op, position: int, wanted: Values) -> Iterator[float]:
    """Values of an operand that give the wanted results."""
    if op.name in COMPARING[:6] or (op.name == "Select" and position == 0):
        return
    y, other = np.array(wanted, np.float64), op.inputs[position - 1]
    if op.name in _INVERSES:
        y = _INVERSES[op.name](y)
    elif op.name in _WITH_CONSTANT and other.static_value is not None:
        y = _WITH_CONSTANT[op.name][position](y, other.static_value)
    elif op.name == "Mul" and other == op.inputs[position]:
        y = np.sqrt(y)
    elif op.name == "ReduceSum":
        y = np.concatenate([y, y * op.output.static_size / max(op.inputs[0].static_size, 1)])
    yield from y.tolist()


def _around(tensor: Tensor, sharp: Values, scales: Values) -> Array:
    dtype = tensor.dtype.real
    at, sizes = np.array(sharp, np.float64), np.array(scales, np.float64)
    if not dtype.is_float:
        values = np.concatenate([at, at, at - 1, at + 1, sizes]).round()
        return values[
            (values >= max(dtype.lowest, -(2**53))) & (values <= min(dtype.highest, 2**53))
        ]
    exact = converted(at, dtype)
    beside = [np.nextafter(exact, converted(np.array(end), dtype)) for end in (-np.inf, np.inf)]
    # A neighbour of zero would be subnormal, which tells nothing.
    beside = [values[exact != 0].astype(np.float64) for values in beside]
    values = np.concatenate([at, at, *beside, at * 0.99, at * 1.01, at * 2, at / 2, sizes])
    return values[np.isfinite(converted(values, dtype))]
