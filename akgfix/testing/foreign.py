"""The error that code from another compiler may make, beyond the operators' own bounds.

AKG prints constants with seven digits, divides by multiplying, regroups sums, calls the GPU's fast
exp and log, and accumulates in the tensors' own type. nvcc fuses multiplications into additions.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Op
from akgfix.ops import OPERATORS
from akgfix.ops.base import EPSILON, widened
from akgfix.ops.reduction import reduced_axes

Bound = Callable[..., Array]
_EPS = 8.0  # a constant with seven digits is up to 4.2 eps off
_SUMS = ("Add", "TensorAdd", "Sub", "AddN")
_EXACT = ("Abs", "Cast", "Maximum", "Minimum", "Neg", "Select")  # unless they have a constant
# On a CPU, AKG's float32 exp is a polynomial, and its tanh is made from that. Over 262,144 points
# from -80 to 80 and from -10 to 10, they are off by up to 3.0e-4 and 3.7e-4 of the result.
_CPU_SHARES = {"Exp": 3.2e-4, "Tanh": 4e-4}
_LEAST_CPU_EXP = 1e-38  # where it stops falling
_LONG_SUM, _FEWEST_LANES = 1 << 20, 4


def error_bound(op: Op, own: Bound | None) -> Bound | None:
    family, dtype = OPERATORS[op.name].family, op.output.dtype
    if not dtype.is_float:
        return own
    if own and family in ("reduction", "contraction"):
        return partial(_of_a_sum, own)
    has_constant = any(tensor.is_constant and tensor.dtype.is_float for tensor in op.inputs)
    if family == "elementwise" and (has_constant or op.name not in _EXACT):
        return partial(_of_an_element, own)
    return (
        partial(_of_an_element, own) if has_constant and not own and not op.is_assignment else own
    )


def error_bound_on_cpu(op: Op, own: Bound | None) -> Bound | None:
    bound = error_bound(op, own)
    is_long = op.name == "ReduceSum" and op.inputs[0].size >= _LONG_SUM * op.output.size > 0
    if bound and is_long and op.output.dtype.name == "float32":
        return partial(_of_a_plain_sum, bound)
    return partial(_of_akgs_exp, bound) if bound and op.name in _CPU_SHARES else bound


def _of_akgs_exp(usual: Bound, op: Op, result: Array, *operands: Array) -> Array:
    """tanh is (1 - e) / (1 + e) in the tensor's type. Near zero that leaves an absolute error."""
    error = _LEAST_CPU_EXP / EPSILON["float32"] if op.name == "Exp" else max(_ulp(op) / 4, 1.0)
    if op.output.dtype.size < 8:
        error = error + _CPU_SHARES[op.name] / EPSILON["float32"] * np.abs(widened(result))
    return usual(op, result, *operands) + error


def _of_a_plain_sum(usual: Bound, op: Op, result: Array, terms: Array) -> Array:
    """AKG keeps a running total for each lane, which drops the small terms once it is large.

    That loss has a sign, so it outgrows the usual bound. Allow what it is with the fewest lanes.
    """
    axes = reduced_axes(op)
    lanes = _FEWEST_LANES if terms.ndim - 1 in axes else 1
    rows = np.moveaxis(terms, axes, range(-len(axes), 0)).reshape(op.output.size, -1)
    rows = rows[:, : rows.shape[1] // lanes * lanes].reshape(len(rows), -1, lanes)
    totals = np.add.accumulate(rows, axis=1, dtype=np.float32)[:, -1].sum(1, np.float64)
    loss = np.abs(totals - rows.sum((1, 2), np.float64)).reshape(result.shape)
    return usual(op, result, terms) + loss / EPSILON["float32"]


def _ulp(op: Op) -> float:
    """That of the result's dtype, in the unit of error bounds."""
    return max(EPSILON[op.output.dtype.name] / EPSILON["float32"], 1.0)


def _of_an_element(own: Bound | None, op: Op, result: Array, *operands: Array) -> Array:
    size = (
        sum(np.abs(widened(x)) for x in operands) if op.name in _SUMS else np.abs(widened(result))
    )
    if op.name == "Exp":  # __expf rounds x / log 2
        size = size * (1 + np.abs(widened(operands[0])) / 4)
    if op.name == "Log":  # __logf has an absolute error near 1
        size = size + 0.5
    return max(_EPS, _ulp(op)) * size + (own(op, result, *operands) if own else 0)


def _of_a_sum(own: Bound, op: Op, result: Array, *operands: Array) -> Array:
    """Added one by one, n terms are off by about the root of n ulps of the running total."""
    terms = op.inputs[0].size // max(op.output.size, 1)
    if OPERATORS[op.name].family == "contraction":
        terms = max(max(tensor.shape) for tensor in op.inputs)
    return _ulp(op) * (own(op, result, *operands) + math.sqrt(terms) * np.abs(widened(result)))
