"""What the caller finds in an argument after the launch: is all of it written, and with what?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index
from akgfix.poly.program import Access
from akgfix.prove.events import Event, Site, as_written
from akgfix.prove.formula import Formula, formula
from akgfix.prove.formula import Values as Point
from akgfix.prove.history import every_element
from akgfix.prove.source.counting import write_each_once
from akgfix.prove.source.leaves import Value, line_of
from akgfix.prove.source.values import Values
from akgfix.prove.source.witness import LineRun, Wording, least, run_of


@dataclass(frozen=True, slots=True)
class Piece:
    """Elements that get their values in one way."""

    event: Event  # whose variables say which element it is
    address: Index
    given: Formula
    value: Value


class WrittenResult:
    def __init__(
        self, tensor: Tensor, writers: Sequence[Site], values: Values, say: Wording
    ) -> None:
        self.tensor, self.writers, self.values, self.say = tensor, writers, values, say
        self.caller = Event(replace(as_written(every_element(tensor)), number=1), "x")
        self.read: Access = self.caller.item.accesses[0]

    @cached_property
    def _is_written_once(self) -> bool:
        plain = not any(site.item.write.accumulator for site in self.writers)
        return plain and write_each_once(self.writers, self.tensor.static_size)

    def is_written(self, declared: int) -> Witness | None:
        """`declared` is the line of the parameters, or 0 if the code has none."""
        if self._is_written_once:
            return None
        line = line_of(Event(self.writers[0], "x")).number if self.writers else declared
        seen = self.values.seen(self.caller, self.read)
        missed = seen.unwritten
        for w, step in seen.added:
            missed -= step.for_some(w.position)
        if not missed:
            return None
        here = least(missed, self.caller.say(self.read.address))["_here"]
        role = "stores to" if self.writers else "declares"
        message = f"line {line} {role} {self.tensor.name}, but " if line else ""
        message += f"no {self.say.worker} writes {self.say.element(self.tensor, here)}"
        return self.say.witness("coverage", message, LineRun(line), self.tensor, here)

    def pieces(self) -> Iterator[Piece]:
        caller, read = self.caller, self.read
        if self._is_written_once:
            for w in (Event(site, "x") for site in self.writers):
                yield Piece(w, w.item.write.address, w.happens, self.values.stored(w))
            return
        if self.values.combine_behind(caller, read):
            yield Piece(caller, read.address, caller.happens, self.values.read(caller, read))
            return
        seen = self.values.seen(caller, read)
        if seen.unwritten:
            as_it_was = self.values.as_it_was(caller, read, seen.unwritten)
            yield Piece(caller, read.address, seen.unwritten, [as_it_was])
        for w, step in seen.last:
            runs = step.for_some(caller.position)
            yield Piece(w, w.item.write.address, runs, self.values.stored(w))

    def writer_at(self, piece: Piece, at: Point) -> LineRun:
        """A run that stores the piece's element at that point; of line 0 if there is none."""
        if piece.event is not self.caller:
            return run_of(piece.event, at)
        seen = self.values.seen(self.caller, self.read)
        element = formula(f"{self.caller.say(piece.address)} = {at['_here']}")
        for w, step in seen.added + seen.last:
            if runs := step & element:
                return run_of(w, runs.least({}, w.position))
        return LineRun(0)
