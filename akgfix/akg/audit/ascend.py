"""Audit what the real AKG did with an aicore kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from akgfix.akg.analysis import analyze
from akgfix.akg.ascend.nests import EMITTING_PASSES, LAST_PASSES, cores_in, nest_of
from akgfix.akg.audit.lifting import assumed_dtypes, lifted_parts
from akgfix.akg.audit.nests import failure, filters_with_stores, unproved
from akgfix.akg.audit.result import Audit, AuditedFilter, Part
from akgfix.akg.compiler.runner import Compiled
from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.dumps.cache import meta_of
from akgfix.akg.dumps.files import Dump, meta_file
from akgfix.akg.dumps.lift import Lifted
from akgfix.akg.dumps.loops import pass_file, stores_in
from akgfix.akg.dumps.scop import Scop
from akgfix.akg.rules import ascend as rules
from akgfix.akg.rules import facts
from akgfix.akg.rules.diagnose import abort_finding
from akgfix.akg.rules.hazards import aborts
from akgfix.akg.rules.vectorization import Band
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import TARGETS, Target, target_for
from akgfix.prove.verdict import Proof, Subject
from akgfix.support.errors import require

_NOT_PROVED = "nothing that AKG makes for Ascend is proved"


def audit_ascend(dump: Dump, kernel: Kernel | None, compiled: Compiled | None) -> Audit:
    target = target_for(kernel) if kernel else TARGETS["ascend910b"]
    error, proof = (
        failure(dump, compiled, *LAST_PASSES),
        unproved(Subject.AKG_TREE, compiled, _NOT_PROVED),
    )
    # AKG fuses filters that have nothing in common, so the causes are sought in our own tree.
    groups = facts.from_kernel(analyze(kernel)) if kernel else ()
    parts: list[Part] = []
    for label, scop, lifted in lifted_parts(dump, kernel, bool(error)):
        parts.append(_part(label, scop, lifted, target, proof, bool(error), groups))
    findings = [finding for part in parts for finding in part.findings]
    if error:
        groups = groups or tuple(tuple(part.bands) for part in parts)
        # No filter is to blame for a failure before the scheduler.
        is_scheduled = any((folder / "poly").is_dir() for _, folder in dump.parts)
        causes = (cause for bands in groups if is_scheduled for cause in rules.abort_causes(bands))
        known = next(aborts(kernel), None) if kernel else None
        findings.append(abort_finding(error, known or next(causes, None)))
    findings += assumed_dtypes([part.lifted for part in parts])
    return Audit(
        name=kernel.name if kernel else dump.name,
        error=error,
        launch=None if error else Dimensions((_cores(dump, parts), 1, 1), (1, 1, 1)),
        vector_bytes=max((part.vector_bytes for part in parts), default=0),
        parts=tuple(parts),
        findings=tuple(findings),
        proof=proof,
        code_proof=unproved(Subject.AKG_SOURCE, compiled, _NOT_PROVED),
        kernel=kernel,
        process="aicore",
        target=target,
    )


def _cores(dump: Dump, parts: list[Part]) -> int:
    """For a 910B, AKG writes no meta JSON. Each group has cores of its own."""
    if not meta_file(dump, ".json"):
        return sum(part.launch.blocks for part in parts if part.launch) or 1
    cores = meta_of(dump).get("blockDim")
    require(type(cores) is int and cores > 0, "its .json file gives no blockDim")
    return int(cores or 1)


def _part(
    label: str,
    scop: Scop,
    lifted: Lifted,
    target: Target,
    proof: Proof,
    aborted: bool,
    groups: Sequence[Sequence[Band]],
) -> Part:
    bands = facts.from_dump(scop, lifted)
    numbers = {band: n for n, band in enumerate(band for band in bands if not band.scalar)}
    loops = None if aborted else pass_file(scop.folder, *EMITTING_PASSES)
    stores, cores = (list(stores_in(loops)), cores_in(loops)) if loops else ([], 1)
    filters: list[AuditedFilter] = []
    findings: list[Finding] = []
    for filter, its_stores in filters_with_stores(label, scop, lifted, target, stores):
        if loops:
            own = (band for band in bands if band.filter == filter.ours.number)
            band = max(own, key=lambda band: band.size)
            nest = nest_of(its_stores, cores, scop.tiles.get(numbers.get(band, -1), ()))
            is_vector = "vector" in nest.unit
            lanes = target.vector_bytes // max(band.element_sizes) if is_vector else 1
            filter = replace(filter, lanes=lanes, why=", ".join(nest.instructions), nest=nest)
            largest = max(band.statements, key=lambda statement: statement.box_size)
            reason = rules.cause(*(_in_our_tree(filter.ours.outputs, groups) or (band, bands)))
            findings += rules.nest_findings(band, nest, reason, filter.choices[largest.name])
        filters.append(filter)
    widest = target.vector_bytes if any(filter.lanes > 1 for filter in filters) else 0
    launch = Dimensions((cores, 1, 1), (1, 1, 1))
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


def _in_our_tree(
    outputs: Sequence[str], groups: Sequence[Sequence[Band]]
) -> tuple[Band, Sequence[Band]] | None:
    """The largest band that writes one of these, and the bands of its group."""
    found = (
        (band, bands)
        for bands in groups
        for band in bands
        if any(statement.write.tensor.name in outputs for statement in band.statements)
    )
    return max(found, key=lambda pair: pair[0].size, default=None)
