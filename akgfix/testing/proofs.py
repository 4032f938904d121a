"""Ask the prover about a plan."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from akgfix.ir.findings import Witness
from akgfix.mapping.claims import as_claimed
from akgfix.mapping.schedule import MappedSchedule
from akgfix.plan.stages import Plan
from akgfix.poly.schedule import as_written
from akgfix.poly.tree import branch
from akgfix.prove.prover import prove, prove_each
from akgfix.prove.verdict import Proof, Subject, together
from akgfix.vectorize.decision import Vectorization, scalar


def prove_claims(vectorization: Vectorization, about: Subject = Subject.PLAN) -> Proof:
    claims = [(vectorization.program, one) for one in as_claimed(vectorization)]
    return together(about, prove_each(claims, about))


def _subject(plan: Plan) -> Subject:
    return Subject.CUDA if plan.machine == "gpu" else Subject.C


def prove_code(plan: Plan, mapped: MappedSchedule) -> Proof:
    """The specification is the kernel's statements, from before the planner has inlined any."""
    return prove(plan.followed.vectorization.program, mapped, _subject(plan))


def prove_plan(plan: Plan, mapped: MappedSchedule) -> Proof:
    """What its decisions claim, and then the mapped schedule that is printed."""
    decided = dict.fromkeys([plan.vectorization, plan.followed.vectorization])
    claims = [(one.program, claimed) for one in decided for claimed in as_claimed(one)]
    code = plan.followed.vectorization.program, mapped
    proofs = prove_each([*claims, code], _subject(plan), len(claims))
    proof = together(Subject.PLAN, proofs[:-1])
    proof = proof if proof.witnesses else together(_subject(plan), proofs)
    return once_per_filter(proof, plan.vectorization)


def once_per_filter(proof: Proof, vectorization: Vectorization) -> Proof:
    """With the first witness of each."""
    filters = vectorization.filters
    first: dict[int, Witness] = {}
    for witness in proof.witnesses:
        first.setdefault(filters.get(witness.statement, 0), witness)
    return replace(proof, witnesses=tuple(first[number] for number in sorted(first)))


def prove_groups(vectorization: Vectorization) -> Proof:
    """The kernel's `parallel_fusion` groups may run in any order, each as it is written."""
    program, schedule = vectorization.program, vectorization.schedule
    groups = groupby(program.statements, lambda statement: statement.segment)
    root = branch(False, (as_written(list(statements)) for _, statements in groups))
    decisions = {statement.name: scalar(statement) for statement in program.statements}
    written = replace(vectorization, schedule=replace(schedule, root=root, carried={}))
    return prove_claims(replace(written, decisions=decisions), Subject.GROUPS)
