"""Check how a device shares an operator among cores, by lowering that very partition."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from akgfix.ir.graph import Kernel
from akgfix.mapping.ascend import Tiling
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.kernels import machine_for
from akgfix.plan.pins import to_the_letter
from akgfix.plan.planner import plan_of
from akgfix.poly.schedule import schedule_as_written
from akgfix.poly.statements import program_of
from akgfix.poly.tree import Band
from akgfix.support.errors import UnsupportedError
from akgfix.testing.execute import execute
from akgfix.testing.proofs import prove_claims
from akgfix.testing.verdict import NO_BACKEND, Execution, PartitionCheck
from akgfix.vectorize.analysis import Analysis
from akgfix.vectorize.decision import Vectorization, scalar


def partition_checks(
    analysis: Analysis, tilings: Iterable[Tiling], backend: str, seed: int, memory: int
) -> Iterator[PartitionCheck]:
    ops = {op.output.name: op for op in analysis.kernel.ops}
    for tiling in tilings:
        if tiling.partition:
            op = ops[tiling.output]
            op = replace(op, attrs={**op.attrs, "partition": tiling.partition})
            inputs = tuple(dict.fromkeys(t for t in op.inputs if not t.is_constant))
            kernel = Kernel(analysis.kernel.name, "aicore", inputs, op.outputs, (op,))
            schedule = schedule_as_written(program_of(kernel))
            exclusive = tiling.strategy == "determine"
            scalars = {s.name: scalar(s) for s in schedule.program.statements}
            written = Vectorization(schedule, analysis.target, scalars)
            proof = prove_claims(claiming_cores(written)) if exclusive else None
            execution = _run(kernel, written, backend, seed, memory, exclusive)
            yield PartitionCheck(tiling.output, tiling.strategy, proof, execution)


def _run(
    kernel: Kernel, written: Vectorization, backend: str, seed: int, memory: int, exact: bool
) -> Execution:
    if backend == "none":
        return NO_BACKEND
    try:
        plan = plan_of(written, machine_for(written.target, backend), to_the_letter(written))
        mapped = mapped_for(plan)
    except UnsupportedError as error:
        return Execution("skipped", str(error))
    return execute(kernel, plan, mapped, seed, memory, exact=exact, shrink=False)


def claiming_cores(written: Vectorization) -> Vectorization:
    """With the claim that its outermost loop, over cores, shares no element."""
    root = written.root
    if isinstance(root, Band):
        root = replace(root, members=(replace(root.members[0], coincident=True), *root.members[1:]))
    return replace(written, schedule=replace(written.schedule, root=root))
