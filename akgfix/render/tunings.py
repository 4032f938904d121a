"""Checks, tunings and reductions, as text and as JSON."""

from __future__ import annotations

import json
from dataclasses import asdict, replace

from akgfix.ir.graph import Kernel
from akgfix.render import summary
from akgfix.render.audits import akg_record, launch_text
from akgfix.render.records import SCHEMA, Record, change_fields, proof_fields, record
from akgfix.render.text import finding_lines, lines_of
from akgfix.render.where import where_fields, where_lines
from akgfix.render.words import short_name, table
from akgfix.repair.reduce.search import Reduction
from akgfix.repair.tune.check import Check
from akgfix.repair.tune.search import Tuning
from akgfix.support.units import counted, duration

_SHOWN = 3


@record.register
def _check_record(check: Check) -> Record:
    return {
        **record(replace(check.analysis, findings=check.findings)),
        **change_fields(check.estimates),
        "verdict": check.verdict,
        "attrs": list(check.attrs),
        **proof_fields(check.proof),
        **({"akg": akg_record(check.audit)} if check.audit else {}),
    }


@lines_of.register
def _check_lines(check: Check, verbose: bool) -> list[str]:
    rows = [("attrs", json.dumps(attrs)) for attrs in check.attrs if attrs]
    rows += [("AKG", launch_text(check.audit))] if check.audit else []
    rows += [("proof", summary.proof(check.proof))] if check.proof.status != "unknown" else []
    rows += [("time", summary.change(check.estimates))] if check.estimates else []
    head = f"{short_name(check.analysis.kernel.name)}   the setting is {check.verdict}"
    where = where_lines(check.analysis.kernel.where)
    return [head, *where, *table(rows), *finding_lines(check.findings, verbose)]


@record.register
def _tuning_record(tuning: Tuning) -> Record:
    groups = [{**vars(g), "candidates": [asdict(c) for c in g.candidates]} for g in tuning.groups]
    audits = {"before": tuning.before, "after": tuning.after}
    return {
        **record(replace(tuning.analysis, findings=())),
        **change_fields(tuning.estimates),
        "ranked_by": tuning.ranked_by,
        "groups": groups,
        "chosen": [{"key": key, "attrs": attrs} for key, attrs in tuning.chosen],
        "failures": list(tuning.failures),
        **{key: akg_record(audit) for key, audit in audits.items() if audit},
    }


@lines_of.register
def _tuning_lines(tuning: Tuning, verbose: bool) -> list[str]:
    lines = [f"{short_name(tuning.analysis.kernel.name)}   {tuning.analysis.target.name}"]
    lines += where_lines(tuning.analysis.kernel.where)
    for number, group in enumerate(tuning.groups):
        name = (
            f"filter {', '.join(map(str, group.filters))}" if group.filters else f"group {number}"
        )
        found = (
            f"no setting: {group.why_none}"
            if group.why_none
            else counted(len(group.candidates), "legal setting")
        )
        lines.append(f"{name}: {found}")
        lines += [f"  pruned {amount}: {why}" for why, amount in group.pruned.items()]
        shown = group.candidates if verbose else group.candidates[:_SHOWN]
        rows = [
            (str(c.lanes), duration(c.seconds) if c.seconds else c.detail, json.dumps(c.attrs))
            for c in shown
        ]
        lines += table([("lanes", tuning.ranked_by, "attrs"), *rows], "  ") if rows else []
    ending = [("failed", failure) for failure in dict.fromkeys(tuning.failures)]
    ending += [
        (label, launch_text(a))
        for label, a in (("before", tuning.before), ("after", tuning.after))
        if a
    ]
    ending += [("time", summary.change(tuning.estimates))] if tuning.estimates else []
    if not tuning.chosen:
        if not tuning.before and tuning.analysis.target.name != "cuda":
            ending.append(
                ("kept", "a CPU setting is chosen only by timing AKG's binary; give --akg")
            )
        elif not all(group.why_none for group in tuning.groups):
            ending.append(
                ("kept", "no setting that passed its checks saves enough to be worth a change")
            )
    return lines + table(ending)


def _size(kernel: Kernel) -> Record:
    largest = max(tensor.size for tensor in (*kernel.inputs, *kernel.outputs))
    return {"ops": len(kernel.ops), "outputs": len(kernel.outputs), "elements": largest}


@record.register
def _reduction_record(result: Reduction) -> Record:
    head = {"schema": SCHEMA, "kernel": result.kernel.name, "status": "ok", "tests": result.tests}
    sizes = {"before": _size(result.original), "after": _size(result.kernel)}
    return head | where_fields(result.original.where) | sizes


@lines_of.register
def _reduction_lines(result: Reduction, verbose: bool) -> list[str]:
    kernel = result.kernel
    head = f"{counted(len(result.original.ops), 'op')} reduced to {len(kernel.ops)}"
    lines = [f"{short_name(kernel.name)}   {head}, in {counted(result.tests, 'test')}"]
    lines += where_lines(result.original.where)
    for op in kernel.ops:
        operands = (f"{t.value:g}" if t.is_constant else t.name for t in op.inputs)
        lines.append(f"  {op.output} = {op.name}({', '.join(operands)})")
    return lines
