"""Seeded inputs of ordinary size, which suit the operators that read them."""

from __future__ import annotations

import math
from collections.abc import Mapping

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Tensor, ancestors, producers
from akgfix.ops import OPERATORS
from akgfix.ops.arguments import accumulators
from akgfix.ops.base import Interval
from akgfix.ops.blocks import blocks
from akgfix.ops.meaning import converted, evaluate
from akgfix.testing.marks import trap_in

_ATTEMPTS = 4
_APART = ((1, 4), (9, 24), (50, 120))  # ranges of integers whose differences are not zero


def domains(kernel: Kernel) -> dict[str, Interval]:
    """What each operator asks of its operands, handed back to all that they are computed from."""
    wanted: dict[str, Interval] = {}
    for op in reversed(kernel.ops):
        required = OPERATORS[op.name].domains(op)
        passed = wanted.get(op.output.name)
        if op.name == "Exp" and passed and passed[0] > 0:  # it is positive whatever its operand is
            passed = None
        for position, tensor in enumerate(op.inputs):
            interval = required.get(position) or passed
            if interval and not tensor.is_constant:
                low, high = wanted.get(tensor.name, interval)
                narrowed = max(low, interval[0]), min(high, interval[1])
                if narrowed[0] <= narrowed[1]:
                    wanted[tensor.name] = narrowed
    return wanted


def fixed_inputs(kernel: Kernel) -> set[str]:
    """Those that must keep ordinary values: indices, accumulators, a model's own weights."""
    needs = set(accumulators(kernel)) | kernel.weights.keys()
    for op in kernel.ops:
        entry = OPERATORS[op.name]
        indexes = entry.family in ("indexing", "layout")
        indices = [op.inputs[n] for n in entry.domains(op) if op.inputs[n].dtype.is_integer]
        needs.update(
            t.name
            for t in (op.inputs if not entry.takes_any_values else indices if indexes else ())
        )
    cone = (kernel.ops[n] for n in ancestors(kernel.ops, producers(kernel.ops), needs))
    return needs | {tensor.name for op in cone for tensor in op.inputs}


def ordinary(
    tensor: Tensor, interval: Interval | None, count: int, rng: np.random.Generator
) -> Array:
    """So many values for a tensor."""
    dtype = tensor.dtype
    if dtype.kind == "bool":
        return rng.integers(0, 2, count, dtype=np.uint8).view(bool)
    if dtype.is_integer:
        low, high = interval or (-20, 20)
        low = max(math.ceil(low), int(dtype.lowest))
        high = max(min(math.floor(high), int(dtype.highest)), low)
        return rng.integers(low, high, count, dtype=dtype.numpy, endpoint=True)
    low, high = interval or (-2, 2)
    values: Array = rng.random(
        count * dtype.size // dtype.real.size, "f8" if dtype.real.size == 8 else "f4"
    )
    values *= high - low
    values += low
    if tensor.size > 1:  # some values coincide, so that ties and equalities occur
        values[::5] = np.clip(np.round(values[::5] * 2) / 2, low, high)
    return values.view(dtype.numpy) if dtype.kind == "complex" else converted(values, dtype)


def fill(kernel: Kernel, arrays: Mapping[str, Array], seed: int, attempt: int = 0) -> None:
    """Later attempts use positive numbers of differing magnitudes.

    An input's magnitude and first value do not depend on any shape.
    """
    wanted, zeroed, fixed = domains(kernel), accumulators(kernel), fixed_inputs(kernel)
    for number, tensor in enumerate(kernel.inputs):
        array, interval = arrays[tensor.name], wanted.get(tensor.name)
        rng = np.random.default_rng([seed, attempt, number, *tensor.name.encode(errors="replace")])
        if attempt and (not interval or interval == (0.5, 2.0)):
            if tensor.dtype.is_float:
                scale = 0.5 if attempt == 1 or tensor.static_size == 1 else rng.choice([0.05, 1.0])
                interval = (0.5 * scale, scale)
            elif tensor.name not in fixed:
                interval = _APART[(attempt + number) % len(_APART)]
        if (
            tensor.name in kernel.weights
            and kernel.weights[tensor.name].shape == tensor.static_shape
        ):
            array[...] = kernel.weights[tensor.name]
        elif tensor.name in zeroed:
            array[...] = 0
        else:
            for block in blocks(tensor.static_shape):
                piece = array[block]
                piece[...] = ordinary(tensor, interval, piece.size, rng).reshape(piece.shape)


def blank(kernel: Kernel) -> dict[str, Array]:
    return {tensor.name: np.empty(tensor.shape, tensor.dtype.numpy) for tensor in kernel.inputs}


def draw(kernel: Kernel, seed: int = 0) -> dict[str, Array]:
    """An array for each input."""
    fill(kernel, inputs := blank(kernel), seed)
    return inputs


def finite_share(results: Mapping[str, Array]) -> float:
    """The least share of finite elements in any result."""
    shares = (
        sum(np.count_nonzero(np.isfinite(array[block])) for block in blocks(array.shape))
        / array.size
        for array in results.values()
        if array.size
    )
    return float(min(shares, default=1.0))


def best_attempt(kernel: Kernel, inputs: Mapping[str, Array], seed: int) -> int:
    """The one with the most finite results. It leaves that attempt's values in `inputs`.

    The operators' wishes do not avoid every NaN, as in sqrt(a - b), nor every division by zero.
    """
    shares = []
    for attempt in range(_ATTEMPTS):
        fill(kernel, inputs, seed, attempt)
        shares.append(-1 if trap_in(kernel, inputs) else finite_share(evaluate(kernel, inputs)))
        if shares[-1] > 0.95:
            return attempt
    fill(kernel, inputs, seed, best := shares.index(max(shares)))
    return best


def sample(kernel: Kernel, seed: int) -> tuple[dict[str, Array], dict[str, Array]]:
    """Ordinary inputs, and the results of the reference on them."""
    best_attempt(kernel, inputs := blank(kernel), seed)
    return inputs, evaluate(kernel, inputs)
