"""The values that the elements of a tensor may take, as ranges in the tensor's dtype."""

from __future__ import annotations

from dataclasses import dataclass

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Tensor
from akgfix.ops.blocks import Block


@dataclass(frozen=True, slots=True, eq=False)
class Enclosure:
    """Each element lies between `low` and `high`, or is NaN where `nan` says that it may be.

    An element that can only be NaN has NaN for both ends. The real and the imaginary part of a
    complex element each have a range.
    """

    low: Array
    high: Array
    nan: Array

    @classmethod
    def exactly(cls, array: Array) -> Enclosure:
        return cls(array, array, np.broadcast_to(False, array.shape))

    @classmethod
    def empty(cls, tensor: Tensor) -> Enclosure:
        """It holds no value until `include` adds one."""
        dtype, shape = tensor.dtype, tensor.shape
        if dtype.real.is_float:
            nothing = complex(np.nan, np.nan) if dtype.kind == "complex" else np.nan
            ends: tuple[complex, complex] = (nothing, nothing)
        else:
            ends = (dtype.highest, dtype.lowest)
        low, high = (np.full(shape, end, dtype.numpy) for end in ends)
        return cls(low, high, np.zeros(shape, bool))

    @property
    def is_exact(self) -> bool:
        return self.low is self.high

    def __getitem__(self, block: Block) -> Enclosure:
        """A view of some elements."""
        low = self.low[block]
        return Enclosure(low, low if self.is_exact else self.high[block], self.nan[block])

    def include(self, values: Array) -> None:
        """Widen the ranges in place. Only the code that made the enclosure calls this."""
        for low, high, value in zip(*map(real_parts, (self.low, self.high, values)), strict=True):
            is_zero = value == 0
            has_zeros = self.low.dtype.kind not in "biu" and is_zero.any()
            if has_zeros:  # -0 counts as less than 0, as a division tells them apart
                is_minus = is_zero & np.signbit(value)
                lowest, highest = (
                    is_minus | ((low == 0) & np.signbit(low)),
                    (is_zero & ~is_minus) | ((high == 0) & ~np.signbit(high)),
                )
            np.fmin(low, value, out=low)
            np.fmax(high, value, out=high)
            if has_zeros:
                low[lowest & (low == 0)], high[highest & (high == 0)] = -0.0, 0.0
        np.logical_or(self.nan, values != values, out=self.nan)

    def as_ranges(self) -> Enclosure:
        """One whose ends can be moved."""
        if not self.is_exact:
            return self
        return Enclosure(self.low.copy(), self.low.copy(), self.low != self.low)

    def narrow(self, values: Array | None, where: Array) -> None:
        """Leave only one value at some elements, or with None only the numbers, in place."""
        if values is not None:
            np.copyto(self.low, values, where=where)
            np.copyto(self.high, values, where=where)
        self.nan[where] = False

    def open(self, where: Array, dtype: DType) -> None:
        """Allow any value at some elements, in place."""
        self.low[where], self.high[where] = dtype.lowest, dtype.highest
        self.nan[where] = dtype.is_float

    def with_nan(self) -> Array:
        """NaN wherever it may be, and the low end elsewhere."""
        values = self.low.copy()
        for part in real_parts(values):
            part[self.nan] = np.nan
        return values


def real_parts(array: Array) -> tuple[Array, ...]:
    return (array.real, array.imag) if array.dtype.kind == "c" else (array,)
