"""The filters that can be fused beyond their tree. The others run in the tree's own loops."""

from __future__ import annotations

from itertools import pairwise

from akgfix.ir.index import point_of, ravel
from akgfix.ir.sizes import nominal
from akgfix.plan.boxes import axis_dim
from akgfix.plan.pins import Pins
from akgfix.poly.program import Statement
from akgfix.vectorize import per_filter
from akgfix.vectorize.decision import Decision, Vectorization
from akgfix.vectorize.units import units_of


def regular_statements(vectorization: Vectorization, pins: Pins) -> frozenset[str]:
    """Those of the filters in which each statement is elementwise or a plain reduction.

    Fusing would mend an illegal axis or tree by the way, and a run must show that fault.
    """
    statements, decisions = vectorization.program.statements, vectorization.decisions
    others = {*pins.loops, *_on_illegal_axes(vectorization, pins)}
    for before, statement in pairwise([None, *statements]):
        assert statement
        decision = decisions[statement.name]
        if not _is_regular(statement, before) or not _has_plain_groups(statement, decision):
            others.add(statement.name)
        elif before and statement.is_reduction:
            init = decisions[before.name]
            if init.axis and (init.lanes != decision.lanes or decision.reassociates):
                others.add(statement.name)
    filters = vectorization.filters
    irregular = {filters[name] for name in others}
    return frozenset(name for name, number in filters.items() if number not in irregular)


def _on_illegal_axes(vectorization: Vectorization, pins: Pins) -> list[str]:
    if not pins.decisions:  # the per-filter policy picks none
        return []
    return [
        statement.name
        for unit in units_of(vectorization.root, vectorization.program.by_name)
        for statement in unit.statements
        if statement.name in pins.decisions
        if not per_filter.is_legal(unit, statement, vectorization)
    ]


def _is_regular(statement: Statement, before: Statement | None) -> bool:
    store, write = statement.store, statement.write
    if not store or statement.where or write.may or store.time:
        return False
    if any(nominal(loop.extent) < 2 for loop in statement.loops):
        return False
    own = [a for a in statement.accesses if a.tensor == write.tensor and not a.accumulator]
    if not statement.is_reduction:
        is_one_to_one = write.is_plain and len(write.address.loops) == len(statement.loops)
        return is_one_to_one and all(access.address == write.address for access in own)
    if own or not before or before.role != "init" or before.write.tensor != write.tensor:
        return False
    kept = [loop for loop in statement.loops if loop.name in write.address.loops]
    is_dense = write.address == ravel(point_of(kept), [loop.extent for loop in kept])
    return is_dense and before.fills_its_tensor


def _has_plain_groups(statement: Statement, decision: Decision) -> bool:
    """They start at 0 and leave a tail, along loops that are all reduced or all kept."""
    if not decision.axis:
        return True
    is_reduced = {name not in statement.write.address.loops for name in decision.axis}
    return (
        axis_dim(statement, decision.axis) is not None
        and is_reduced == {decision.reassociates}
        and decision.runs_tail
        and not decision.start
    )
