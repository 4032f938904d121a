"""What the prover is given for a band: its statements as a program, with a launch of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from akgfix.akg.cuda.workers import SHARED_BLOCK_NAME
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.launch import Workers, launch_under
from akgfix.akg.tuning.settings import Setting
from akgfix.akg.tuning.tiles import Tiled
from akgfix.ir.index import ZERO, Var, constant, point_of
from akgfix.ir.sizes import always_equal
from akgfix.ir.targets import TARGETS
from akgfix.mapping.schedule import Body, Launch, Loop, MappedSchedule, instance
from akgfix.poly.program import Program, Statement
from akgfix.prove.verdict import Cause, UnknownError

NEEDS_THE_TREE = "how AKG maps and combines this reduction shows only with --akg"


def under_setting(
    band: TunableBand, members: Sequence[Tiled], setting: Setting, lanes: int
) -> MappedSchedule:
    """It raises UnknownError where AKG may map the band otherwise than the setting says."""
    named = [member.block for member in members if member.block != "-"]
    if len(set(named)) < len(named):
        raise UnknownError(Cause.UNMODELLED, SHARED_BLOCK_NAME)
    if all(member.thread == "-" for member in members) and math.prod(setting.block) > 1:
        raise UnknownError(Cause.UNMODELLED, "dim names no thread, so AKG picks the threads")
    if not all(band.coincident) and not _suits_the_library(band, members, setting.block):
        raise UnknownError(Cause.UNMODELLED, NEEDS_THE_TREE)
    band = _as_a_program(band)
    blocks = Workers.by_dimension("_b", setting.grid)
    threads = Workers.by_dimension("_t", setting.block)
    launch = launch_under([(band, members)], blocks, threads, lanes, with_scratch=False)
    return _schedule(band, launch)


def under_any_tiling(band: TunableBand) -> MappedSchedule:
    """Every iteration on another thread, which is the least order that AKG's own tiles can give."""
    band = _as_a_program(band)
    mapped = {loop.name: Var(f"_{loop.name}", loop.extent) for loop in band.loops}
    binding = {name: var.index for name, var in mapped.items()}
    body: Body = tuple(instance(statement, binding) for statement in band.statements)
    for var in reversed(mapped.values()):
        body = (Loop(var, "parallel", body),)
    return _schedule(band, Launch(body))


def _as_a_program(band: TunableBand) -> TunableBand:
    """AKG's program runs each statement whole, in turn. A sum gets its init back."""
    statements = [
        replace(statement, time=(constant(n), *point_of(band.loops)))
        for n, statement in enumerate(band.statements, 1)
    ]
    if not all(band.coincident):
        (update,) = statements
        result = replace(update.write, accumulator=False)
        init = Statement(
            f"{update.name}_init",
            loops=band.loops[:1],
            where=(),
            time=(ZERO,),
            accesses=(result,),
            role="init",
        )
        statements = [init, update]
    return replace(band, statements=tuple(statements))


def _schedule(band: TunableBand, launch: Launch) -> MappedSchedule:
    buffers = {a.tensor.name: a.tensor for s in band.statements for a in s.accesses}
    results = frozenset(s.write.tensor.name for s in band.statements)
    program = Program(band.statements, buffers, results)
    filters = dict.fromkeys(program.by_name, band.filter)
    return MappedSchedule(program, TARGETS["cuda"], (launch,), filters)


def _suits_the_library(band: TunableBand, members: Sequence[Tiled], block: Sequence[int]) -> bool:
    """One sum of rows or columns, with its threads along the axes that the library assumes."""
    if len(band.statements) != 1 or band.coincident != (True, False) or len(block) > 2:
        return False
    (update,), (kept, reduced) = band.statements, members
    # The library combines along x if the terms lie side by side in memory, and else along y.
    steps = {read.address.step(reduced.loop.name) for read in update.accesses[:-2]} - {0}
    side_by_side = {always_equal(step, 1) for step in steps}
    if len(side_by_side) != 1:
        return False
    along = 0 if True in side_by_side else 1
    across = 1 - along
    others = block[across] if across < len(block) else 1
    return (
        bool(update.combine)
        and reduced.thread == f"t{along}"
        and (kept.thread == f"t{across}" or (kept.thread == "-" and others == 1))
        and others <= kept.tile
        and (reduced.tiles == 1 or reduced.block != "-")
        and kept.block != "-"
    )
