"""From a Plan to the mapped schedule that is proved and printed."""

from __future__ import annotations

from akgfix.mapping.lower import lowered
from akgfix.mapping.schedule import MappedSchedule
from akgfix.passes.accumulators import narrow_accumulators
from akgfix.passes.forwarding import forward_stores
from akgfix.passes.index_width import narrow_indices
from akgfix.passes.registers import assign_registers, transpose_in_registers
from akgfix.passes.serial_loops import exit_early, keep_in_order
from akgfix.passes.streaming import stream_stores
from akgfix.plan.stages import Plan


def mapped_for(plan: Plan) -> MappedSchedule:
    return after_passes(lowered(plan), plan.followed)


def after_passes(mapped: MappedSchedule, plan: Plan) -> MappedSchedule:
    mapped = exit_early(narrow_accumulators(mapped))
    if plan.machine == "gpu":
        return narrow_indices(forward_stores(mapped))
    mapped = assign_registers(transpose_in_registers(keep_in_order(mapped)))
    return stream_stores(forward_stores(mapped), plan.streamed)
