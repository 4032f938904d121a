"""Run a plan, and compare what it computes with the NumPy meaning."""

from __future__ import annotations

from akgfix.ir.graph import Kernel
from akgfix.ops import observable
from akgfix.poly.dependences import dependences_of
from akgfix.poly.resize import tensors_of
from akgfix.poly.schedule import Schedule
from akgfix.poly.statements import program_of
from akgfix.runtime.backends import runner_for
from akgfix.runtime.host import FaultError
from akgfix.support.errors import AkgfixError
from akgfix.testing.compare import compare
from akgfix.testing.inputs import finite_share, sample
from akgfix.testing.shrink import footprint, shrunk
from akgfix.testing.verdict import Execution
from akgfix.vectorize.plan import Plan
from akgfix.vectorize.plan_file import read_plan, write_plan

_OVERDRAFT = 4  # a kernel that cannot shrink enough still runs within this many budgets


def transplanted(plan: Plan, kernel: Kernel) -> Plan:
    """The same tree and decisions, for the same kernel on other shapes."""
    program = program_of(kernel)
    blank = Schedule(program, dependences_of(program), plan.root, {})
    return read_plan(write_plan(plan, kernel.name), blank, plan.target)


def _temporaries(plan: Plan) -> int:
    program = plan.program
    written = {statement.write.tensor for statement in program.statements}
    return sum(tensor.nbytes for tensor in written if tensor.name not in program.results)


def execute(
    kernel: Kernel,
    plan: Plan,
    backend: str,
    seed: int,
    memory: int,
    exact: bool = False,
    shrink: bool = True,
) -> Execution:
    if backend == "none":
        return Execution("skipped", "the backend is none")
    lanes = max(decision.lanes for decision in plan.decisions.values())
    small = shrunk(kernel, memory << 20, lanes) if shrink else kernel
    needed = footprint(small) + (small is kernel) * _temporaries(plan) >> 20
    if needed > _OVERDRAFT * memory:
        return Execution("skipped", f"it needs {needed} MB at its smallest; raise --memory")
    changed = None
    if small is not kernel:
        before, arguments = tensors_of(kernel), (*small.inputs, *small.outputs)
        changed = {t.name: t.shape for t in arguments if t.shape != before[t.name].shape}
        try:
            plan = transplanted(plan, small)
        except AkgfixError:
            return Execution("skipped", "the plan does not fit a shrunk shape; raise --memory")
    try:
        runner = runner_for(plan, small.name, backend)
        inputs, expected = sample(small, seed)
        actual, place = runner.run(inputs, observable(small))
    except AkgfixError as error:
        return Execution("skipped", str(error))
    except FaultError as fault:
        return Execution("mismatch", str(fault), None, changed, place=runner.place)
    if mismatch := compare(small, inputs, expected, actual, exact, runner.reorders):
        return Execution("mismatch", str(mismatch), mismatch, changed, place=runner.place)
    return Execution("match", shrunk=changed, finite=finite_share(expected), place=place)
