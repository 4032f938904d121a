"""Audit what the real AKG did with a cpu kernel."""

from __future__ import annotations

from dataclasses import replace

from akgfix.akg.audit.code import with_code
from akgfix.akg.audit.lifting import assumed_dtypes, lifted_parts
from akgfix.akg.audit.nests import failure, filters_with_stores, unproved
from akgfix.akg.audit.result import Audit, Part
from akgfix.akg.compiler.runner import Compiled
from akgfix.akg.cpu.nests import calls_matrix_transpose, nest_of
from akgfix.akg.cpu.proof import loops_file, prove_dump
from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.dumps.cache import binary_of
from akgfix.akg.dumps.files import Dump, meta_file, read_text
from akgfix.akg.dumps.lift import Lifted
from akgfix.akg.dumps.loops import pass_file, stores_in
from akgfix.akg.dumps.scop import Scop
from akgfix.akg.rules import cpu as rules
from akgfix.akg.rules import facts
from akgfix.akg.rules.diagnose import abort_finding, predicted
from akgfix.akg.rules.hazards import aborts, hazards
from akgfix.akg.rules.templates import functions
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import TARGETS, Target, target_for
from akgfix.mapping.cost.demand import SLOW_FUNCTIONS
from akgfix.poly.program import Statement
from akgfix.prove.verdict import Proof, Subject
from akgfix.vectorize.analysis import Filter


def audit_cpu(dump: Dump, kernel: Kernel | None, compiled: Compiled | None) -> Audit:
    target = target_for(kernel) if kernel else TARGETS["sse"]
    error = failure(dump, compiled, "VectorizeLoop")
    proof = unproved(Subject.AKG_TREE, compiled, "on a CPU it is AKG's loops that are proved")
    parts: list[Part] = []
    for label, scop, lifted in lifted_parts(dump, kernel, bool(error)):
        parts.append(_part(label, scop, lifted, target, proof, bool(error)))
    findings = [finding for part in parts for finding in part.findings]
    code_proof, source = unproved(Subject.AKG_SOURCE, compiled, "AKG did not finish"), ""
    if kernel and not error:
        code_proof, loops = prove_dump(kernel, dump), loops_file(dump)
        source = read_text(loops) if loops else ""
    elif not error:
        code_proof = unproved(Subject.AKG_SOURCE, None, "the dump has no .info file")
    if error:
        known = next(aborts(kernel), None) if kernel else None
        findings.append(abort_finding(error, known or rules.abort_cause(error)))
    elif kernel and parts:
        transposes = any(calls_matrix_transpose(part.scop.folder) for part in parts)
        known_faults = hazards(kernel, transposes)
        findings = list(with_code(findings, known_faults, code_proof, unseen=predicted))
    findings += assumed_dtypes([part.lifted for part in parts])
    is_built = not error and (dump.meta or meta_file(dump, ".so"))
    launches = [part.launch for part in parts if part.launch and not error]
    return Audit(
        name=kernel.name if kernel else dump.name,
        error=error,
        launch=max(launches, key=lambda launch: launch.threads, default=None),
        vector_bytes=max((part.vector_bytes for part in parts), default=0),
        parts=tuple(parts),
        findings=tuple(findings),
        proof=proof,
        code_proof=code_proof,
        source=source,
        kernel=kernel,
        process="cpu",
        target=target,
        binary=binary_of(dump, kernel) if kernel and is_built else None,
    )


def why_slow(audit: Audit) -> str:
    """What is known of its largest filter: what that could have, and what AKG gives it."""
    theirs = max(audit.filters, key=lambda one: _largest(one.ours).static_box_size, default=None)
    if theirs:
        filter, choices = theirs.ours, theirs.choices
    elif audit.analysis and audit.analysis.filters:
        filter = max(audit.analysis.filters, key=lambda one: _largest(one).static_box_size)
        choices = audit.analysis.choices
    else:
        return ""
    choice = choices[_largest(filter).name]
    said = [f"can have {choice.decision.lanes} lanes"]
    if not choice.decision.axis:
        said = [f"has no vector axis: {choice.reason}"]
    if theirs and theirs.nest:
        said.append(f"AKG gives it {theirs.nest}" + (f", as {theirs.why}" if theirs.why else ""))
    elif serial := [f for f in audit.findings if f.code == "vectors-lost"]:
        said.append(serial[0].message)
    else:
        said.append("only a dump shows what AKG gives it")
    if calls := sorted(set().union(*map(functions, filter.statements)) & SLOW_FUNCTIONS):
        said.append(f"it computes {', '.join(calls)}")
    return f"filter {filter.number} {'; '.join(said)}"


def _largest(filter: Filter) -> Statement:
    return max(filter.statements, key=lambda statement: statement.static_box_size)


def _part(
    label: str, scop: Scop, lifted: Lifted, target: Target, proof: Proof, aborted: bool
) -> Part:
    bands, loops = facts.from_dump(scop, lifted), pass_file(scop.folder, "AutoPoly")
    stores = list(stores_in(loops)) if loops and not aborted else []
    filters, findings, tasks, widest = [], [], 1, 0
    for filter, its_stores in filters_with_stores(label, scop, lifted, target, stores):
        if stores:
            nest, own = nest_of(its_stores), [b for b in bands if b.filter == filter.ours.number]
            serial = list(rules.serial_findings(own)) if nest.lanes == 1 else []
            largest = max(own, key=lambda band: band.size)
            why = rules.why(largest, nest.threads, nest.lanes)
            filter = replace(filter, lanes=nest.lanes, why=why, nest=nest)
            findings += serial
            tasks = max(tasks, nest.threads)
            if nest.lanes > 1:
                widest = max(widest, nest.lanes * max(largest.element_sizes))
        filters.append(filter)
    launch = Dimensions((1, 1, 1), (tasks, 1, 1))
    return Part(
        scop=scop,
        lifted=lifted,
        bands=bands,
        filters=tuple(filters),
        findings=tuple(findings),
        proof=proof,
        launch=launch,
        vector_bytes=widest,
    )
