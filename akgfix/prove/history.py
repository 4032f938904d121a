"""Where the value in a cell comes from.

A cell holds its last plain write, combined with the terms added to it since. Following transfers
back, that is a collection of origins: instances of statements, and elements as the kernel found
them. This is so only where there is no race.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from akgfix.ir.graph import Tensor
from akgfix.ir.index import constant, loops_over, point_of
from akgfix.mapping.schedule import each_of
from akgfix.poly.program import Access, Statement
from akgfix.prove.events import Event, Site, as_written, is_run_by, same_element
from akgfix.prove.formula import Formula, differ, equal, formula
from akgfix.prove.ordering import Ordering, earlier_in_program, earlier_in_step
from akgfix.prove.races import same_allocation
from akgfix.prove.verdict import Cause, UnknownError

_MOST_TRANSFERS = 12  # on the way of one value


@lru_cache(maxsize=256)
def every_element(tensor: Tensor) -> Statement:
    """A statement without a name that touches each element once, after all others."""
    loops = loops_over(tensor.shape)
    read = Access(tensor, "read", point_of(loops))
    return Statement("", loops, (), (constant(1 << 62),), (read, replace(read, mode="write")))


@dataclass(frozen=True, slots=True)
class Origin:
    """One part of a value, under the conditions of `way`."""

    event: Event  # the instance that made it; or of `every_element`, if nothing has written it
    way: Formula  # on the reader's variables and those below
    choices: tuple[str, ...] = ()  # other values for these are another part of the value
    hidden: tuple[str, ...] = ()  # other values for these are the same part, written again

    @property
    def source(self) -> Statement | Tensor:
        statement = self.event.site.statement
        return statement if statement.name else statement.write.tensor

    def includes(self, other: Origin) -> Formula:
        """Where the reader's value has the very instance that `other` is."""
        return is_run_by(other.event, self.event, self.way, self.choices + self.hidden)

    def retagged(self, prefix: str) -> Origin:
        """The same, with other names for its variables. Its event must be among them."""
        new = {name: f"_{prefix}{name[1:]}" for name in self.choices + self.hidden}
        return Origin(
            Event(self.event.site, prefix + self.event.tag),
            self.way.renamed(new),
            tuple(new[name] for name in self.choices),
            tuple(new[name] for name in self.hidden),
        )


def untouched(reader: Event, read: Access, given: Formula) -> Origin:
    x = Event(as_written(every_element(read.tensor)), reader.tag + "e")
    way = given & x.happens & formula(*same_element(x, x.item.write, reader, read))
    return Origin(x, way, hidden=tuple(x.position))


@dataclass(frozen=True, slots=True)
class Seen:
    """The writes that a read sees in its cell, each with the condition for that."""

    unwritten: Formula
    last: list[tuple[Event, Formula]]  # the plain write; several only if any may be the last
    added: list[tuple[Event, Formula]]

    def retagged(self, old: Event, new: Event) -> Seen:
        """What another event of the reader's site sees."""
        reader = dict(zip(old.position, new.position, strict=True))

        def moved(x: Event, step: Formula) -> tuple[Event, Formula]:
            y = Event(x.site, new.tag + "w")
            return y, step.renamed(dict(zip(x.position, y.position, strict=True)) | reader)

        last, added = ([moved(*write) for write in writes] for writes in (self.last, self.added))
        return Seen(self.unwritten.renamed(reader), last, added)


@dataclass(frozen=True, slots=True)
class History:
    """The writes of a program or of a mapped schedule, and their order."""

    writers: Mapping[str, Sequence[Site]]  # by tensor
    earlier: Callable[[Event, Event], Formula | None]  # None for never

    def seen(self, reader: Event, read: Access, depth: int) -> Seen:
        name, given = read.tensor.name, reader.touches(read)
        if depth > _MOST_TRANSFERS:
            raise UnknownError(Cause.UNMODELLED, f"{name} is copied back and forth in a loop")

        def writes(tag: str, adds: bool) -> Iterator[tuple[Event, Formula]]:
            for site in (s for s in self.writers.get(name, ()) if not s.excludes(reader.site)):
                x, write = Event(site, reader.tag + tag), site.item.write
                if _are_other_cells(write, read):
                    continue
                if write.accumulator == adds and (order := self.earlier(x, reader)) is not None:
                    cell = *same_allocation(x, reader, name), *same_element(x, write, reader, read)
                    if found := given & x.touches(write) & formula(*cell) & order:
                        yield x, found

        plain = list(writes("k", adds=False))

        def surviving(x: Event, found: Formula) -> Formula:
            for killer, kills in plain:
                order = self.earlier(x, killer)
                if order is not None and (dead := found & kills & order):
                    found -= dead.for_some(killer.variables)
            return found

        unwritten = given
        for killer, kills in plain:
            unwritten -= kills.for_some(killer.variables)
        if unwritten:
            self._require_no_leftover(reader, read, unwritten)
        last, added = (
            [(x, left) for x, found in writes("w", adds) if (left := surviving(x, found))]
            for adds in (False, True)
        )
        return Seen(unwritten, last, added)

    def _require_no_leftover(self, reader: Event, read: Access, unwritten: Formula) -> None:
        """A promoted buffer of unknown layout may keep what an earlier iteration left."""
        name = read.tensor.name
        scope = reader.site.scopes.get(name)
        if not scope or not scope.node.by_element:
            return
        for site in self.writers.get(name, ()):
            x, write = Event(site, reader.tag + "k"), site.item.write
            if not write.accumulator and (order := self.earlier(x, reader)) is not None:
                block = equal(zip(x.blocks, reader.blocks, strict=True))
                cell = formula(*block, *same_element(x, write, reader, read))
                loops = ((x.name(var), reader.name(var)) for var in scope.loops)
                if unwritten & x.touches(write) & cell & order & formula(differ(loops)):
                    reason = f"{name} is read where only an earlier iteration has written it"
                    raise UnknownError(Cause.UNMODELLED, reason)

    def origins(self, reader: Event, read: Access, seen: Seen, depth: int) -> Iterator[Origin]:
        if seen.unwritten:
            yield untouched(reader, read, seen.unwritten)
        for x, step in seen.last + seen.added:
            adds, runs = x.item.write.accumulator, tuple(x.position)
            if not x.item.transfer:
                yield Origin(x, step, choices=runs) if adds else Origin(x, step, hidden=runs)
                continue
            if x.item.sources and not adds and _is_ambiguous(x, step):
                reason = f"several threads store {read.tensor.name}, and terms are added to it"
                raise UnknownError(Cause.UNMODELLED, reason)
            for origin in self.moved_by(x, depth + 1):
                yield replace(origin, way=step & origin.way, choices=runs + origin.choices)

    def moved_by(self, transfer: Event, depth: int) -> Iterator[Origin]:
        for source in transfer.item.sources:
            each = tuple(transfer.names(filter(None, [each_of(source)])))
            for origin in self.origins(transfer, source, self.seen(transfer, source, depth), depth):
                yield replace(origin, choices=each + origin.choices)


def _are_other_cells(a: Access, b: Access) -> bool:
    """That is plain from their constant addresses, as in code that is unrolled."""
    is_constant = not any(index.terms or index.symbolic for index in (a.address, b.address))
    return is_constant and a.tensor.shape is b.tensor.shape and a.address != b.address


def _is_ambiguous(x: Event, step: Formula) -> bool:
    """More than one run of x may be the write that a reader sees."""
    new = {name: f"{name}_again" for name in x.position}
    return bool(step & step.renamed(new) & formula(differ(new.items())))


def program_history(statements: Sequence[Statement]) -> History:
    def earlier(x: Event, y: Event) -> Formula | None:
        order = earlier_in_program(x, y)
        return None if order is None else formula(order)

    return History(_by_written_tensor(map(as_written, statements)), earlier)


def mapped_history(sites: Sequence[Site], ordering: Ordering) -> History:
    def earlier(x: Event, y: Event) -> Formula | None:
        # The runs of one site may race harmlessly, and then none hides another.
        return ordering.before(x, y) if x.site is y.site else _in_step(x, y)

    return History(_by_written_tensor(sites), earlier)


def history_in_step(sites: Iterable[Site]) -> History:
    """For a schedule whose racing writes are known to store equal values."""
    return History(_by_written_tensor(sites), _in_step)


def _in_step(x: Event, y: Event) -> Formula | None:
    order = earlier_in_step(x, y)
    return None if order is None else formula(order)


def _by_written_tensor(sites: Iterable[Site]) -> dict[str, list[Site]]:
    found: dict[str, list[Site]] = {}
    for site in sites:
        found.setdefault(site.item.write.tensor.name, []).append(site)
    return found
