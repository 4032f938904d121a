"""The error that code from another compiler may make, beyond the operators' own bounds.

AKG prints constants with seven digits, divides by multiplying, regroups sums, calls the GPU's fast
exp and log, and accumulates in the tensors' own type. nvcc fuses multiplications into additions.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Op
from akgfix.ops import OPERATORS
from akgfix.ops.base import EPSILON, normal_range, widened
from akgfix.ops.reduction import reduced_axes, sum_error, terms_per_result

Bound = Callable[..., Array]
_EPS = 8.0  # a constant with seven digits is up to 4.2 eps off
_SUMS = ("Add", "TensorAdd", "Sub", "AddN")
_DEEPEST = 4  # additions between a term and the one that cancels it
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
    # A remainder is a difference too, of the dividend and a multiple of the divisor.
    terms = operands if op.name in _SUMS else operands[:1] if "Mod" in op.name else [result]
    size = sum(np.abs(widened(x)) for x in terms)
    if op.output.dtype.name == "float16":  # it may skip a rounding to a subnormal
        size = np.where(size > 0, np.maximum(size, normal_range(op.output.dtype)[0]), 0)
    if op.name == "Exp":  # __expf rounds x / log 2
        size = size * (1 + np.abs(widened(operands[0])) / 4)
    if op.name == "Log":  # __logf has an absolute error near 1
        size = size + 0.5
    return max(_EPS, _ulp(op)) * size + (own(op, result, *operands) if own else 0)


def _most_terms(op: Op) -> int:
    """Of one sum. For a contraction it is a generous guess, since it sets a tolerance."""
    if OPERATORS[op.name].family == "contraction":
        return max(max(tensor.static_shape) for tensor in op.inputs)
    return terms_per_result(op)


def _of_a_sum(own: Bound, op: Op, result: Array, *operands: Array) -> Array:
    """Added one by one, n terms are off by about the root of n ulps of the running total."""
    return _ulp(op) * (
        own(op, result, *operands) + math.sqrt(_most_terms(op)) * np.abs(widened(result))
    )


def in_any_order(op: Op, usual: Bound | None) -> Bound | None:
    """Terms that are alike all round the same way, by up to half an ulp of the running total each.

    MindSpore's own sums do that too, but it takes those of float16 in float32.
    """
    entry, terms = OPERATORS[op.name], _most_terms(op)
    if not (usual and entry.error and entry.family in ("reduction", "contraction")):
        return usual
    return partial(_of_like_terms, usual, entry.error, terms / 2 / sum_error(terms))


def _of_like_terms(usual: Bound, own: Bound, factor: float, op: Op, *arrays: Array) -> Array:
    return np.maximum(usual(op, *arrays), factor * own(op, *arrays))


def cancelling(kernel: Kernel) -> set[str]:
    """The results of additions that take away a term which they hold, as in (s + t) - s.

    What is left is a rounding error, which compensated sums rely on. These must round as written.
    """
    # For each sum: its terms, each with its sign and the sums that it has passed through.
    terms: dict[str, list[tuple[str, int, tuple[str, ...]]]] = {}
    strict: set[str] = set()
    for op in kernel.ops:
        if op.name not in (*_SUMS, "Neg") or len(op.inputs) > _DEEPEST:
            continue
        found = []
        for position, tensor in enumerate(op.inputs):
            sign = -1 if (op.name, position) in (("Sub", 1), ("Neg", 0)) else 1
            inner = [(tensor.name, 1, ()), *terms.get(tensor.name, ())]
            if tensor.is_constant:
                value = tensor.static_value
                inner = [(repr(abs(value)), 1 if value > 0 else -1, ())] if value else []
            found += [(name, sign * s, (*way, op.output.name)) for name, s, way in inner]
        for (name, sign, way), (other, its_sign, its_way) in combinations(found, 2):
            if name == other and sign != its_sign:
                strict.update(way, its_way)
        terms[op.output.name] = [term for term in found if len(term[2]) < _DEEPEST]
    return strict
