"""Prove a schedule tree that is mapped to blocks and threads, on relations alone.

Parameters in the tree's filters name the block and the thread that run an instance. Blocks cannot
wait for each other. Threads of one block can, and barriers are not modelled: where threads
exchange values, the answer is "unknown".
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import islpy as isl

from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.ir.index import strides
from akgfix.poly.relations import coordinates, each, instance_text
from akgfix.prove.placement import Placement, Route, placements
from akgfix.prove.witness import Proof
from akgfix.support.deadlines import DeadlineError

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out


@dataclass(frozen=True, slots=True, eq=False)
class Touch:
    """A reference, as { S[...] -> [offset] } in its buffer."""

    statement: str
    buffer: str
    is_write: bool
    offsets: isl.Map


@dataclass
class Report:
    witnesses: list[Witness] = field(default_factory=list)
    repeated: dict[str, str] = field(default_factory=dict)  # statement: "blocks" or "threads"
    doubts: list[str] = field(default_factory=list)

    @property
    def proof(self) -> Proof:
        if self.witnesses:
            return Proof("refuted", tuple(self.witnesses))
        return Proof("unknown", reason=self.doubts[0]) if self.doubts else Proof("proved")


def offsets(relation: isl.Map, tensor: Tensor) -> isl.Map:
    rank = relation.dim(_OUT)
    cell = [f"a{axis}" for axis in range(rank)]
    total = " + ".join(f"{s}*{a}" for s, a in zip(strides(tensor.shape), cell, strict=False)) or "0"
    return relation.reset_tuple_id(_OUT).apply_range(
        isl.Map(f"{{ [{', '.join(cell)}] -> [{total}] }}")
    )


def _least(points: isl.Set) -> list[int] | None:
    return None if points.is_empty() else coordinates(points.lexmin().sample_point())


def _named(values: Sequence[int]) -> dict[str, int]:
    return {f"i{n}": value for n, value in enumerate(values)}


def _offset(touch: Touch, values: Sequence[int]) -> int:
    relation = touch.offsets
    for position, value in enumerate(values):
        relation = relation.fix_val(_IN, position, isl.Val(str(value)))
    return (_least(relation.range()) or [0])[0]


def _alone(check: str, touch: Touch, values: Sequence[int], problem: str) -> Witness:
    at, offset = _named(values), _offset(touch, values)
    place = f"{touch.buffer} at offset {offset}"
    message = f"{instance_text(touch.statement, at)} {problem.replace('PLACE', place)}"
    return Witness(check, message, touch.statement, at, touch.buffer, offset)


def _pair(check: str, first: Touch, second: Touch, pairs: isl.Map, problem: str) -> Witness | None:
    values = _least(pairs.wrap().flatten())
    if values is None:
        return None
    x, y = values[: pairs.dim(_IN)], values[pairs.dim(_IN) :]
    verbs = ["writes" if touch.is_write else "reads" for touch in (first, second)]
    offset = _offset(first, x)
    message = (
        f"{instance_text(first.statement, _named(x))} {verbs[0]} {first.buffer} at offset {offset} "
        f"and {instance_text(second.statement, _named(y))} then {verbs[1]} it, but {problem}"
    )
    return Witness(
        check,
        message,
        second.statement,
        _named(y),
        first.buffer,
        offset,
        first.statement,
        _named(x),
    )


def _differing(workers: isl.Map) -> isl.Map:
    space = workers.get_space().range()
    return isl.Map.lex_lt(space).union(isl.Map.lex_gt(space))


def _apart(a: isl.Map, b: isl.Map) -> isl.Map:
    """{ x -> y : some worker runs x and another runs y }"""
    if a.dim(_OUT) != b.dim(_OUT):
        return isl.Map.from_domain_and_range(a.domain(), b.domain())
    return a.apply_range(_differing(a)).apply_range(b.reverse())


def _unserved(pairs: isl.Map, a: isl.Map, b: isl.Map) -> isl.Map:
    """The pairs x -> y where some worker runs y without running x itself."""
    if a.dim(_OUT) != b.dim(_OUT):
        return pairs
    needs = pairs.range_map().apply_range(b)
    return needs.subtract(pairs.domain_map().apply_range(a)).domain().unwrap()


def _swapped(pairs: isl.Map, a: Route, b: Route) -> isl.Map:
    """The pairs x -> y that the tree runs y first."""
    tied = isl.UnionMap.from_map(pairs)
    late = tied.subtract(tied)
    for ours, theirs in zip(a, b, strict=False):
        if not isinstance(ours, int):
            x, y = ours.intersect_domain(tied.domain()), theirs.intersect_domain(tied.range())
            late = late.union(tied.intersect(x.lex_gt_union_map(y)))
            tied = tied.intersect(x.apply_range(y.reverse()))
        elif ours != theirs:
            late = late.union(tied) if ours > theirs else late
            break
    return late.project_out_all_params().extract_map(pairs.get_space())


def prove_mapping(
    source: isl.Schedule,
    mapped: isl.Schedule,
    touches: Sequence[Touch],
    reductions: Mapping[str, str],
    atomic: Collection[str],
    launched: tuple[int, int] = (1, 1),
) -> Report:
    """`source` has the program's own order, and `reductions` gives each update's buffer.

    Blocks combine their shares of the `atomic` buffers atomically. `launched` counts the real
    blocks and threads, where they are known.
    """
    report = Report()
    try:
        with nullcontext():
            placed = placements(mapped, launched)
            order = {m.get_tuple_name(_IN): m for m in each(source.get_map().get_map_list())}
            domains = {d.get_tuple_name(): d for d in each(source.get_domain().get_set_list())}
    except DeadlineError as error:
        return Report(doubts=[str(error)])
    prover = _Prover(report, placed, order, reductions, atomic)
    writes = [touch for touch in touches if touch.is_write and touch.statement in domains]
    for write in writes:
        others = [t for t in touches if t.buffer == write.buffer and t.statement in domains]
        try:
            with nullcontext():
                if prover.runs_once(write, domains[write.statement], others):
                    for other in others:
                        prover.conflicts(write, other)
                        if not other.is_write:
                            prover.conflicts(other, write)
        except DeadlineError as error:
            report.doubts.append(f"{error} on {write.statement}")
    return report


@dataclass(frozen=True, slots=True)
class _Prover:
    report: Report
    placed: Mapping[str, Placement]
    order: Mapping[str, isl.Map]
    reductions: Mapping[str, str]
    atomic: Collection[str]

    def refute(self, witness: Witness | None) -> bool:
        known = [(w.check, w.tensor) for w in self.report.witnesses]
        if witness and (witness.check, witness.tensor) not in known:
            self.report.witnesses.append(witness)
        return witness is not None

    def runs_once(self, write: Touch, domain: isl.Set, others: Sequence[Touch]) -> bool:
        name = write.statement
        place = self.placed.get(name)
        missed = domain.subtract(place.threads.domain()) if place else domain
        if (values := _least(missed)) is not None:
            self.refute(
                _alone("coverage", write, values, "is run by no thread, so PLACE misses it")
            )
            return False
        if not place:
            return False
        for workers, who in ((place.blocks, "blocks"), (place.threads, "threads")):
            twice = workers.intersect(workers.apply_range(_differing(workers))).domain()
            if (values := _least(twice)) is None:
                continue
            self.report.repeated.setdefault(name, who)
            updates = any(t.statement == name and not t.is_write for t in others)
            if name in self.reductions and write.buffer not in self.atomic:
                self.report.doubts.append(f"several {who} repeat the reduction {name}")
            elif updates:
                problem = f"updates PLACE from its old value, and several {who} each run it"
                self.refute(_alone("race", write, values, problem))
                return False
        return True

    def conflicts(self, first: Touch, second: Touch) -> None:
        s, t = first.statement, second.statement
        if s not in self.placed or t not in self.placed:
            return
        a, b = self.placed[s], self.placed[t]
        pairs = first.offsets.apply_range(second.offsets.reverse())
        pairs = pairs.intersect(self.order[s].lex_lt_map(self.order[t]))
        if pairs.is_empty():
            return
        if self.reductions.get(t) == second.buffer and (s == t or first.is_write):
            self._reduction(first, second, pairs)
            return

        # A reader is served by a copy of the writer in its own block; nothing else is harmless.
        flows = first.is_write and not second.is_write
        for ours, theirs, across_blocks in (
            (a.blocks, b.blocks, True),
            (a.threads, b.threads, False),
        ):
            apart = (
                _unserved(pairs, ours, theirs) if flows else pairs.intersect(_apart(ours, theirs))
            )
            if across_blocks:
                problem = "they run in different blocks, which do not wait for each other"
                if self.refute(_pair("race", first, second, apart, problem)):
                    return
            elif not apart.is_empty():
                self.report.doubts.append(f"threads share {first.buffer} through barriers")
        late = _swapped(pairs, a.route, b.route)
        self.refute(_pair("order", first, second, late, "AKG's tree runs them the other way round"))

    def _reduction(self, first: Touch, update: Touch, pairs: isl.Map) -> None:
        """Two steps of a reduction, or its init and a step."""
        a, b = self.placed[first.statement], self.placed[update.statement]
        if first.statement == update.statement and update.buffer not in self.atomic:
            problem = "different blocks hold those parts of the result, and nothing combines them"
            if self.refute(
                _pair("coverage", first, update, _unserved(pairs, a.blocks, b.blocks), problem)
            ):
                return
        if not _unserved(pairs, a.threads, b.threads).is_empty():
            self.report.doubts.append(
                f"AKG's reduction library combines {update.buffer} across threads"
            )
