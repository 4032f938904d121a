"""From a Plan to its mapped schedule, before the passes."""

from __future__ import annotations

from akgfix.ir.sizes import known
from akgfix.mapping.buffers import Buffers
from akgfix.mapping.cpu import cpu_launches
from akgfix.mapping.gpu import gpu_launches
from akgfix.mapping.schedule import Allocate, Body, MappedSchedule, children
from akgfix.plan.stages import Plan
from akgfix.support.errors import UnsupportedError

_MOST_PRIVATE_BYTES = 1 << 20  # on a thread's stack. Only the tiles of a plan file come near it


def lowered(plan: Plan) -> MappedSchedule:
    plan = plan.followed
    buffers = Buffers(plan.program)
    launches = (gpu_launches if plan.machine == "gpu" else cpu_launches)(plan, buffers)
    needed = max((_private_bytes(launch.body) for launch in launches), default=0)
    if needed > _MOST_PRIVATE_BYTES:
        raise UnsupportedError(f"a thread would need {needed:,} bytes for its tiles")
    filters = plan.vectorization.filters
    return MappedSchedule(plan.program, plan.target, launches, filters, tuple(buffers.workspace))


def _private_bytes(body: Body) -> int:
    most = 0
    for node in body:
        tensors = node.tensors if isinstance(node, Allocate) and node.space == "private" else ()
        most = max(most, sum(known(t.nbytes) for t in tensors) + _private_bytes(children(node)))
    return most
