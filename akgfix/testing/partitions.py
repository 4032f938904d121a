"""Check how a device shares an operator among cores, by lowering that very partition."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from akgfix.ir.graph import Kernel
from akgfix.mapping.ascend import Tiling
from akgfix.poly.schedule import schedule_as_written
from akgfix.poly.statements import program_of
from akgfix.poly.tree import Band
from akgfix.testing.execute import execute
from akgfix.testing.proofs import prove_claims
from akgfix.testing.verdict import PartitionCheck
from akgfix.vectorize.analysis import Analysis
from akgfix.vectorize.plan import Plan, scalar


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
            plan = Plan(
                schedule, analysis.target, {s.name: scalar(s) for s in schedule.program.statements}
            )
            proof = prove_claims(claiming_cores(plan)) if exclusive else None
            execution = execute(kernel, plan, backend, seed, memory, exact=exclusive, shrink=False)
            yield PartitionCheck(tiling.output, tiling.strategy, proof, execution)


def claiming_cores(plan: Plan) -> Plan:
    """The plan with the claim that its outermost loop, over cores, shares no element."""
    root = plan.root
    if isinstance(root, Band):
        root = replace(root, members=(replace(root.members[0], coincident=True), *root.members[1:]))
    return replace(plan, schedule=replace(plan.schedule, root=root))
