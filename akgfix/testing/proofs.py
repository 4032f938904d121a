"""Ask the prover about a plan."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from akgfix.ir.findings import Witness
from akgfix.mapping.backends import mapped_for
from akgfix.mapping.planned import as_planned
from akgfix.poly.schedule import as_written
from akgfix.poly.tree import branch
from akgfix.prove.prover import prove_each
from akgfix.prove.verdict import Proof, Subject, together
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.plan import Plan, scalar


def prove_claims(plan: Plan, about: Subject = Subject.PLAN) -> Proof:
    return together(about, prove_each(list(as_planned(plan)), about))


def prove_plan(plan: Plan, backend: str = "none") -> Proof:
    """What the plan claims, and then the mapped schedule that `backend` prints.

    Without a back end, that is the code for the plan's target. A filter has one witness at most.
    """
    if backend == "none":
        backend = "cuda" if plan.target.name == "cuda" else "c"
    claims = list(as_planned(plan))
    try:
        printed = [mapped_for(plan, backend)]
    except UnsupportedError:  # no code can be made; a run says why
        printed = []
    proofs = prove_each(claims + printed, Subject.PLAN)
    proof = together(Subject.PLAN, proofs[: len(claims)])
    if printed and not proof.witnesses:
        proof = together(Subject(backend), proofs)
    filters = plan.filters
    first: dict[int, Witness] = {}
    for witness in proof.witnesses:
        first.setdefault(filters.get(witness.statement, 0), witness)
    return replace(proof, witnesses=tuple(first[number] for number in sorted(first)))


def prove_groups(plan: Plan) -> Proof:
    """The kernel's `parallel_fusion` groups may run in any order, each as it is written."""
    program = plan.program
    groups = groupby(program.statements, lambda statement: statement.segment)
    root = branch(False, (as_written(list(statements)) for _, statements in groups))
    decisions = {statement.name: scalar(statement) for statement in program.statements}
    written = Plan(replace(plan.schedule, root=root, carried={}), plan.target, decisions)
    return prove_claims(written, Subject.GROUPS)
