"""Seeded inputs that suit the operators which read them."""

from __future__ import annotations

import math

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ops import OPERATORS
from akgfix.ops.arguments import accumulators
from akgfix.ops.base import Interval
from akgfix.ops.blocks import blocks
from akgfix.ops.meaning import converted, evaluate

_ATTEMPTS = 4


def domains(kernel: Kernel) -> dict[str, Interval]:
    """What each operator asks of its operands, handed back to all that they are computed from."""
    wanted: dict[str, Interval] = {}
    for op in reversed(kernel.ops):
        required = OPERATORS[op.name].domains(op)
        for position, tensor in enumerate(op.inputs):
            interval = required.get(position) or wanted.get(op.output.name)
            if interval and not tensor.is_constant:
                low, high = wanted.get(tensor.name, interval)
                narrowed = max(low, interval[0]), min(high, interval[1])
                if narrowed[0] <= narrowed[1]:
                    wanted[tensor.name] = narrowed
    return wanted


def _draw(tensor: Tensor, interval: Interval | None, rng: np.random.Generator) -> Array:
    dtype, shape = tensor.dtype, tensor.shape
    if dtype.kind == "bool":
        return rng.integers(0, 2, shape, dtype=np.uint8).view(bool)
    if dtype.is_integer:
        low, high = interval or (-20, 20)
        low = max(math.ceil(low), int(dtype.lowest))
        high = max(min(math.floor(high), int(dtype.highest)), low)
        return rng.integers(low, high, shape, dtype=dtype.numpy, endpoint=True)
    low, high = interval or (-2, 2)
    real_shape = (*shape, 2) if dtype.kind == "complex" else shape
    values = rng.random(real_shape, np.float64 if dtype.real.size == 8 else np.float32)
    values *= high - low
    values += low
    # Some values coincide, so that ties and equalities occur.
    ties: Array = values.reshape(-1)[::5]
    for block in blocks(ties.shape) if values.size > 1 else ():
        ties[block] = np.clip(np.round(ties[block] * 2) / 2, low, high)
    if dtype.kind == "complex":
        return values.view(dtype.numpy).reshape(shape)
    return converted(values, dtype)


def finite_share(results: dict[str, Array]) -> float:
    """The least share of finite elements in any result."""
    shares = (
        sum(np.count_nonzero(np.isfinite(array[block])) for block in blocks(array.shape))
        / array.size
        for array in results.values()
        if array.size
    )
    return float(min(shares, default=1.0))


def draw(
    kernel: Kernel, rng: np.random.Generator | None = None, attempt: int = 0
) -> dict[str, Array]:
    """An array for each input. Later attempts use positive floats of differing magnitudes."""
    rng, wanted, zeroed = rng or np.random.default_rng(0), domains(kernel), accumulators(kernel)
    inputs = {}
    for tensor in kernel.inputs:
        interval = wanted.get(tensor.name)
        if attempt and tensor.dtype.is_float and (not interval or interval == (0.5, 2.0)):
            scale = 0.5 if attempt == 1 or tensor.size == 1 else rng.choice([0.05, 1.0])
            interval = (0.5 * scale, scale)
        inputs[tensor.name] = _draw(tensor, interval, rng)
        if tensor.name in kernel.weights and kernel.weights[tensor.name].shape == tensor.shape:
            inputs[tensor.name] = kernel.weights[tensor.name]
        elif tensor.name in zeroed:
            inputs[tensor.name][...] = 0
    return inputs


def sample(kernel: Kernel, seed: int) -> tuple[dict[str, Array], dict[str, Array]]:
    """Inputs, and the results of the NumPy meaning on them.

    A comparison of NaN with NaN says little. Where the operators' wishes do not avoid it, as in
    sqrt(a - b), inputs of differing magnitudes are tried, and the best attempt is kept.
    """
    rng, states, shares = np.random.default_rng(seed), [], []
    for attempt in range(_ATTEMPTS):
        states.append(rng.bit_generator.state)
        inputs = draw(kernel, rng, attempt)
        results = evaluate(kernel, inputs)
        shares.append(finite_share(results))
        if shares[-1] > 0.95:
            return inputs, results
        del inputs, results  # the best is drawn again, so that no two attempts are in memory
    best = shares.index(max(shares))
    rng.bit_generator.state = states[best]
    inputs = draw(kernel, rng, best)
    return inputs, evaluate(kernel, inputs)
