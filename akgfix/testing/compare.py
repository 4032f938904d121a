"""Compare results with the NumPy meaning.

Arithmetic is reproducible bit for bit. Math functions and sums are not, and each such operator
states its error bound. To carry those bounds to the results, through cancellation and through
comparisons, the meaning is evaluated again with each such value moved by its bound.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Kernel, Op
from akgfix.ops import OPERATORS, observable
from akgfix.ops.meaning import evaluate
from akgfix.testing.verdict import Mismatch

ULPS = 2  # allowed on any float result, in its own dtype
# Fractions of the bound, and then random ones. Later operators round differently for each.
_SHIFTS = (1, -1, 1 / 2, -1 / 2, 1 / 4, -1 / 4, 1 / 8, -1 / 8)
_TRIALS = 24
_EPSILON = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23, "float64": 2.0**-52}
_SMALLEST = {
    "float16": 2.0**-24,
    "bfloat16": 2.0**-126,
    "float32": 2.0**-126,
    "float64": 2.0**-1022,
}


def _distance(a: Array, b: Array, dtype: DType) -> Array:
    """|a - b|: 0 between two NaNs or equal infinities, and infinite if only one is."""
    if dtype.kind == "bool":  # a byte that was never written is not true
        return (a.view(np.uint8) != b.view(np.uint8)).astype(np.float64)
    if dtype.is_integer:
        return (np.maximum(a, b) - np.minimum(a, b)).astype(f"u{dtype.size}").astype(np.float64)
    wide = np.complex128 if dtype.kind == "complex" else np.float64
    a, b = a.astype(wide), b.astype(wide)
    apart = np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, apart)


def _rounding(expected: Array, dtype: DType) -> Array:
    if not dtype.real.is_float:
        return 0
    size = np.nan_to_num(np.abs(expected).astype(np.float64), nan=0, posinf=0)
    return ULPS * (size * _EPSILON[dtype.real.name] + _SMALLEST[dtype.real.name])


def _bound(op: Op, reordered: bool) -> Callable[..., Array] | None:
    entry = OPERATORS[op.name]
    return (reordered and entry.order_error) or entry.error


def _disturbed(
    kernel: Kernel, inputs: Mapping[str, Array], trial: int, reordered: bool
) -> dict[str, Array]:
    rng = np.random.default_rng(trial)

    def adjust(op: Op, results: list[Array], operands: list[Array]) -> list[Array]:
        error, moved = _bound(op, reordered), list(results)
        bounds = error(op, results[0], *operands) if error else ()
        unit = _EPSILON["float64" if op.inputs[0].dtype.size == 8 else "float32"]
        for n, bound in enumerate(bounds if isinstance(bounds, tuple) else [bounds]):
            if np.asarray(results[n]).dtype.kind not in "biu":
                shift = (
                    _SHIFTS[trial] if trial < len(_SHIFTS) else rng.choice(_SHIFTS, np.shape(bound))
                )
                bound = np.nan_to_num(np.asarray(bound, np.float64), nan=0, posinf=0)
                moved[n] = results[n].astype(np.float64) + shift * unit * bound
        return moved

    return evaluate(kernel, inputs, adjust)


def compare(
    kernel: Kernel,
    inputs: Mapping[str, Array],
    expected: Mapping[str, Array],
    actual: Mapping[str, Array],
    exact: bool = False,
    reordered: bool = False,
) -> Mismatch | None:
    """The first element that lies outside its tolerance. `reordered` says that atomics made it."""
    with np.errstate(all="ignore"):
        open_cases = {}
        for tensor in observable(kernel):
            want, got = expected[tensor.name], actual[tensor.name].reshape(tensor.shape)
            if want.tobytes() != got.tobytes():
                excess = _distance(want, got, tensor.dtype) - (
                    0 if exact else _rounding(want, tensor.dtype)
                )
                open_cases[tensor] = (got, excess, excess > 0)
        inexact = not exact and any(_bound(op, reordered) for op in kernel.ops)
        for trial in range(_TRIALS * inexact):
            if not any(wrong.any() for _, _, wrong in open_cases.values()):
                break
            moved = _disturbed(kernel, inputs, trial, reordered)
            for tensor, (got, excess, wrong) in open_cases.items():
                other = moved[tensor.name]
                spread = _distance(expected[tensor.name], other, tensor.dtype)
                # Where the moved value is no longer finite, only that very value is excused.
                wrong &= ~(np.isfinite(spread) & (excess <= spread))
                wrong &= _distance(other, got, tensor.dtype) > _rounding(other, tensor.dtype)
    for tensor, (got, _, wrong) in open_cases.items():
        if wrong.any():
            index = tuple(map(int, np.unravel_index(np.argmax(wrong), wrong.shape)))
            shown = got.view(np.uint8) if tensor.dtype.kind == "bool" else got
            want = str(expected[tensor.name][index])
            return Mismatch(tensor.name, index, want, str(shown[index]), int(wrong.sum()))
    return None
