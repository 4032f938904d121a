"""Fit a kernel into a memory budget, keeping every remainder that its vectors depend on."""

from __future__ import annotations

import math

from akgfix.ir.graph import Kernel
from akgfix.ops import OPERATORS
from akgfix.poly.resize import Axis, axes_of, resized, tensors_of
from akgfix.testing.memory import footprint

_PRODUCTS_PER_BYTE = 16


def _cost(kernel: Kernel) -> int:
    """Its memory, or for a contraction its time, which grows faster than its memory does."""
    products = sum(
        math.isqrt(op.inputs[0].size * op.inputs[1].size * op.output.size)
        for op in kernel.ops
        if OPERATORS[op.name].family == "contraction"
    )
    return max(footprint(kernel), products // _PRODUCTS_PER_BYTE)


def shrunk(kernel: Kernel, budget: int, lanes: int) -> Kernel:
    """The kernel itself if it fits, and otherwise as near to fitting as its axes allow.

    The product of any axis with all those inside it keeps its remainder modulo `lanes`.
    """
    if _cost(kernel) <= budget:
        return kernel
    tensors, best = tensors_of(kernel), kernel
    units: dict[Axis, int] = {}

    def modulus(axis: Axis) -> int:
        inner = (math.prod(tensors[name].shape[n:]) // axis.unit for name, n in axis.dimensions)
        return max(lanes // math.gcd(lanes, product) for product in inner)

    def halved(axis: Axis, groups: int) -> int:
        unit, step = units.get(axis, axis.unit), moduli[axis]
        return max(unit // 2 // step, groups) * step + unit % step

    moduli = {axis: modulus(axis) for axis in axes_of(kernel)}
    order = {axis: n for n, axis in enumerate(moduli)}
    # An axis keeps two full groups, so that one follows another, unless only one fits.
    for groups in (2, 1):
        axes = list(moduli)
        while axes and _cost(best) > budget:
            # The longest axis is halved. Of many, an eighth go at once, as a try is a whole kernel.
            axes.sort(key=lambda a: (-units.get(a, a.unit) / moduli[a], order[a]))
            steps = {axis: halved(axis, groups) for axis in axes[: len(axes) // 8 + 1]}
            # An axis of extent 1 has no loop, and the plan would no longer fit.
            possible = {a: unit for a, unit in steps.items() if 1 < unit < units.get(a, a.unit)}
            taken, best = _accepted(kernel, units, possible, best)
            units |= taken
            axes = [axis for axis in axes if axis in taken or axis not in steps]
    return best


def _accepted(
    kernel: Kernel, units: dict[Axis, int], steps: dict[Axis, int], best: Kernel
) -> tuple[dict[Axis, int], Kernel]:
    """The steps that leave a valid kernel, and that kernel."""
    if steps and (candidate := resized(kernel, units | steps)):
        return steps, candidate
    if len(steps) < 2:
        return {}, best
    pairs = list(steps.items())
    first, best = _accepted(kernel, units, dict(pairs[::2]), best)
    second, best = _accepted(kernel, units | first, dict(pairs[1::2]), best)
    return first | second, best
