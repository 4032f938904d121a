"""The HTML report: one file that needs nothing else."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from akgfix.akg.analysis import Analysis
from akgfix.akg.audit.result import Audit
from akgfix.akg.rules.model import predict
from akgfix.akg.source.syntax import ENTRY
from akgfix.codegen.c import c_source
from akgfix.ir.findings import SEVERITIES, Finding
from akgfix.ir.targets import Target
from akgfix.mapping.cpu import on_cpu
from akgfix.network.ranking import Standing, standing_of
from akgfix.render import audits, graphs, lanes, summary
from akgfix.render.drawing import inline_svg
from akgfix.render.graphs import View
from akgfix.render.ranking import totals
from akgfix.render.words import printable, short_name
from akgfix.support.errors import AkgfixError
from akgfix.support.units import amount, duration
from akgfix.testing.proofs import prove_plan
from akgfix.testing.verdict import Execution, Verdict


@dataclass(frozen=True, slots=True)
class Section:
    """One kernel's page, and its row of the index."""

    standing: Standing
    html: str
    findings: tuple[Finding, ...] = ()
    filters: int = 0
    total: int = 0  # bytes moved
    scalar: int = 0  # of them without vectors: in AKG, where that is known or predicted
    planned: int = 0  # of them without vectors in our plan
    basis: str = ""  # of `scalar`
    proof: str = ""
    error: str = ""  # why there is no page
    place: str = ""

    @property
    def name(self) -> str:
        return self.standing.name

    def count(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("akgfix.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda x: printable(x) if type(x) is str else x,
    )
    environment.filters.update(bytes=amount, duration=duration, short=short_name)
    environment.globals.update(
        summary=summary, picture=lanes.picture, verdict=graphs.verdict, zip=zip
    )
    return environment


def _traffic(views: Sequence[View], vectorized: Collection[int] | None) -> tuple[int, int, int]:
    """Bytes in all, without vectors in AKG, and without vectors in our plan."""
    total = theirs = ours = 0
    for view in views:
        for part in view.filters:
            for statement in part.statements:
                widths = view.choices[statement.name].decision.widths
                for access, width in zip(statement.accesses, widths, strict=True):
                    count = (
                        0
                        if view.schedule.program.symbols
                        else min(statement.box_size, access.tensor.size)
                    )
                    moved = count * access.tensor.dtype.size
                    total, ours = total + moved, ours + moved * (width == 1)
                    theirs += moved * (width == 1 or part.number not in (vectorized or ()))
    return total, ours if vectorized is None else theirs, ours


def _page(views: Sequence[View], findings: Sequence[Finding], target: Target, **more: Any) -> str:
    # Graphviz has escaped the text in its SVG.
    pictures = [
        (view, *(Markup(inline_svg(g(view))) for g in (graphs.tree_graph, graphs.dependence_graph)))
        for view in views
    ]
    ordered = sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
    return (
        _templates()
        .get_template("kernel.html")
        .render(views=pictures, findings=ordered, target=target, **more)
    )


def kernel_section(analysis: Analysis) -> Section:
    name, proof, view = analysis.kernel.name, prove_plan(analysis.plan), View.of(analysis)
    findings = Verdict(analysis, proof, Execution("skipped")).findings
    try:
        code = c_source(on_cpu(analysis.plan), name).text
        code = code[code.index("#define t0") :]
    except AkgfixError as error:
        code = f"/* {error} */"
    html = _page(
        [view],
        findings,
        analysis.target,
        name=name,
        facts=summary.headline(analysis),
        proof=proof,
        policies=analysis.policies,
        tilings=analysis.tilings,
        symbols=summary.symbols(analysis),
        audit=None,
        time=analysis.estimate,
        code=code,
    )
    on_gpu = (
        analysis.kernel.process == analysis.target.name == "cuda" and not analysis.kernel.symbols
    )
    traffic = _traffic([view], predict(analysis).vectorized if on_gpu else None)
    basis = "AKG, predicted" if on_gpu else "our plan"
    standing = standing_of(name, findings, analysis.estimate)
    return Section(standing, html, findings, len(analysis.filters), *traffic, basis, proof.status)


def audit_section(audit: Audit) -> Section:
    if audit.analysis and audit.process != "cuda":
        return kernel_section(replace(audit.analysis, findings=audit.findings))
    views = [
        View(
            audit.name,
            part.lifted.schedule,
            [audited.ours for audited in part.filters],
            part.filters[0].choices,
            audit.findings,
        )
        for part in audit.parts
    ]
    html = _page(
        views,
        audit.findings,
        audit.target,
        name=audit.name,
        facts=[f"AKG: {audits.launch_text(audit)}"],
        proof=audit.proof,
        policies=None,
        tilings=(),
        symbols=(),
        audit=audits.audit_rows(audit),
        code=_numbered(audit.source),
        code_proof=audit.code_proof,
        marked={witness.line for witness in audit.code_proof.witnesses},
        execution=audit.execution,
        time=audit.estimate,
    )
    traffic = _traffic(
        views, {audited.ours.number for audited in audit.filters if audited.lanes > 1}
    )
    status = "refuted" if audit.code_proof.witnesses else audit.proof.status
    standing = standing_of(audit.name, audit.findings, audit.estimate)
    return Section(standing, html, audit.findings, len(audit.filters), *traffic, "AKG", status)


def _numbered(source: str) -> list[tuple[int, str]]:
    """The kernel's lines, without the prelude."""
    first = source.count("\n", 0, max(source.find(ENTRY), 0))
    return list(enumerate(source.rstrip().split("\n"), 1))[first:] if source else []


def document(sections: Sequence[Section], version: str) -> str:
    ranked = sorted(sections, key=lambda s: (bool(s.error), s.standing.rank, -s.scalar))
    return (
        _templates()
        .get_template("report.html")
        .render(
            sections=[replace(section, html=Markup(section.html)) for section in ranked],
            totals=totals([section.standing for section in sections if not section.error]),
            version=version,
        )
    )
