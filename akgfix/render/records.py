"""Results as JSON objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import singledispatch
from typing import Any

from akgfix.akg.analysis import Analysis
from akgfix.ir.gpus import MEASURED
from akgfix.ir.sizes import Extent, Size
from akgfix.mapping.cost.model import Estimate
from akgfix.plan.stages import Override
from akgfix.poly.program import Statement
from akgfix.prove.verdict import Proof
from akgfix.render import summary
from akgfix.render.where import where_fields
from akgfix.support.errors import AkgfixError
from akgfix.testing.verdict import Execution, Verdict
from akgfix.vectorize.analysis import Filter
from akgfix.vectorize.decision import Choice

SCHEMA = 1
Record = dict[str, Any]


def refusal(name: str | None, error: AkgfixError) -> Record:
    return {"schema": SCHEMA, "kernel": name, "status": error.status, "error": str(error)}


def proof_fields(proof: Proof, prefix: str = "") -> Record:
    fields: Record = {"proof": proof.status, "proof_about": proof.about.value}
    if proof.about.has_arithmetic:
        fields["rewrites"] = list(proof.rewrites) if proof.status == "proved" else []
    if proof.witnesses:
        fields["witness"] = asdict(proof.witnesses[0])
    if proof.cause:
        fields |= {"proof_cause": proof.cause.value, "proof_reason": proof.reason}
    return {prefix + key: value for key, value in fields.items()}


def execution_fields(execution: Execution) -> Record:
    optional: Record = {
        "execution_reason": execution.reason,
        "mismatch": execution.mismatch and asdict(execution.mismatch),
        "shrunk": {name: list(s) for name, s in (execution.shrunk or {}).items()},
        "not_run": list(execution.not_run) or None,
        "finite_share": round(execution.finite, 4) if execution.status == "match" else None,
        "finite_only": execution.finite_only or None,
        "input_sets": execution.sets or None,
        "unwritten": list(execution.unwritten) or None,
        "sizes": [dict(sizes) for sizes in execution.sizes] or None,
        "blocks_share": execution.blocks and execution.blocks[0] / execution.blocks[1],
    }
    if place := execution.place:
        optional["emulated"] = not place.device
        optional |= {"emulated_reason": place.why_emulated, "device": place.device}
        optional["seconds"] = place.seconds
    known = {key: value for key, value in optional.items() if value not in (None, "", {})}
    return {"execution": execution.status, **known}


def estimate_fields(time: Estimate | None, key: str = "estimate") -> Record:
    if not time:
        return {}
    fields = {
        "seconds": time.seconds,
        "limit_seconds": time.limit_seconds,
        "gpu": time.card.name,
        "scaled": time.card != MEASURED,
        "terms": dict(time.terms),
        "costliest": time.costliest,
        "blocks": time.work.blocks,
        "threads": time.work.threads,
        "vector_bytes": time.work.vector_bytes,
        "fix_saves_seconds": time.fix_saves,
        "tune_saves_seconds": time.tune_saves,
        "tried": list(time.tried),
    }
    return {key: fields | ({"rough": caveat} if (caveat := time.work.demand.caveat) else {})}


def change_fields(times: Sequence[Estimate]) -> Record:
    """Of a rewrite or a setting. With one time, nothing was changed."""
    if not times:
        return {}
    return estimate_fields(times[0], "estimate_before") | estimate_fields(times[-1])


@singledispatch
def record(result: object) -> Record:
    raise TypeError(f"{type(result).__name__} is no result of akgfix")


@record.register(Verdict)
def _verdict(verdict: Verdict[Analysis]) -> Record:
    partitions = tuple(
        {
            "output": check.output,
            "strategy": check.strategy,
            "proof": check.proof and check.proof.status,
            "execution": check.execution.status,
            "execution_reason": check.execution.reason,
        }
        for check in verdict.partitions
    )
    return {
        **record(verdict.analysis),
        "findings": [asdict(finding) for finding in verdict.findings],
        **proof_fields(verdict.proof),
        **execution_fields(verdict.execution),
        **({"partitions": partitions} if partitions else {}),
    }


@record.register
def _analysis(analysis: Analysis) -> Record:
    tilings = [{k: v for k, v in asdict(t).items() if k != "partition"} for t in analysis.tilings]
    return {
        "schema": SCHEMA,
        "kernel": analysis.kernel.name,
        "status": "ok",
        **where_fields(analysis.kernel.where),
        "target": analysis.target.name,
        "policy": analysis.policy,
        "root": analysis.root,
        "filters": [
            filter_record(f, analysis.choices, analysis.overrides) for f in analysis.filters
        ],
        "findings": [asdict(finding) for finding in analysis.findings],
        **({"tilings": tilings} if tilings else {}),
        **estimate_fields(analysis.estimate),
    } | (_symbol_fields(analysis) if analysis.schedule.program.symbols else {})


def _symbol_fields(analysis: Analysis) -> Record:
    kernel = analysis.kernel
    filters = (
        filter_record(f, analysis.choices, analysis.overrides)
        | {
            "conditions": list(map(str, f.conditions)),
            "otherwise": summary.otherwise(f, analysis.choices),
        }
        for f in analysis.filters
    )
    return {
        "filters": list(filters),
        "symbols": list(kernel.symbols),
        "equal": {name: _size(size) for name, size in kernel.aliases.items()},
        "inputs": {tensor.name: list(map(_size, tensor.shape)) for tensor in kernel.inputs},
    }


def _size(size: Extent) -> int | str:
    return str(size) if isinstance(size, Size) else size


def filter_record(
    filter: Filter, choices: Mapping[str, Choice], overrides: Mapping[str, Override] | None = None
) -> Record:
    """Statements from AKG's dumps have no overrides, as we make no code of them."""
    statements = [_statement(statement, choices[statement.name]) for statement in filter.statements]
    for entry in statements:
        made = overrides and overrides.get(entry["name"])
        entry["override"] = (
            {"axis": made.axis_name, "lanes": made.lanes, "why": made.why} if made else None
        )
    return {"outputs": list(filter.outputs), "lanes": filter.lanes, "statements": statements}


def _statement(statement: Statement, choice: Choice) -> Record:
    decision = choice.decision
    accesses = zip(statement.accesses, choice.patterns, decision.widths, strict=True)
    return {
        "name": statement.name,
        "loops": {name: _size(extent) for name, extent in statement.extents.items()},
        "loop_kinds": dict(choice.loops),
        "axis": decision.axis_name,
        "lanes": decision.lanes,
        "tail": summary.tail(statement, decision),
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
