"""The items of a mapped schedule that stand for lines of source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from akgfix.akg.source.memory import Pointer
from akgfix.ir.cases import ALWAYS, Cases
from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Call, Const, Expr, Load, call, cast, select, walk
from akgfix.ir.index import Index, Var
from akgfix.mapping.schedule import Body, If, Item, Update, updating
from akgfix.mapping.source import Line, Way
from akgfix.poly.program import Access
from akgfix.prove.arithmetic.exact import Simplifier
from akgfix.prove.arithmetic.terms import Terms

_COMBINES = {
    **{"add": "add", "sub": "add", "mul": "mul"},
    **dict.fromkeys(("max", "fmax", "larger", "or"), "max"),
    **dict.fromkeys(("min", "fmin", "smaller", "and"), "min"),
}
Counters = Mapping[str, Index] | None  # as for a Line


@dataclass(frozen=True, slots=True)
class Reading:
    """An expression, and its loads with the conditions under which they happen."""

    value: Expr
    reads: tuple[Access, ...] = ()

    def converted(self, dtype: DType) -> Reading:
        return Reading(cast(self.value, dtype), self.reads)


def copy_of(pointer: Pointer) -> Reading:
    return Reading(pointer.load, (pointer.access("read"),))


def store(
    number: int,
    to: Pointer,
    reading: Reading | None,
    combine: str | None = None,
    update: Update = "plain",
    way: Way = "",
    counters: Counters = None,
) -> Item:
    """An update without a reading only touches its cell."""
    reading = reading and reading.converted(to.tensor.dtype)
    value, reads = (reading.value, reading.reads) if reading else (None, ())
    accesses = (*reads, *updating(to.access("write"), combine is not None))
    line = Line(
        *(f"line {number}", (), (), (), accesses, combine),
        number=number,
        value=value,
        way=way,
        counters=counters,
    )
    is_copy = not value or (isinstance(value, Load) and len(reads) == 1)
    return Item(line, {}, accesses, (1,) * len(accesses), transfer=is_copy, update=update)


def flag(
    number: int, cell: Pointer, test: Reading, raised: Reading, counters: Counters = None
) -> Item | None:
    """`if (test) cell = 1` takes the maximum of the cell and the test, in any order."""
    terms, dtype = Terms(), cell.tensor.dtype
    value = Simplifier(terms)(terms.rebuilt(cast(raised.value, dtype)))
    if not isinstance(value, Const) or not value.value > 0 or not test.reads:
        return None
    term = Reading(select(test.value, value, Const(0, dtype)), test.reads)
    return store(number, cell, term, "max", "atomic", "flag", counters)


def where(cases: Cases, body: Body, otherwise: Body = ()) -> Body:
    return body if cases == ALWAYS else (If(cases, body, otherwise),) if cases else otherwise


class Assignments:
    """Either reading of `cell = cell + term` is true, but a proof needs the one that was meant.

    It is an update if a loop around it comes back to the cell, and stores no new data there.
    """

    def __init__(self) -> None:
        self._refilled: set[tuple[str, Var]] = set()

    def refill(self, to: Pointer, loops: Sequence[Var]) -> None:
        self._refilled.update((to.tensor.name, loop) for loop in loops)

    def item(
        self,
        number: int,
        to: Pointer,
        reading: Reading,
        loops: Sequence[Var],
        counters: Counters = None,
        is_update: bool = False,
    ) -> Item:
        """`is_update` if the source says so."""
        name = to.tensor.name
        returns = (not to.offset.step(i.name) and (name, i) not in self._refilled for i in loops)
        if (is_update or any(returns)) and (found := _update(reading, to)):
            return store(number, to, found[1], found[0], counters=counters)
        self.refill(to, loops if reading.reads else ())
        return store(number, to, reading, counters=counters)


def _update(reading: Reading, cell: Pointer) -> tuple[str, Reading] | None:
    """The operation and the term, if the value is `cell op term`."""
    value, own = reading.value, cell.access("read")
    if not isinstance(value, Call) or value.function not in _COMBINES:
        return None

    def is_cell(node: Expr) -> bool:
        return isinstance(node, Load) and (node.tensor, node.point) == (own.tensor, own.point)

    for old, term in (value.args, value.args[::-1])[: 1 if value.function == "sub" else 2]:
        if is_cell(old) and not any(map(is_cell, walk([term]))):
            term = call("neg", term) if value.function == "sub" else term
            reads = tuple(read for read in reading.reads if read != own)
            return _COMBINES[value.function], Reading(term, reads)
    return None
