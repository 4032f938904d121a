"""Which stored values are computed where they are read."""

from __future__ import annotations

from collections.abc import Mapping

from akgfix.ir.sizes import always_equal
from akgfix.plan.pins import MisfitError, Pins
from akgfix.plan.stages import Machine
from akgfix.poly.late_inline import Use, with_values_inlined
from akgfix.poly.program import Program, Statement
from akgfix.vectorize.decision import Vectorization

_FEW_READERS, _FEW_ACCESSES = 3, 5


def inlined_values(
    vectorization: Vectorization, regular: frozenset[str], machine: Machine, pins: Pins
) -> tuple[Program, Mapping[str, tuple[str, ...]]]:
    """The program that is left, and for each reader the statements that were inlined into it."""
    program, decisions = vectorization.program, vectorization.decisions

    def vectors(statement: Statement) -> tuple[int, int]:
        return decisions[statement.name].lanes, max(decisions[statement.name].widths)

    def is_allowed(use: Use) -> bool:
        names = {use.producer.name, use.reader.name}
        keeps_vectors = not use.producer.loops or vectors(use.producer) == vectors(use.reader)
        return names <= regular and (keeps_vectors or pins.decisions.isdisjoint(names))

    own = with_values_inlined(program, lambda use: is_allowed(use) and _pays(use, program, machine))
    listed = {reader: names for reader, names in (pins.inlined or {}).items() if names}
    if pins.inlined is None or own[1] == listed:
        return own

    def is_listed(use: Use) -> bool:
        return is_allowed(use) and use.producer.name in listed.get(use.reader.name, ())

    made = with_values_inlined(program, is_listed)
    if made[1] != listed:
        raise MisfitError("what `inlined` lists cannot all be inlined")
    return made


def _pays(use: Use, program: Program, machine: Machine) -> bool:
    """A temporary moves into the readers that want each element once.

    A value of inputs alone moves into any reader, which then waits for no other thread. On a CPU
    that is worth it only for a single value.
    """
    producer, name = use.producer, use.producer.write.tensor.name
    if len(program.users[name]) - 1 > _FEW_READERS and len(producer.accesses) > _FEW_ACCESSES:
        return False  # in a chain of such values, each would repeat the reads of all before it
    if use.is_one_to_one:
        return name not in program.results
    return use.is_of_inputs and (machine == "gpu" or always_equal(producer.box_size, 1))
