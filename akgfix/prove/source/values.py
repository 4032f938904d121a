"""Follow the values of the code back to its inputs. This is valid only where there is no race."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Const, Expr, Load
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO
from akgfix.poly.program import Access
from akgfix.prove.arithmetic.compare import Forms
from akgfix.prove.arithmetic.terms import Leaf, address_of, leaves_in
from akgfix.prove.events import Event, Site
from akgfix.prove.formula import Formula
from akgfix.prove.history import Seen, history_in_step
from akgfix.prove.source.folds import Addend, PathStep
from akgfix.prove.source.leaves import (
    EVERYWHERE,
    Case,
    Value,
    applied,
    by_indices,
    line_of,
    merged,
    one_leaf,
)
from akgfix.prove.source.meant import Specification
from akgfix.prove.source.totals import Totals
from akgfix.prove.verdict import Cause, UnknownError


def moves_data(site: Site) -> bool:
    """An update without a term is there for the races alone."""
    return bool(site.item.sources) or not site.item.transfer


class Values:
    """Each is worked out once, on the variables of the event "x" of its site.

    `inputs` have the dtypes of the composite, where the code may keep a bool in a char.
    """

    def __init__(
        self,
        sites: Sequence[Site],
        specification: Specification,
        inputs: Mapping[str, Tensor],
        zeroed: Collection[str],
    ) -> None:
        self.terms, self.forms = specification.terms, Forms(specification.terms)
        self.totals = Totals(self.forms, specification.folds, self.stored)
        self._history = history_in_step(filter(moves_data, sites))
        self._sites, self._inputs, self._zeroed = sites, inputs, zeroed
        self._seen: dict[tuple[Site, Access], Seen] = {}
        self._stored: dict[Site, Value | None] = {}  # None while it is worked out
        self._combines: dict[tuple[Site, Access], str | None] = {}

    def reads(self, tensor: str) -> bool:
        return any(read.tensor.name == tensor for site in self._sites for read in site.item.sources)

    def seen(self, reader: Event, read: Access) -> Seen:
        x, key = Event(reader.site, "x"), (reader.site, read)
        if key not in self._seen:
            self._seen[key] = self._history.seen(x, read, 0)
        return self._seen[key].retagged(x, reader)

    def stored(self, event: Event) -> Value:
        """What a line stores; for an update, its term."""
        x = Event(event.site, "x")
        if x.site not in self._stored:
            self._stored[x.site] = None
            self._stored[x.site] = self._computed(x)
        if (value := self._stored[x.site]) is None:
            raise _carried(x)
        return [case.moved(x, event) for case in value]

    def _computed(self, x: Event) -> Value:
        if x.item.transfer:
            return self.read(x, x.item.sources[0])
        line, terms, cases = line_of(x), self.terms, list[Case]()
        assert line.value
        written = self.forms.exact(terms.rebuilt(line.value))
        branches = list(by_indices(self.forms.exact, written, x, x.happens))
        operands: dict[Leaf, Value] = {}
        for pattern, where in branches:
            for leaf in (leaf for leaf in leaves_in(pattern) if leaf not in operands):
                if isinstance(leaf, Load):
                    operands[leaf] = self.read(x, Access(leaf.tensor, "read", leaf.point))
                else:
                    operands[leaf] = [one_leaf(terms, leaf, x.happens, x.say(address_of(leaf)))]
            own: dict[Expr, Value] = {leaf: operands[leaf] for leaf in leaves_in(pattern)}
            marked = terms.stored(pattern, line.number)
            cases += applied(terms, marked, own, where if branches[1:] else EVERYWHERE)
        return merged(cases)

    def read(self, x: Event, read: Access) -> Value:
        dtype, given = read.tensor.dtype, x.touches(read)
        if combine := self.combine_behind(x, read):
            addends = list(self._addends(x, read, given, combine, ()))
            return self.totals.of(x, given, addends, combine, dtype)
        seen = self.seen(x, read)
        cases = [
            self._as(case.through(step, w.position), dtype)
            for w, step in seen.last
            for case in self.stored(w)
            if case.where is EVERYWHERE or case.among(step)
        ]
        if seen.unwritten:
            cases.append(replace(self.as_it_was(x, read, seen.unwritten), where=seen.unwritten))
        return merged(cases)

    def as_it_was(self, x: Event, read: Access, points: Formula) -> Case:
        tensor = self._inputs.get(read.tensor.name, read.tensor)
        leaf = one_leaf(self.terms, Load(tensor, (ZERO,)), points, x.say(read.address))
        return self._as(leaf, read.tensor.dtype)

    def _as(self, case: Case, dtype: DType) -> Case:
        return replace(case, term=self.terms.call("cast", case.term, dtype=dtype))

    def combine_behind(self, reader: Event, read: Access) -> str | None:
        """The operation, if a read sees an accumulator or a copy of one."""
        key = reader.site, read
        if key not in self._combines:
            self._combines[key] = None
            seen = self.seen(reader, read)
            found = {w.site.statement.combine for w, _ in seen.added} or {
                self.combine_behind(w, w.item.sources[0]) for w, _ in seen.last if w.item.transfer
            } - {None}
            if len(found) > 1:
                reason = f"{read.tensor.name} is accumulated with several operations"
                raise UnknownError(Cause.UNMODELLED, reason)
            self._combines[key] = next(iter(found), None)
        return self._combines[key]

    def adds_something(self, x: Event, runs: Formula) -> bool:
        """Some of these runs of an update add more than the neutral element."""
        combine = line_of(x).combine
        assert combine
        addends = self._addends(x, x.item.sources[0], runs, combine, ()) if x.item.transfer else ()
        is_idle = all(self.totals.is_neutral(a.value.term, combine) for a in addends)
        return not x.item.transfer or not is_idle

    def _addends(
        self, reader: Event, read: Access, given: Formula, combine: str, path: tuple[PathStep, ...]
    ) -> Iterator[Addend]:
        """Through copies and partial results, to the terms themselves."""
        seen, dtype = self.seen(reader, read), read.tensor.dtype
        if way := given & seen.unwritten:
            value = self.as_it_was(reader, read, reader.in_range)
            if read.tensor.name in self._zeroed:
                value = Case(self.terms.const(0, dtype))
            yield Addend((*path, PathStep(None, False)), way, value)
        for w, step in seen.last + seen.added:
            write, way, own = w.item.write, given & step, line_of(w).value
            onward = (*path, PathStep(w, write.accumulator))
            is_inner = any(step.adds for step in onward)
            if is_inner and isinstance(own, Const) and self.totals.is_neutral(own, combine):
                continue
            if not way:
                continue
            if any(earlier.event and earlier.event.site is w.site for earlier in path):
                raise _carried(w)
            if w.item.transfer and self.combine_behind(w, w.item.sources[0]) in (None, combine):
                yield from self._addends(w, w.item.sources[0], way, combine, onward)
                continue
            for case in self.stored(w):
                if case.where is EVERYWHERE or case.among(way):
                    value = replace(self._as(case, dtype), where=EVERYWHERE)
                    yield Addend(onward, case.among(way), value)


def _carried(x: Event) -> UnknownError:
    reason = f"line {line_of(x).number} uses what it stored in an earlier iteration"
    return UnknownError(Cause.UNMODELLED, reason)
