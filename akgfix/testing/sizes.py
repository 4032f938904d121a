"""The sizes at which a kernel with symbols is run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from akgfix.formats.reader import bound
from akgfix.formats.symbols import Binding, without_broadcasts
from akgfix.ir.graph import Kernel
from akgfix.ir.sizes import known, name_of, substituted, symbols_in
from akgfix.runtime.backends import Runner
from akgfix.support.errors import AkgfixError
from akgfix.testing.memory import footprint

Sizes = dict[str, int]
_MOST_BYTES = 48 << 20  # of one run. Larger sizes would only take longer
_UNITS = (64, 32, 16, 8, 4, 2)
_MOST_BROADCASTS = 4


def sizes_to_try(
    kernel: Kernel, runner: Runner, budget: int, with_zeros: bool = False
) -> Iterator[tuple[Sizes, Kernel]]:
    """All 1; multiples of the lanes; with remainders; both kinds; and operands that are broadcast.

    Symbols get different sizes where they may, so that one cannot pass for another.
    """
    formulas = without_broadcasts(kernel)
    free = symbols_in(formulas.values())

    def completed(values: list[int]) -> Sizes:
        given = dict(zip(free, values, strict=True))
        return {name: known(substituted(size, given.get)) for name, size in formulas.items()}

    def fitting(is_odd: list[bool]) -> Sizes:
        for unit in _UNITS:
            values = [
                unit + 3 + 2 * n if odd else unit * (1 + n % 2) for n, odd in enumerate(is_odd)
            ]
            with suppress(AkgfixError):  # it is past a limit
                static = bound(kernel, Binding(sizes := completed(values)))
                if footprint(static, runner.at(sizes)) <= min(budget, _MOST_BYTES):
                    break
        return completed(values)

    count = len(free)
    even, odd = fitting([False] * count), fitting([True] * count)
    found = [completed([1] * count), even, odd, fitting([n < count - 1 for n in range(count)])]
    tied = [name for name, size in formulas.items() if name_of(size) != name]
    tied = [*symbols_in(formulas[name] for name in tied), *tied]
    found += ({**even, name: 1} for name in tied[:_MOST_BROADCASTS])
    for empty in free if with_zeros else ():
        found.append(completed([0 if name == empty else 3 for name in free]))
    for values in dict.fromkeys(tuple(sizes.values()) for sizes in found):
        sizes = dict(zip(formulas, values, strict=True))
        with suppress(AkgfixError):  # not every operand can be broadcast by itself
            yield sizes, bound(kernel, Binding(sizes))
