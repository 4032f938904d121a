"""Limits on input, each far above real use. Past one, a kernel is refused at once."""

from akgfix.support.errors import UnsupportedError

FILE_BYTES = 64 << 20
NESTING = 64
JSON_VALUES = 8_000_000  # in one document. Real kernels of FILE_BYTES have about 5 million
# Past the spare ones, JSON with kernels in it has only so many values for each tensor that it has.
SPARE_VALUES, TENSOR_VALUES = 250_000, 64
EMPTY_KERNELS = 100  # pieces of a file that look like kernels, beyond the number of its tensors
OPERATORS = 20_000
RANK = 12
ELEMENTS = 1 << 48


def within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        shown = f"{amount:,}" if amount < 10**30 else "more than 10^30"
        raise UnsupportedError(f"{what} is {shown}, past the limit of {limit:,}")
