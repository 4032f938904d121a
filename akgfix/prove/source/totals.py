"""The term of an accumulated value: what it starts with, a fold, and constants that are added.

Addends that are no fold of the composite's make a *tally*. That can never be proved, but if all
elements of each input are alike, counting them gives its value, and so perhaps a witness.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile

from akgfix.ir.dtypes import FLOAT16, INT64, DType
from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load, walk
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Var, point_of, ravel
from akgfix.ops.base import identity
from akgfix.prove.arithmetic.compare import Forms
from akgfix.prove.arithmetic.table import is_far
from akgfix.prove.arithmetic.terms import PLAIN_FOLDS, Terms
from akgfix.prove.events import Event, same_element
from akgfix.prove.formula import Formula, differ, formula
from akgfix.prove.races import same_allocation
from akgfix.prove.source.folds import Addend, matched
from akgfix.prove.source.leaves import (
    ANY,
    Case,
    Value,
    applied,
    line_of,
    merged,
    one_leaf,
    placeholder,
)
from akgfix.prove.source.meant import Fold
from akgfix.prove.verdict import Cause, UnknownError
from akgfix.support.deadlines import DeadlineError, within

TALLY = "tally"  # its operands are a placeholder for the reader's run, and those for its sources
_SECONDS = 2.0  # for counting the addends of one


@dataclass(frozen=True, slots=True)
class Tally:
    reader: Event
    addends: Sequence[Addend]
    combine: str
    dtype: DType

    @property
    def doubt(self) -> str:
        where = f"line {line_of(self.addends[0].updates[-1]).number}"
        if not any(addend.value.leaves for addend in self.addends):
            return f"the {PLAIN_FOLDS[self.combine]} of {where} gets a constant too"
        return (
            f"the {PLAIN_FOLDS[self.combine]} of {where} cannot be matched term by term with the "
            "composite's"
        )


class Totals:
    def __init__(
        self, forms: Forms, folds: Sequence[Fold], stored: Callable[[Event], Value]
    ) -> None:
        self.terms: Terms = forms.exact.terms
        self._forms, self._folds, self._stored = forms, folds, stored
        self.tallies: dict[str, Tally] = {}  # by the source of their first operand

    def is_neutral(self, term: Expr, combine: str) -> bool:
        value = self._forms.exact(term)
        return isinstance(value, Const) and value.value == identity(combine, value.dtype)

    def of(
        self, reader: Event, given: Formula, addends: Sequence[Addend], combine: str, dtype: DType
    ) -> Value:
        self._require_plain_flag(addends)
        starts = (a.value.through(a.way, a.variables) for a in addends if not a.updates)
        added = [a for a in addends if a.updates and not self.is_neutral(a.value.term, combine)]
        constants = [a for a in added if isinstance(self._forms.exact(a.value.term), Const)]
        varying = [addend for addend in added if addend not in constants]
        far = [a for a in constants if is_far(self._constant(a), combine, dtype)]
        parts: list[Value] = [[Case(a.value.term)] for a in far]
        if fold := self._fold(given, added, combine) if constants[len(far) :] else None:
            parts, constants = [[fold]], []  # as in the sum of a padded tensor
        elif varying:
            fold = self._fold(given, varying, combine)
            parts.insert(0, [fold or self._tally(reader, given, varying, combine, dtype)])
        if others := [addend for addend in constants if addend not in far]:
            parts.append([self._tally(reader, given, others, combine, dtype)])
        parts.append(merged(starts))
        holes: list[Expr] = [
            placeholder(self.terms, Coordinate(ZERO, dtype), n) for n in range(len(parts))
        ]
        pattern = reduce(lambda a, b: self.terms.call(combine, a, b), holes[1:], holes[0])
        return merged(applied(self.terms, pattern, dict(zip(holes, parts, strict=True))))

    def _require_plain_flag(self, addends: Sequence[Addend]) -> None:
        """Raising a flag is taking a maximum only if it starts at 0, and all raise it alike."""
        lines = [line_of(update) for addend in addends for update in addend.updates]
        if flag := next((line for line in lines if line.way == "flag"), None):
            starts = (addend.value.term for addend in addends if not addend.updates)
            heights = {line.raises_to for line in lines}
            if len(heights) > 1 or not all(self.is_neutral(start, "add") for start in starts):
                reason = f"line {flag.number} has a branch that data decides, which is not modelled"
                raise UnknownError(Cause.DATA, reason)

    def _constant(self, addend: Addend) -> float:
        value = self._forms.exact(addend.value.term)
        assert isinstance(value, Const)
        return value.value

    def _fold(self, given: Formula, addends: Sequence[Addend], combine: str) -> Case | None:
        for fold in sorted(self._folds, key=lambda fold: fold.combine != combine):
            if match := matched(given, addends, combine, fold, self._forms, self._stored):
                element = placeholder(self.terms, Load(fold.partition.tensor, (ZERO,)))
                function, chains = _way_of_adding(addends, combine, match.body.dtype)
                lengths = (self.terms.const(length, INT64) for length in chains)
                term = self.terms.call(function, match.body, element, *lengths)
                line = line_of(addends[0].updates[-1]).number
                return Case(self.terms.stored(term, line), {element: match.element})
        return None

    def _tally(
        self, reader: Event, given: Formula, addends: Sequence[Addend], combine: str, dtype: DType
    ) -> Case:
        runs = Tensor(f"tally {len(self.tallies)}", (1,), INT64)
        self.tallies[runs.name] = Tally(reader, addends, combine, dtype)
        leaves = dict(one_leaf(self.terms, Load(runs, (ZERO,)), given, _number(reader)).leaves)
        for addend in addends:
            for leaf, at in addend.value.through(addend.way, addend.variables).leaves.items():
                many = self.terms.moved(leaf, ANY)
                leaves[many] = leaves[many] | at if many in leaves else at
        return Case(self.terms.call(TALLY, *leaves, dtype=dtype), leaves)

    def tally_at(self, node: Expr) -> Tally | None:
        match node:
            case Call(function, (Load(tensor), *_)) if function == TALLY:
                return self.tallies[tensor.name]
        return None

    def counted(self, tally: Tally, run: int) -> Expr | None:
        """Its term in one run of its reader, where all elements of each input are alike."""
        parts = [addend.value.term for addend in tally.addends]
        nodes = list(walk(parts))
        if any(isinstance(node, Coordinate) or self.tally_at(node) for node in nodes):
            return None
        at = formula(f"{_number(tally.reader)} = {run}") & tally.reader.in_range
        try:
            counts = within(_SECONDS, lambda: [_count(addend, at) for addend in tally.addends])
        except DeadlineError:
            return None
        if None in counts:
            return None
        terms, dtype = self.terms, tally.dtype
        total = terms.const(identity(tally.combine, dtype), dtype)
        for addend, count in zip(tally.addends, counts, strict=True):
            leaves = addend.value.leaves
            first: dict[Expr, Expr] = {leaf: terms.moved(leaf, ZERO) for leaf in leaves}
            term = terms.rebuilt(addend.value.term, first.get)
            if any(line_of(update).way == "error" for update in addend.updates):
                term = terms.call("neg", term)
            if count:
                repeated = terms.repeated(tally.combine, term, count)
                total = terms.call(tally.combine, total, repeated)
        return total


def _number(event: Event) -> str:
    variables = event.site.variables
    return event.say(ravel(point_of(variables), [var.extent for var in variables]))


def _count(addend: Addend, at: Formula) -> int | None:
    """None if several threads race to store a partial result, of whom just one would count."""
    way, outer = addend.way & at, list[str]()
    for step in takewhile(lambda step: step.event is not addend.updates[-1], addend.path):
        own = step.event.position if step.event else []
        if not step.adds and way.count(outer + own) > way.count(outer):
            return None
        outer += own
    # The error that a compensated sum starts with counts once for each start.
    counted = [x for x in addend.updates if line_of(x).way != "error"]
    if len(counted) < len(addend.updates) and (start := addend.path[-1].event):
        counted.append(start)
    return way.count([name for event in counted for name in event.position])


def _way_of_adding(addends: Sequence[Addend], combine: str, dtype: DType) -> tuple[str, list[int]]:
    """The function of a fold, and for one in float16 its chains of additions."""
    if combine != "add" or not dtype.is_float:
        return PLAIN_FOLDS[combine], []
    if dtype == FLOAT16:
        levels = zip(*(list(_chains(addend)) for addend in addends), strict=False)
        chains = [sum(lengths) for lengths in levels]
        depths = {len(addend.updates) for addend in addends}
        if len(depths) > 1:  # they share no levels, so take all as one chain
            chains = [sum(length for addend in addends for length in _chains(addend))]
        if any(length > 1 for length in chains):
            return "half_sum", chains
    return "kahan_sum" if any(map(_carries_an_error, addends)) else "sum", []


def _carries_an_error(addend: Addend) -> bool:
    """One thread's compensated sum gets a second term before it is read."""
    events = [step.event for step in addend.path if step.event]
    for n, x in enumerate(events):
        if x in addend.updates and line_of(x).way == "compensated":
            loops = x.names(loop.var for loop in x.site.loops)
            inner = (name for event in events[n + 1 :] for name in event.variables)
            again = {name: f"{name}_next" for name in (*loops, *inner)}
            other = formula(differ((name, again[name]) for name in loops))
            if addend.way & addend.way.renamed(again) & other:
                return True
    return False


def _chains(addend: Addend) -> Iterator[int]:
    """For each of its updates from the innermost on, the most that one cell gets one by one."""
    for x in addend.updates[::-1]:
        is_chain = not line_of(x).way and x.item.update != "group"
        yield math.prod(v.static_extent for v in x.site.variables if is_chain and _varies(x, v))


def _varies(x: Event, var: Var) -> bool:
    """Among the runs that update one cell."""
    y, write = Event(x.site, "again"), x.item.write
    cell = *same_allocation(x, y, write.tensor.name), *same_element(x, write, y, write)
    return bool(x.happens & y.happens & formula(*cell, f"{x.name(var)} < {y.name(var)}"))
