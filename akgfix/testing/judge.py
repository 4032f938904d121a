"""Prove a plan and run it: both on the one mapped schedule that its code is printed from."""

from __future__ import annotations

from akgfix.ir.graph import Kernel
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.stages import Plan
from akgfix.prove.verdict import Proof
from akgfix.support.errors import AkgfixError, UnsupportedError
from akgfix.testing.execute import execute
from akgfix.testing.proofs import once_per_filter, prove_claims, prove_plan
from akgfix.testing.verdict import NO_BACKEND, Execution
from akgfix.vectorize.decision import Vectorization


def judged(
    kernel: Kernel,
    vectorization: Vectorization,
    plan: Plan | AkgfixError,
    runs: bool,
    seed: int = 0,
    memory: int = 256,
) -> tuple[Proof, Execution]:
    """Where no code can be made, only the claims of the decisions are proved."""
    try:
        mapped = mapped_for(plan) if isinstance(plan, Plan) else None
    except UnsupportedError as error:
        plan, mapped = error, None
    if not mapped or not isinstance(plan, Plan):
        proof = once_per_filter(prove_claims(vectorization), vectorization)
        return proof, Execution("skipped", str(plan)) if runs else NO_BACKEND
    execution = execute(kernel, plan, mapped, seed, memory) if runs else NO_BACKEND
    return prove_plan(plan, mapped), execution
