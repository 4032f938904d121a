"""Audits and fixes, as text and as JSON."""

from __future__ import annotations

from dataclasses import asdict, replace

from akgfix.akg.audit.kernel import Audit
from akgfix.render import summary
from akgfix.render.records import (
    SCHEMA,
    Record,
    execution_fields,
    filter_record,
    proof_fields,
    record,
)
from akgfix.render.text import finding_lines, lines_of, statement_lines
from akgfix.render.words import count, duration, listed, short_name, table
from akgfix.repair.fix.checked import Fix


def launch_text(audit: Audit) -> str:
    if not audit.launch:
        return "aborted"
    vectors = f"{audit.vector_bytes}-byte vectors" if audit.vector_bytes else "no vector access"
    launch = audit.launch
    text = f"{count(launch.blocks, 'block')} of {count(launch.threads, 'thread')}, {vectors}"
    if audit.seconds:
        return f"{text}; {duration(audit.seconds)} on {audit.device}"
    return text + f"; not timed: {audit.why_untimed}" * bool(audit.why_untimed)


def akg_record(audit: Audit) -> Record:
    optional = {
        "error": audit.error,
        "device": audit.device,
        "seconds": audit.seconds,
        "untimed_reason": audit.why_untimed,
    }
    return {
        "status": audit.status,
        "blocks": audit.launch and audit.launch.blocks,
        "threads": audit.launch and audit.launch.threads,
        "vector_bytes": audit.vector_bytes,
        "restart": any(part.scop.restarted for part in audit.parts),
        **{key: value for key, value in optional.items() if value},
    }


@record.register
def _audit_record(audit: Audit) -> Record:
    filters = [
        filter_record(filter.ours, filter.choices)
        | {
            "akg": {
                key: getattr(filter, key) for key in ("lanes", "template", "lead", "part", "why")
            }
        }
        for filter in audit.filters
    ]
    return {
        "schema": SCHEMA,
        "kernel": audit.name,
        "status": "ok",
        "target": "cuda",
        "root": audit.root,
        "filters": filters,
        "findings": [asdict(finding) for finding in audit.findings],
        "akg": akg_record(audit),
        **proof_fields(audit.proof),
        **proof_fields(audit.code_proof, "code_"),
        **(execution_fields(audit.execution) if audit.execution else {}),
    }


def audit_rows(audit: Audit) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("filter", "writes", "loops", "ours", "AKG", "why AKG")]
    for filter in audit.filters:
        largest = max(filter.ours.statements, key=lambda statement: statement.box_size)
        ours = summary.vector(largest, filter.choices[largest.name].decision)
        theirs = f"{filter.lanes} lanes" if filter.lanes > 1 else "none"
        why = f"{filter.template}{', lead' * filter.lead}: {filter.why}"
        writes = listed(
            [short_name(n, 24) for n in filter.ours.outputs or [largest.write.tensor.name]]
        )
        rows.append((str(filter.ours.number), writes, summary.loops(largest), ours, theirs, why))
    return rows


@lines_of.register
def _audit_lines(audit: Audit, verbose: bool) -> list[str]:
    lines = [f"{audit.name if verbose else short_name(audit.name)}   AKG: {launch_text(audit)}"]
    lines += table(audit_rows(audit)) if audit.filters else []
    lines += [*finding_lines(audit.findings, verbose), f"proof    {summary.proof(audit.proof)}"]
    lines += [f"source   {summary.proof(audit.code_proof)}"] if audit.launch else []
    if audit.execution:
        lines.append(f"run      {summary.execution(audit.execution)}")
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
    rows += [("checked", fix.note)] * fix.changed
    rows += [("proof", summary.proof(fix.proof))] if fix.proof else []
    for label, audit in (("before", fix.before), ("after" if fix.changed else "tried", fix.after)):
        rows += [(label, launch_text(audit))] if audit else []
    left = [replace(finding, remedy="") for finding in fix.findings]
    return [head, *table(rows), *finding_lines(left, verbose)]
