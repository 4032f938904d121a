"""The HTML report: one file that needs nothing else."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.audit.cpu import why_slow
from akgfix.akg.audit.result import Audit
from akgfix.akg.rules.model import predict
from akgfix.akg.rules.speed import cause
from akgfix.akg.source.syntax import ENTRY
from akgfix.codegen.c import c_source
from akgfix.codegen.cuda import cuda_source
from akgfix.ir.findings import SEVERITIES, Finding
from akgfix.ir.sizes import known
from akgfix.network.ranking import standing_of
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.kernels import machine_for
from akgfix.render import audits, graphs, lanes, summary
from akgfix.render.graphs import View
from akgfix.render.index import Section, Traffic, answer, columns, with_addresses
from akgfix.render.panels import Panel, dump_panel, kernel_panel
from akgfix.render.where import short_where, where_text
from akgfix.render.words import printable, short_name, short_path
from akgfix.repair.apply.candidates import TITLES
from akgfix.support.errors import AkgfixError
from akgfix.support.units import duration
from akgfix.testing.judge import judged
from akgfix.testing.verdict import Execution, Verdict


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
    environment.filters.update(
        duration=duration, short=short_name, short_path=short_path, where=short_where
    )
    environment.globals.update(
        summary=summary, picture=lanes.picture, verdict=graphs.verdict, cause=cause, zip=zip
    )
    return environment


def _traffic(views: Sequence[View], vectorized: Collection[int] | None) -> Traffic:
    """`vectorized` are the filters to which AKG gives vectors, if those are known."""
    total = theirs = ours = 0
    for view in views:
        for part in view.filters:
            for statement in part.statements:
                widths = view.choices[statement.name].decision.widths
                for access, width in zip(statement.accesses, widths, strict=True):
                    count = (
                        0
                        if view.schedule.program.symbols
                        else known(min(statement.box_size, access.tensor.size))
                    )
                    moved = count * access.tensor.dtype.size
                    total, ours = total + moved, ours + moved * (width == 1)
                    theirs += moved * (width == 1 or part.number not in (vectorized or ()))
    return Traffic(total, None if vectorized is None else theirs, ours)


def _page(name: str, panels: Sequence[Panel], findings: Sequence[Finding], **more: Any) -> str:
    ordered = sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
    template = _templates().get_template("kernel.html")
    return template.render(name=name, panels=panels, findings=ordered, **more)


def kernel_section(analysis: Analysis, audit: Audit | None = None, watched: str = "") -> Section:
    """`audit` is of a cached kernel without AKG's trees, and `watched` tells of its real calls."""
    name, view = analysis.kernel.name, View.of(analysis)
    proof, _ = judged(analysis.kernel, analysis.vectorization, analysis.plan_or_error, runs=False)
    lang = "cuda" if machine_for(analysis.target) == "gpu" else "c"
    findings = Verdict(analysis, proof, Execution("skipped")).findings
    try:
        code = (cuda_source if lang == "cuda" else c_source)(mapped_for(analysis.plan), name).text
        code = code[code.index("#define t0") :]
    except AkgfixError as error:
        code = f"/* {error} */"
    html = _page(
        name,
        [kernel_panel(view)],
        findings,
        target=analysis.target,
        facts=summary.headline(analysis),
        proof=proof,
        analysis=analysis,
        time=analysis.estimate,
        where=where_text(analysis.kernel.where),
        code=code,
        lang=lang,
        watched=watched,
        **_audit_fields(audit),
    )
    on_gpu = (
        analysis.kernel.process == analysis.target.name == "cuda" and not analysis.kernel.symbols
    )
    traffic = _traffic([view], predict(analysis).vectorized if on_gpu else None)
    standing = standing_of(name, findings, analysis.estimate, analysis.kernel.where)
    verdicts = {"akgfix's plan": proof.status}
    traffic = replace(traffic, is_predicted=on_gpu)
    return Section(standing, html, findings, len(analysis.filters), traffic, verdicts)


def _audit_fields(audit: Audit | None) -> dict[str, Any]:
    return {
        "audit": audit,
        "rows": audits.audit_rows(audit) if audit and audit.filters else [],
        "source": _numbered(audit.source) if audit else [],
        "slow": why_slow(audit) if audit and audit.pace and not audit.replaced else "",
        "marked": {witness.line for witness in audit.code_proof.witnesses} if audit else set(),
        "installed": audit and audit.replaced and TITLES.get(audit.replaced.by, audit.replaced.by),
    }


def audit_section(audit: Audit) -> Section:
    if audit.kernel and not audit.parts:
        ours = audit.analysis or analyze(audit.kernel)
        section = kernel_section(
            replace(ours, findings=audit.findings, estimate=audit.estimate), audit
        )
    else:
        section = _dump_section(audit)
    verdicts = {
        "AKG's tree": audit.proof.status if audit.parts else "",
        "AKG's code": "" if audit.replaced else audit.code_proof.status,
        "run": audit.execution.status if audit.execution else "",
    }
    return replace(
        section,
        standing=audits.standing_of_audit(audit),
        traffic=replace(section.traffic, in_akg=None) if audit.replaced else section.traffic,
        verdicts=verdicts,
        replaced=audit.replaced,
        is_kept=bool(audit.kept),
    )


def _dump_section(audit: Audit) -> Section:
    panels = [dump_panel(audit, part) for part in audit.parts]
    html = _page(
        audit.name,
        panels,
        audit.findings,
        target=audit.target,
        facts=[f"AKG: {audits.launch_text(audit)}"],
        proof=audit.proof,
        analysis=None,
        time=audit.estimate,
        where=where_text(audit.where),
        code="",
        watched="",
        **_audit_fields(audit),
    )
    vectorized = {audited.ours.number for audited in audit.filters if audited.lanes > 1}
    traffic = _traffic([panel.view for panel in panels], vectorized)
    standing = audits.standing_of_audit(audit)
    return Section(standing, html, audit.findings, len(audit.filters), traffic)


def _numbered(source: str) -> list[tuple[int, str]]:
    """The kernel's lines, without the prelude."""
    first = source.count("\n", 0, max(source.find(ENTRY), 0))
    return list(enumerate(source.rstrip().split("\n"), 1))[first:] if source else []


def document(sections: Sequence[Section], version: str) -> str:
    ranked = with_addresses(sorted(sections, key=lambda section: section.rank))
    return (
        _templates()
        .get_template("report.html")
        .render(
            sections=[replace(section, html=Markup(section.html)) for section in ranked],
            totals=answer(ranked),
            columns=columns(ranked),
            version=version,
        )
    )
