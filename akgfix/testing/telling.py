"""Whether a run could have failed: a check that a constant would pass proves nothing."""

from __future__ import annotations

import math
from dataclasses import dataclass

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ops import overwritten
from akgfix.ops.meaning import written
from akgfix.testing.compare import ULPS, Reference, ulp
from akgfix.testing.landmarks import COMPARING
from akgfix.testing.marks import TESTS_OF_SPECIALS


@dataclass(slots=True)
class Span:
    """What all runs so far have asked of one result, where the reference is finite."""

    least: float = math.inf  # of the reference's values
    greatest: float = -math.inf
    low: float = -math.inf  # the constants from here to `high` would have passed
    high: float = math.inf
    has_infinities: bool = False

    @property
    def tells(self) -> bool:
        return self.low > self.high

    def add(self, reference: Reference, tensor: Tensor, judged: Array | None) -> None:
        """`judged` has the elements that were compared, if not all were."""
        with np.errstate(all="ignore"):
            for block, *arrays in reference.allowed(tensor):
                if self.tells:
                    return
                self.has_infinities |= bool(np.isinf(arrays[0]).any())
                where = np.isfinite(arrays[0]) & (True if judged is None else judged[block])
                value, low, high = (array[where].astype(np.float64) for array in arrays)
                if tensor.dtype.real.is_float:
                    low, high = (
                        low - ULPS * ulp(low, tensor.dtype),
                        high + ULPS * ulp(high, tensor.dtype),
                    )
                self.least = np.fmin.reduce(value, initial=self.least)
                self.greatest = np.fmax.reduce(value, initial=self.greatest)
                self.low = np.fmax.reduce(low, initial=self.low)
                self.high = np.fmin.reduce(high, initial=self.high)


def doubt(kernel: Kernel, name: str, span: Span, is_given: bool, finite_only: bool) -> str:
    """Why agreement on a result says nothing; or empty.

    Inputs that the user gave need not take every branch, and an infinity is an answer to them.
    """
    if span.tells:
        return ""
    is_constant = span.least == span.greatest
    if span.low <= 0 <= span.high and span.least <= span.greatest and (span.least or span.greatest):
        return f"zeros would pass for {name}, by its tolerance or as an open case"
    if is_given and (span.least <= span.greatest or (span.has_infinities and not finite_only)):
        return ""
    cone = _cone(kernel, name)
    if not cone:
        return ""
    if span.least > span.greatest:
        return f"the reference for {name} is never finite"
    if not is_constant:
        return f"a constant would pass the tolerance of {name}"
    if any(_has_sides(op, finite_only) for op in cone):
        return f"the reference for {name} is always {span.least:g}, so a branch may never be taken"
    return ""


def _has_sides(op: Op, finite_only: bool) -> bool:
    if op.name in TESTS_OF_SPECIALS:
        return op.inputs[0].dtype.is_float and not finite_only
    is_clamp = op.name in COMPARING and any(tensor.is_constant for tensor in op.inputs)
    is_test = op.output.dtype.kind == "bool" and op.inputs[0].dtype.kind != "bool"
    return is_clamp or is_test or op.name in ("Relu", "Clip")


def _cone(kernel: Kernel, name: str) -> list[Op]:
    """The operators behind a result whose own results depend on an input."""
    varying, moving = {tensor.name for tensor in kernel.inputs}, []
    for op in kernel.ops:
        read = op.inputs[1:] if op.is_assignment else () if op.name == "ZerosLike" else op.inputs
        if any(tensor.name in varying and not tensor.is_constant for tensor in read):
            varying.update(tensor.name for tensor in written(op))
            moving.append((op, read))
        else:
            varying.difference_update(tensor.name for tensor in overwritten(op))
    wanted, cone = {name} & varying, []
    for op, read in reversed(moving):
        if any(tensor.name in wanted for tensor in written(op)):
            cone.append(op)
            wanted.update(tensor.name for tensor in read)
    return cone
