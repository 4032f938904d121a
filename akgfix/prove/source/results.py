"""What the caller finds in an argument after the launch, against what the composite says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index
from akgfix.poly.program import Access
from akgfix.prove.events import Event, Site, as_written
from akgfix.prove.formula import Formula, formula
from akgfix.prove.history import every_element
from akgfix.prove.source.counting import write_each_once
from akgfix.prove.source.leaves import (
    AT,
    Leaves,
    Provenance,
    are_equal,
    beyond,
    element_of,
    leaves_of,
    line_of,
    unfolded,
)
from akgfix.prove.source.meant import POSITION, Definition, Need
from akgfix.prove.source.values import Values
from akgfix.prove.source.witness import LineRun, Wording, least, run_of
from akgfix.prove.verdict import Cause, UnknownError


@dataclass(frozen=True, slots=True)
class _ResultPiece:
    """Elements that get their values in one way."""

    event: Event  # whose variables say which element it is
    address: Index
    given: Formula
    value: Provenance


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
        """`declared` is the line of the parameters."""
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
        message = f"line {line} {role} {self.tensor.name}, but no thread writes "
        message += self.say.element(self.tensor, here)
        return self.say.witness("coverage", message, LineRun(line, (), ()), self.tensor, here)

    def depends_as_specified(
        self, specified: Definition, folds: Mapping[str, Definition], inputs: set[str]
    ) -> Witness | None:
        pieces = list(self._pieces())
        doubts = [piece.value.doubt for piece in pieces if piece.value.doubt]
        for piece in pieces:
            expected = leaves_of(
                specified.needing(Need.LIKELY).at(piece.address).operands, piece.event
            )
            if piece.value.doubt or not are_equal(piece.value.leaves, expected, piece.given):
                if witness := self._difference(piece, specified.at(piece.address), folds, inputs):
                    return witness
                doubts.append(
                    f"{self.tensor.name} gets its inputs by other ways than the composite's"
                )
        recipes = frozenset().union(*(piece.value.recipes for piece in pieces))
        if len(recipes) > 1 and not any(operand.guard for operand in specified.operands):
            doubts.append(f"the elements of {self.tensor.name} are computed in different ways")
        if specified.computes and recipes & {hash(name) for name in inputs} and len(recipes) == 1:
            doubts.append(f"{self.tensor.name} is a plain copy, which the composite's is not")
        if doubts:
            raise UnknownError(Cause.UNMODELLED, doubts[0])
        return None

    def _pieces(self) -> Iterator[_ResultPiece]:
        caller, read = self.caller, self.read
        if self._is_written_once:
            for w in (Event(site, "x") for site in self.writers):
                yield _ResultPiece(w, w.item.write.address, w.happens, self.values.stored(w))
            return
        if self.values.combine_behind(caller, read):
            yield _ResultPiece(caller, read.address, caller.happens, self.values.read(caller, read))
            return
        seen = self.values.seen(caller, read)
        if seen.unwritten:
            as_it_was = element_of(self.tensor.name, seen.unwritten, caller.say(read.address))
            yield _ResultPiece(caller, read.address, seen.unwritten, as_it_was)
        for w, step in seen.last:
            yield _ResultPiece(
                w, w.item.write.address, step.for_some(caller.position), self.values.stored(w)
            )

    def _difference(
        self,
        piece: _ResultPiece,
        specified: Definition,
        folds: Mapping[str, Definition],
        inputs: set[str],
    ) -> Witness | None:
        """AKG may have regrouped a reduction, so only the inputs themselves can refute."""

        def inputs_of(leaves: Leaves, least: Need) -> Leaves:
            return unfolded(leaves, {name: fold.needing(least) for name, fold in folds.items()})

        got = inputs_of(piece.value.leaves, Need.LIKELY)
        wanted, needed = (
            inputs_of(leaves_of(specified.needing(least).operands, piece.event), least)
            for least in (Need.NONE, Need.CERTAIN)
        )
        for source, points in beyond(got, wanted, piece.given):
            if source in inputs:
                problem = "depends on {}, but not in the composite"
                return self._witness("dependence", piece, source, points, problem)
            if source != POSITION:
                return self._witness(
                    "unwritten", piece, source, points, "depends on {}, which is unwritten"
                )
        if POSITION in wanted:  # it may select among the operands, in ways that AKG sees through
            return None
        for source, points in beyond(needed, got, piece.given):
            problem = "lacks {}, on which it depends in the composite"
            if not self.values.reads(source):
                problem += f"; no line reads {source}"
            return self._witness("dependence", piece, source, points, problem)
        return None

    def _witness(
        self, check: str, piece: _ResultPiece, source: str, points: Formula, problem: str
    ) -> Witness:
        first = least(points, piece.event.say(piece.address), piece.event)
        writer, at, here = piece.event, first, first["_here"]
        if writer is self.caller:
            seen = self.values.seen(writer, self.read)
            element = formula(f"{writer.say(piece.address)} = {here}")
            steps = ((w, step & element) for w, step in seen.added + seen.last)
            writer, step = next(((w, step) for w, step in steps if step), (writer, element))
            at = step.least({}, writer.position)
        run = LineRun(0, (), ()) if writer is self.caller else run_of(writer, at)
        name, operand = self.say.element(self.tensor, here), self.say.element(source, first[AT])
        subject = f"{run} stores {name}, which" if run.line else f"no thread writes {name}, so it"
        message = f"{subject} {problem.replace('{}', operand)}"
        return self.say.witness(check, message, run, self.tensor, here)
