"""Audits and fixes, as text and as JSON."""

from __future__ import annotations

from dataclasses import asdict, replace

from akgfix.akg.ascend.nests import AscendNest
from akgfix.akg.audit.blame import blamed
from akgfix.akg.audit.cpu import why_slow
from akgfix.akg.audit.result import Audit, AuditedFilter
from akgfix.akg.rules.templates import plain_name
from akgfix.network.ranking import Standing, measured, standing_of
from akgfix.render import summary
from akgfix.render.records import (
    SCHEMA,
    Record,
    change_fields,
    estimate_fields,
    execution_fields,
    filter_record,
    proof_fields,
    record,
)
from akgfix.render.text import finding_lines, lines_of, statement_lines, time_lines
from akgfix.render.where import short_where, where_fields, where_lines
from akgfix.render.words import listed, short_name, table
from akgfix.repair.apply.candidates import TITLES
from akgfix.repair.fix.checked import Fix
from akgfix.support.units import counted, duration


def launch_text(audit: Audit) -> str:
    launch = audit.launch
    if audit.error or not launch:
        return "aborted" if audit.error else "a binary, with no dump"
    vectors = f"{audit.vector_bytes}-byte vectors" if audit.vector_bytes else "no vector access"
    if audit.process == "aicore":
        text = counted(launch.blocks, "core")
    elif audit.process == "cpu":
        tasks = f"up to {launch.threads:,} tasks" if launch.threads > 1 else "1 thread"
        text = f"{tasks}, {vectors}"
    else:
        text = (
            f"{counted(launch.blocks, 'block')} of {counted(launch.threads, 'thread')}, {vectors}"
        )
    if audit.seconds:
        return f"{text}; {duration(audit.seconds)} on {audit.device}"
    return f"{text}; not timed: {audit.why_untimed}" if audit.why_untimed else text


def akg_record(audit: Audit) -> Record:
    optional = {
        "error": audit.error,
        "device": audit.device,
        "seconds": audit.seconds,
        "untimed_reason": audit.why_untimed,
        "cores": audit.process == "aicore" and audit.launch and audit.launch.blocks,
    }
    return {
        "status": audit.status,
        "blocks": audit.launch and audit.launch.blocks,
        "threads": audit.launch and audit.launch.threads,
        "vector_bytes": audit.vector_bytes,
        "restart": any(part.scop.restarted for part in audit.parts),
        **{key: value for key, value in optional.items() if value},
    }


def _their_filter(filter: AuditedFilter) -> Record:
    fields = {key: getattr(filter, key) for key in ("lanes", "template", "lead", "part", "why")}
    unit = {"unit": filter.nest.unit} if isinstance(filter.nest, AscendNest) else {}
    return fields | (asdict(filter.nest) if filter.nest else {}) | unit


@record.register
def _audit_record(audit: Audit) -> Record:
    filters = [filter_record(f.ours, f.choices) | {"akg": _their_filter(f)} for f in audit.filters]
    if ours := audit.analysis:
        filters = [
            filter_record(filter, ours.choices, ours.overrides) | {"akg": None}
            for filter in ours.filters
        ]
    ops = [{"op": op.name, "output": op.output.name} for op in blamed(audit)]
    return {
        "schema": SCHEMA,
        "kernel": audit.name,
        "status": "ok",
        **where_fields(audit.where),
        "target": audit.target.name,
        "root": audit.root,
        "filters": filters,
        "findings": [asdict(finding) for finding in audit.findings],
        "akg": akg_record(audit),
        **estimate_fields(audit.estimate),
        **({"pace": asdict(audit.pace)} if audit.pace else {}),
        **proof_fields(audit.proof),
        **proof_fields(audit.code_proof, "code_"),
        **(execution_fields(audit.execution) if audit.execution else {}),
        **({"replaced": {"by": old.by, "why": old.why}} if (old := audit.replaced) else {}),
        **({"blamed": ops} if ops else {}),
    }


def audit_rows(audit: Audit) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("filter", "writes", "loops", "ours", "AKG", "why AKG")]
    for filter in audit.filters:
        largest = max(filter.ours.statements, key=lambda statement: statement.box_size)
        ours = summary.vector(largest, filter.choices[largest.name].decision)
        theirs = f"{filter.lanes} lanes" if filter.lanes > 1 else "none"
        why = f"{plain_name(filter.template)}{', lead' if filter.lead else ''}: {filter.why}"
        if audit.process != "cuda":
            theirs, why = str(filter.nest or "none"), filter.why
        writes = listed(
            [short_name(n, 24) for n in filter.ours.outputs or [largest.write.tensor.name]]
        )
        rows.append((str(filter.ours.number), writes, summary.loops(largest), ours, theirs, why))
    return rows


def _replacement(audit: Audit) -> str:
    by = audit.replaced and audit.replaced.by
    return f"replaced by {TITLES.get(by, by)}; " if by else ""


def standing_of_audit(audit: Audit) -> Standing:
    standing = standing_of(audit.name, audit.findings, audit.estimate, audit.where)
    standing = replace(standing, is_applied=bool(audit.replaced or audit.kept))
    if not audit.pace:
        return standing
    why = "apply has installed the fastest code that it has" if audit.replaced else why_slow(audit)
    return measured(standing, audit.pace.seconds, audit.pace.limit_seconds, why)


def is_one_line(audit: Audit) -> bool:
    """A cached kernel with nothing to report, of which a network has hundreds."""
    return bool(audit.analysis) and not audit.findings


@lines_of.register
def _audit_lines(audit: Audit, verbose: bool) -> list[str]:
    name = audit.name if verbose else short_name(audit.name)
    if is_one_line(audit):
        run = audit.execution
        known = _replacement(audit) or ("" if run else "no fault is predicted; ")
        more = [summary.pace(audit.pace) if audit.pace else "", short_where(audit.where)]
        said = [known + (summary.execution(run) if run else "not run"), *more]
        return [f"{name:<48}  {'; '.join(text for text in said if text)}"]
    lines = [f"{name}   {_replacement(audit) or 'AKG: '}{launch_text(audit)}"]
    lines += where_lines(audit.where)
    lines += table(audit_rows(audit)) if audit.filters else []
    lines += finding_lines(audit.findings, verbose)
    lines += time_lines(audit.estimate)
    lines += [f"time     {summary.pace(audit.pace)}"] if audit.pace else []
    if audit.process == "cuda":
        lines.append(f"proof    {summary.proof(audit.proof)}")
    if audit.launch and (audit.process == "cuda" or audit.source):
        lines.append(f"source   {summary.proof(audit.code_proof)}")
    if audit.execution:
        # The finding has the details of a mismatch.
        is_told = audit.execution.status == "mismatch"
        run = replace(audit.execution, reason="") if is_told else audit.execution
        lines.append(f"run      {summary.execution(run)}")
        lines += [f"         {audit.execution.place}"] if audit.execution.place else []
    for filter in audit.filters if verbose else ():
        for statement in filter.ours.statements:
            lines += [
                "",
                *statement_lines(filter.ours.number, statement, filter.choices[statement.name]),
            ]
    return lines


@record.register
def _fix_record(fix: Fix) -> Record:
    audits = {"before": fix.before, "after": fix.after}
    return {
        **record(replace(fix.analysis, findings=fix.findings)),
        **change_fields(fix.estimates),
        "changed": fix.changed,
        "changes": list(fix.changes),
        "reasons": [asdict(finding) for finding in fix.reasons],
        "note": fix.note,
        **(proof_fields(fix.proof) if fix.proof else {}),
        **{key: akg_record(audit) for key, audit in audits.items() if audit},
    }


@lines_of.register
def _fix_lines(fix: Fix, verbose: bool) -> list[str]:
    verdict = "rewritten" if fix.changed else f"unchanged: {fix.note}"
    head = f"{short_name(fix.kernel.name)}   {verdict}"
    reasons = [
        f"filter {f.filter}: {f.message}" if f.filter is not None else f.message
        for f in fix.reasons
    ]
    rows = [("because", reason) for reason in reasons if fix.changed]
    rows += [("change", change) for change in fix.changes]
    rows += [("checked", fix.note)] if fix.changed else []
    rows += [("proof", summary.proof(fix.proof))] if fix.proof else []
    for label, audit in (("before", fix.before), ("after" if fix.changed else "tried", fix.after)):
        if audit:
            run = f"; its run: {audit.execution.status}" if audit.execution else ""
            rows.append((label, launch_text(audit) + run))
    rows += [("time", summary.change(fix.estimates))] if fix.estimates else []
    left = [replace(finding, remedy="") for finding in fix.findings]
    return [head, *where_lines(fix.kernel.where), *table(rows), *finding_lines(left, verbose)]
