"""Follow the values of the code back to its inputs. This is valid only where there is no race."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from akgfix.poly.program import Access
from akgfix.prove.events import Event, Site
from akgfix.prove.formula import Formula
from akgfix.prove.history import Seen, history_in_step
from akgfix.prove.source.folds import Addend, PathStep, folded, is_neutral
from akgfix.prove.source.leaves import Provenance, any_of, element_of, line_of
from akgfix.prove.source.meant import POSITION, Definition
from akgfix.prove.verdict import Cause, UnknownError


def moves_data(site: Site) -> bool:
    """An update without a term is there for the races alone."""
    return bool(site.item.sources) or not site.item.transfer


class Values:
    """Each is worked out once, on the variables of the event "x" of its site."""

    def __init__(
        self, sites: Sequence[Site], folds: Mapping[str, Definition], zeroed: Collection[str]
    ) -> None:
        self._history = history_in_step(filter(moves_data, sites))
        self._sites, self._folds, self._zeroed = sites, folds, zeroed
        self._seen: dict[tuple[Site, Access], Seen] = {}
        self._stored: dict[Site, Provenance | None] = {}  # None while it is worked out
        self._combines: dict[tuple[Site, Access], str | None] = {}

    def reads(self, tensor: str) -> bool:
        return any(read.tensor.name == tensor for site in self._sites for read in site.item.sources)

    def seen(self, reader: Event, read: Access) -> Seen:
        x, key = Event(reader.site, "x"), (reader.site, read)
        if key not in self._seen:
            self._seen[key] = self._history.seen(x, read, 0)
        return self._seen[key].retagged(x, reader)

    def stored(self, event: Event) -> Provenance:
        """What a line stores; for an update, its term."""
        x = Event(event.site, "x")
        if x.site not in self._stored:
            self._stored[x.site] = None
            self._stored[x.site] = self._computed(x)
        if not (value := self._stored[x.site]):
            raise _carried(x)
        return value.moved(x, event)

    def _computed(self, x: Event) -> Provenance:
        line, operands = line_of(x), [self.read(x, read) for read in x.item.sources]
        if x.item.transfer:
            return operands[0]
        value = any_of(
            [*operands, *(element_of(POSITION, x.happens, x.say(i)) for i in line.positions)]
        )
        recipe = hash((line.form, *(operand.recipes for operand in operands)))
        return replace(value, recipes=frozenset([recipe]))

    def read(self, x: Event, read: Access) -> Provenance:
        if combine := self.combine_behind(x, read):
            addends = list(self._addends(x, read, x.touches(read), combine, ()))
            return folded(x, x.touches(read), addends, combine, self._folds)
        seen = self.seen(x, read)
        pieces = [self.stored(w).where(step, w.position) for w, step in seen.last]
        if seen.unwritten:
            pieces.append(element_of(read.tensor.name, seen.unwritten, x.say(read.address)))
        value = any_of(pieces)
        if len(value.recipes) > 1 and not value.doubt:
            doubt = f"line {line_of(x).number} reads values of {read.tensor.name} that are computed"
            return replace(value, doubt=f"{doubt} in different ways")
        return value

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
        return not x.item.transfer or any(self._addends(x, x.item.sources[0], runs, combine, ()))

    def _addends(
        self, reader: Event, read: Access, given: Formula, combine: str, path: tuple[PathStep, ...]
    ) -> Iterator[Addend]:
        """Through copies and partial results, to the terms themselves."""
        seen, name = self.seen(reader, read), read.tensor.name
        is_cleared = name in self._zeroed and combine in ("add", "max")
        if not is_cleared and (way := given & seen.unwritten):
            value = element_of(name, reader.in_range, reader.say(read.address))
            yield Addend((*path, PathStep(None, False)), way, value)
        for w, step in seen.last + seen.added:
            write, way = w.item.write, given & step
            if is_neutral(line_of(w).constant, combine, write.tensor.dtype):
                continue
            if not way:
                continue
            if any(earlier.event and earlier.event.site is w.site for earlier in path):
                raise _carried(w)
            onward = (*path, PathStep(w, write.accumulator))
            if w.item.transfer and self.combine_behind(w, w.item.sources[0]) in (None, combine):
                yield from self._addends(w, w.item.sources[0], way, combine, onward)
            else:
                yield Addend(onward, way, self.stored(w))


def _carried(x: Event) -> UnknownError:
    reason = f"line {line_of(x).number} uses what it stored in an earlier iteration"
    return UnknownError(Cause.UNMODELLED, reason)
