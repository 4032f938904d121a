"""Fit a kernel into a memory budget, keeping every remainder that its vectors depend on."""

from __future__ import annotations

import math

from akgfix.ir.graph import Kernel
from akgfix.ops import OPERATORS
from akgfix.poly.resize import Axis, axes_of, resized, tensors_of


def footprint(kernel: Kernel) -> int:
    """About the bytes that a check needs: arguments twice, and NumPy's float64 temporaries."""
    arguments = sum(tensor.nbytes for tensor in (*kernel.inputs, *kernel.outputs))
    largest = max(tensor.size for tensor in tensors_of(kernel).values())
    # A contraction's cost is its products, which NumPy may hold all at once for a convolution.
    products = (
        math.isqrt(op.inputs[0].size * op.inputs[1].size * op.output.size)
        for op in kernel.ops
        if OPERATORS[op.name].family == "contraction"
    )
    return 2 * arguments + 24 * largest + sum(products) // 16


def shrunk(kernel: Kernel, budget: int, lanes: int) -> Kernel:
    """The kernel itself if it fits, and otherwise as near to fitting as its axes allow.

    The product of any axis with all those inside it keeps its remainder modulo `lanes`.
    """
    if footprint(kernel) <= budget:
        return kernel
    tensors, units, best = tensors_of(kernel), {}, kernel  # type: ignore[var-annotated]

    def modulus(axis: Axis) -> int:
        inner = (math.prod(tensors[name].shape[n:]) // axis.unit for name, n in axis.dimensions)
        return max(lanes // math.gcd(lanes, product) for product in inner)

    moduli = {axis: modulus(axis) for axis in axes_of(kernel)}
    while moduli and footprint(best) > budget:
        axis = max(moduli, key=lambda a: units.get(a, a.unit) / moduli[a])
        unit, step = units.get(axis, axis.unit), moduli[axis]
        smaller = max(unit // 2 // step, 2) * step + unit % step
        candidate = resized(kernel, {**units, axis: smaller}) if smaller < unit else None
        if candidate:
            units[axis], best = smaller, candidate
        else:
            del moduli[axis]
    return best
