"""Results for a terminal."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import singledispatch

from akgfix.akg.analysis import Analysis
from akgfix.akg.rules.speed import is_slow
from akgfix.ir.findings import SEVERITIES, Finding
from akgfix.mapping.cost.model import Estimate
from akgfix.poly.program import Statement
from akgfix.poly.tree import to_isl_text
from akgfix.render import summary
from akgfix.render.where import where_lines
from akgfix.render.words import printable, short_name, table
from akgfix.testing.verdict import Verdict
from akgfix.vectorize.decision import Choice


def render(result: object, verbose: bool = False) -> str:
    return "\n".join(map(printable, lines_of(result, verbose)))


@singledispatch
def lines_of(result: object, verbose: bool) -> list[str]:
    raise TypeError(f"{type(result).__name__} is no result of akgfix")


@lines_of.register(Verdict)
def _verdict(verdict: Verdict[Analysis], verbose: bool) -> list[str]:
    rows = [
        ("proof", summary.proof(verdict.proof, bool(verdict.analysis.kernel.symbols))),
        ("execution", summary.execution(verdict.execution)),
    ]
    if place := verdict.execution.place:
        rows.append(("cuda", str(place)))
    for check in verdict.partitions:
        apart = (
            f"; no element is shared between cores: {summary.proof(check.proof)}"
            if check.proof
            else ""
        )
        rows.append((check.strategy, f"on the host: {summary.execution(check.execution)}{apart}"))
    refutations = [finding for finding in verdict.findings if finding.code != "mismatch"]
    return [
        *analysis_lines(replace(verdict.analysis, findings=tuple(refutations)), verbose),
        *table(rows),
    ]


@lines_of.register
def analysis_lines(analysis: Analysis, verbose: bool) -> list[str]:
    name = analysis.kernel.name if verbose else short_name(analysis.kernel.name)
    cells = [("filter", "writes", "loops", "vector", "why")]
    for part in analysis.filters:
        for n, row in enumerate(summary.rows(analysis.choices, part)):
            cells.append(
                ("" if n else str(part.number), row.writes, row.loops, row.vector, row.why)
            )
    lines = ["   ".join([name, *summary.headline(analysis)])]
    lines += [*where_lines(analysis.kernel.where), *table(cells)]
    for part in (part for part in analysis.filters if part.conditions):
        lines.append(f"filter {part.number}: {summary.conditions(part, analysis.choices)}")
    lines += (
        f"override {text}" for text in summary.overrides(analysis.overrides, analysis.choices)
    )
    lines += (f"{label:<7}  {text}" for label, text in summary.symbols(analysis))
    for tiling in analysis.tilings:
        lines += summary.tiling(tiling)
    lines += finding_lines(analysis.findings, verbose)
    lines += time_lines(analysis.estimate, "AKG's kernel is predicted to take ")
    if verbose:
        program = analysis.schedule.program
        lines += ["", *to_isl_text(analysis.schedule.root, program.by_name).splitlines()]
        for part in analysis.filters:
            for statement in part.statements:
                lines += [
                    "",
                    *statement_lines(part.number, statement, analysis.choices[statement.name]),
                ]
    return lines


def time_lines(time: Estimate | None, opening: str = "") -> list[str]:
    """The warning `slow` says it all, where there is one."""
    return [f"time     {opening}{summary.estimate(time)}"] if time and not is_slow(time) else []


def finding_lines(findings: Iterable[Finding], verbose: bool) -> list[str]:
    """Worst first. The same words about several filters are said once, and so is a remedy."""
    alike: dict[tuple[str, str, str, str], list[int | None]] = {}
    for f in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)):
        alike.setdefault((f.severity, f.code, f.message, f.remedy), []).append(f.filter)
    lines, said = [], {""}
    for (severity, code, message, remedy), filters in alike.items():
        numbers = [str(number) for number in filters if number is not None]
        noun = "filters" if numbers[1:] else "filter"
        place = f"{noun} {', '.join(numbers)}: " if numbers else ""
        label = f" [{code}]" if verbose else ""
        lines.append(f"{severity:<7}  {place}{message}{label}")
        if remedy not in said:
            lines.append(f"         remedy: {remedy}")
            said.add(remedy)
    return lines


def statement_lines(number: int, statement: Statement, choice: Choice) -> list[str]:
    decision = choice.decision
    bounds = ", ".join(f"{loop.name} < {loop.extent}" for loop in statement.loops)
    verdict = "no vector axis"
    if decision.axis:
        tail = summary.tail(statement, decision)
        verdict = f"axis {decision.axis_name}, {decision.lanes} lanes, tail {tail}"
    accesses = zip(statement.accesses, choice.patterns, decision.widths, strict=True)
    cells = [
        (a.mode, summary.reference(a), a.tensor.dtype.name, pattern, f"width {width}")
        for a, pattern, width in accesses
    ]
    return [
        f"{statement.name}[{bounds}] in filter {number}: {verdict} ({choice.reason})",
        *table(cells, "  "),
        *([f"  loops: {summary.loop_kinds(choice)}"] if choice.loops else []),
        *(f"  not {rejection.axis}: {rejection.reason}" for rejection in choice.rejected),
    ]
