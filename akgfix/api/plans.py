"""An analysis whose plan is for a back end, or is that of a file."""

from __future__ import annotations

from dataclasses import replace

from akgfix.akg import analysis
from akgfix.formats.text import parse_json
from akgfix.ir.graph import Kernel
from akgfix.mapping.ascend import Device
from akgfix.plan.file import read_plan, read_thinning
from akgfix.plan.kernels import machine_for
from akgfix.plan.migration import migrated
from akgfix.plan.pins import MisfitError
from akgfix.support.errors import InvalidError, located
from akgfix.support.files import StrPath, read_bytes
from akgfix.vectorize.access import pattern, walk_of
from akgfix.vectorize.decision import Choice, Vectorization


def target_name(given: str | None, backend: str) -> str | None:
    """CUDA is made from a plan for cuda, whatever the file names."""
    return given or ("cuda" if backend == "cuda" else None)


def following_file(
    kernel: Kernel,
    path: StrPath,
    target: str | None,
    backend: str,
    device: Device | None = None,
    has_sizes: bool = False,
) -> analysis.Analysis:
    """It shows the file's decisions, in place of our own."""
    with located(str(path)):
        document = migrated(parse_json(read_bytes(path)), kernel)
        named = document.get("target")
        target = target_name(target or (str(named) if named else None), backend)
        own = analysis.analyze(kernel, target, device=device, thinning=read_thinning(document))
        try:
            saved = read_plan(document, kernel, own.vectorization)
        except InvalidError as error:
            hint = "; if it was saved for all sizes, leave out --shape" if has_sizes else ""
            raise InvalidError(f"{error}{hint}") from None
        result = replace(
            own,
            schedule=saved.vectorization.schedule,
            policy="plan",
            policies={**own.policies, "plan": _choices(own, saved.vectorization)},
            findings=(),
            machine=machine_for(own.target, backend),
            saved=saved,
        )
        if isinstance(result.plan_or_error, MisfitError):
            raise InvalidError(str(result.plan_or_error))
    return result


def _choices(own: analysis.Analysis, given: Vectorization) -> dict[str, Choice]:
    choices = dict(own.choices)
    for statement in given.program.statements:
        if (decision := given.decisions[statement.name]) != choices[statement.name].decision:
            axis = decision.axis or tuple(loop.name for loop in statement.loops[-1:])
            patterns = tuple(pattern(walk_of(statement, a, axis)) for a in statement.accesses)
            reason = "as the plan file says"
            choices[statement.name] = Choice(decision, patterns, reason, (), (statement.name,))
    return choices
