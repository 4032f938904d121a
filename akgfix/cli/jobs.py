"""What each batch command does with one kernel."""

from __future__ import annotations

from typing import Any

from akgfix import api
from akgfix.cli.batch import Outcome
from akgfix.cli.exits import FINE, REFUTED
from akgfix.ir.graph import Kernel


def outcome(result: Any, format: str, verbose: bool, *tallies: str) -> Outcome:
    severities = {finding.severity for finding in result.findings}
    tallies += tuple(f"with {s}s" for s in ("error", "warning") if s in severities)
    status = REFUTED if "error" in severities else FINE
    if format == "json":
        return Outcome(status, api.to_json(result), tallies=tallies)
    return Outcome(status, {}, api.to_text(result, verbose=verbose), tallies)


def analyze(
    kernel: Kernel, format: str, verbose: bool, save_plan: str | None, **options: Any
) -> Outcome:
    result = api.analyze(kernel, **options)
    if save_plan:
        api.save_plan(result, save_plan)
    scalar = any(part.lanes == 1 for part in result.filters)
    return outcome(result, format, verbose, "ok", *["with a scalar filter"] * scalar)


def verify(kernel: Kernel, format: str, verbose: bool, **options: Any) -> Outcome:
    result = api.verify(kernel, **options)
    return outcome(
        result, format, verbose, result.proof.status, f"with execution {result.execution.status}"
    )


def reduce(kernel: Kernel, format: str, **options: Any) -> Outcome:
    result = api.reduce(kernel, **options)
    return Outcome(FINE, api.to_json(result), api.to_text(result))
