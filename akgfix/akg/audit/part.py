"""Audit one scheduled part of a cuda kernel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from akgfix.akg.audit.lifting import our_choices
from akgfix.akg.audit.proof import counts_in, prove_tree
from akgfix.akg.audit.result import AuditedFilter, Part
from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.cuda.vectors import VectorCopy, vector_copies
from akgfix.akg.cuda.workers import dimensions_for
from akgfix.akg.dumps.lift import Lifted
from akgfix.akg.dumps.scop import Scop, parsed
from akgfix.akg.rules import diagnose, facts
from akgfix.akg.rules import vectorization as rules
from akgfix.akg.rules.templates import UNVECTORIZED
from akgfix.ir.findings import Finding, Witness, finding
from akgfix.ir.targets import TARGETS
from akgfix.poly import tree
from akgfix.support.units import counted
from akgfix.testing.proofs import prove_claims
from akgfix.vectorize.analysis import filters_of
from akgfix.vectorize.decision import Decision, Vectorization, scalar


def audit_part(
    label: str,
    scop: Scop,
    lifted: Lifted,
    multiprocessors: int,
    aborted: bool,
    launch: Dimensions | None,
    real: Dimensions | None,
    room: tuple[int, int] | None,
) -> Part:
    """`launch` is what its tree needs. `real` and `room` are what it gets, as for `prove_tree`."""
    bands = facts.from_dump(scop, lifted)
    numbered = [band for band in bands if not band.scalar]
    logged = scop.lead is not None and scop.lead < len(numbered)
    lead = numbered[scop.lead or 0] if logged else rules.lead_of(bands)
    mapped, final = "MappingOuterBand" in scop.passes, "RealizeManager" in scop.passes
    copies = _copies(scop, lifted) if final else []
    lanes = {band: _lanes(band, copies) for band in bands}
    numbers = {s.name: band.filter for band in bands for s in band.statements}
    proof = prove_tree(scop, lifted, numbers, aborted and bool(numbered), real, room)

    siblings = len(set(numbers.values())) > 1
    findings = [
        diagnose.witness_finding(w, numbers.get(w.statement), siblings) for w in proof.witnesses
    ]
    findings += _forced(scop, lifted, bands, lead, lanes, aborted and not mapped)
    if launch and (final or not aborted):
        if not scop.dim:
            findings += diagnose.sibling_findings(bands, rules.shared_by(bands, lead), lanes)
        findings += _restart(scop, bands, lead)
        size = f"{counted(launch.blocks, 'block')} of {launch.threads:,} threads"
        for band in bands:
            if diagnose.starved(band, launch.blocks, launch.threads, multiprocessors):
                findings.append(diagnose.launch_finding(band, None if scop.dim else lead, size))
            repeats = (
                s
                for s in band.statements
                if s.role != "init" and not s.combine and s.name in proof.repeats
            )
            raced = any(f.code == "race" and f.filter == band.filter for f in findings)
            if (statement := max(repeats, key=lambda s: s.box_size, default=None)) and not raced:
                who = proof.repeats[statement.name]
                findings.append(
                    diagnose.repeat_finding(band, f"several {who} each", statement.static_box_size)
                )

    filters = tuple(_filters(label, scop, lifted, bands, lead, lanes, not final and aborted))
    widest = max((copy.lanes * copy.tensor.dtype.size for copy in copies), default=0)
    return Part(
        scop=scop,
        lifted=lifted,
        bands=bands,
        filters=filters,
        findings=tuple(findings),
        proof=proof,
        launch=launch,
        vector_bytes=widest,
        copies=copies,
    )


def needed_launch(scop: Scop) -> Dimensions | None:
    """From the ranges of the tree's parameters."""
    if "MappingOuterBand" not in scop.passes:
        return None
    counts = parsed(scop.folder / "poly", "tree", lambda: counts_in(scop.tree("MappingOuterBand")))
    return dimensions_for(counts)


def _copies(scop: Scop, lifted: Lifted) -> list[VectorCopy]:
    def read() -> list[VectorCopy]:
        return list(vector_copies(scop, scop.tree("RealizeManager"), lifted.tensors))

    return parsed(scop.folder / "poly", "final tree", read)


def _lanes(band: rules.Band, copies: Sequence[VectorCopy]) -> int:
    names = {statement.name for statement in band.statements}
    return max((copy.lanes for copy in copies if copy.statements & names), default=1)


def _forced(
    scop: Scop,
    lifted: Lifted,
    bands: Sequence[rules.Band],
    lead: rules.Band | None,
    lanes: Mapping[rules.Band, int],
    stopped_in_tiling: bool,
) -> Iterator[Finding]:
    """A vector axis on a band that has none: one that AKG kept, or the one that it aborted on."""
    schedule, around = lifted.schedule, dict(tree.paths(lifted.schedule.root))
    for band in bands:
        count, scope = lanes[band], ""
        if stopped_in_tiling and band is lead and not band.coincident:
            # Before pull request 778, a tensor anywhere in the kernel could make a band eligible.
            everywhere = frozenset().union(*(other.last_extents for other in bands))
            widened = replace(band, last_extents=everywhere)
            count = rules.eligibility(widened, rules.shared_by(bands, widened)).lanes
            if rules.eligibility(band, rules.shared_by(bands, band)).rule == "divisibility":
                scope = ", and a sibling's tensors satisfy the divisibility rule for it"
        if count == 1 or band.scalar:
            continue
        decisions = {s.name: scalar(s) for s in schedule.program.statements}
        for statement in band.statements:
            loop = around[statement.name][-1].values[statement.name].variable
            if loop:
                widths = decisions[statement.name].widths
                decisions[statement.name] = Decision(
                    (loop.name,), count, widths, bool(statement.combine)
                )
        witnesses = prove_claims(Vectorization(schedule, TARGETS["cuda"], decisions)).witnesses
        names = {statement.name for statement in band.statements}
        witness: Witness | None = next(
            (w for w in witnesses if w.check == "lanes" and w.statement in names), None
        )
        if witness:
            message = f"AKG forces {count} lanes on it, as its rule ignores dependences{scope}: "
            message += witness.message
            yield finding(
                "forced-vector-axis",
                band.filter,
                message,
                diagnose.RECOMPUTE,
                witness=witness,
            )


def _restart(scop: Scop, bands: Sequence[rules.Band], lead: rules.Band | None) -> Iterator[Finding]:
    if not scop.restarted or not lead:
        return
    why = rules.outcome(lead, rules.shared_by(bands, lead))
    cause = "an eligible band moves no tensor as a vector"
    if not scop.dim and why.lanes == 1:
        cause = f"it took this band as the lead, but {why.why}"
    message = f"AKG gave up on vectors for the whole kernel and tiled again (restart rule): {cause}"
    costly = len(bands) > 1 and any(
        b is not lead and b.size >= diagnose.LEAST_WORTH_VECTORS for b in bands
    )
    remedy = (diagnose.SPLIT if lead.coincident else diagnose.RECOMPUTE) if costly else ""
    blamed = None if scop.dim else lead.filter
    yield finding("restart", blamed, message, remedy, at_most="warning" if costly else "note")


def _filters(
    label: str,
    scop: Scop,
    lifted: Lifted,
    bands: Sequence[rules.Band],
    lead: rules.Band | None,
    lanes: Mapping[rules.Band, int],
    aborted: bool,
) -> Iterator[AuditedFilter]:
    choices = our_choices(lifted, TARGETS["cuda"])
    shared = rules.shared_by(bands, lead)
    for ours in filters_of(lifted.schedule, choices, lifted.numbers):
        its_bands = [band for band in bands if band.filter == ours.number]
        band = max(its_bands, key=lambda band: (lanes[band], band.size))
        expected = rules.outcome(band, shared)
        why = expected.why if expected.lanes == lanes[band] else "no known rule explains it"
        template = "scalar" if band.scalar else band.template.name
        if band is lead and lanes[band] == 1 and scop.lead_template in UNVECTORIZED:
            template = scop.lead_template
            why = f"AKG does not vectorize a band that {UNVECTORIZED[template]}"
        if aborted or scop.dim:
            why = "AKG aborted" if aborted else "as dim says"
        elif lanes[band] > 1:
            why = "it is the lead band" if band is lead else why
        yield AuditedFilter(
            ours=ours,
            choices=choices,
            part=label,
            template=template,
            lead=lead in its_bands,
            lanes=lanes[band],
            why=why,
        )
