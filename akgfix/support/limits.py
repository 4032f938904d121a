"""Limits on input, each far above real use. Past one, a kernel is refused at once."""

from akgfix.support.errors import UnsupportedError

FILE_BYTES = 64 << 20
NESTING = 64
OPERATORS = 20_000
RANK = 12
ELEMENTS = 1 << 48


def within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        shown = f"{amount:,}" if amount < 10**30 else "more than 10^30"
        raise UnsupportedError(f"{what} is {shown}, past the limit of {limit:,}")
