"""Results as JSON objects."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from akgfix.ir.errors import AkgfixError
from akgfix.poly.program import Statement
from akgfix.vectorize.analysis import Analysis
from akgfix.vectorize.plan import Choice

SCHEMA = 1
Record = dict[str, Any]


def refusal(name: str | None, error: AkgfixError) -> Record:
    return {"schema": SCHEMA, "kernel": name, "status": error.status, "error": str(error)}


def record(analysis: Analysis) -> Record:
    filters = [
        {
            "outputs": list(part.outputs),
            "lanes": part.lanes,
            "statements": [_statement(s, analysis.choices[s.name]) for s in part.statements],
        }
        for part in analysis.filters
    ]
    return {
        "schema": SCHEMA,
        "kernel": analysis.kernel.name,
        "status": "ok",
        "target": analysis.target.name,
        "policy": analysis.policy,
        "root": analysis.root,
        "filters": filters,
        "findings": [asdict(finding) for finding in analysis.findings],
    }


def _statement(statement: Statement, choice: Choice) -> Record:
    decision = choice.decision
    accesses = zip(statement.accesses, choice.patterns, decision.widths, strict=True)
    return {
        "name": statement.name,
        "loops": statement.extents,
        "axis": decision.axis_name,
        "lanes": decision.lanes,
        "tail": decision.tail(statement),
        "reassociates": decision.reassociates,
        "reason": choice.reason,
        "accesses": [
            {
                "tensor": access.tensor.name,
                "mode": access.mode,
                "subscript": [str(index) for index in access.point],
                "pattern": pattern,
                "width": width,
            }
            for access, pattern, width in accesses
        ],
        "rejected": [
            {"axis": r.axis, "cause": r.cause, "reason": r.reason} for r in choice.rejected
        ],
    }
