"""Audit one scheduled part of a kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import islpy as isl

from akgfix.akg.cuda.dump import Launch
from akgfix.akg.cuda.lift import Lifted
from akgfix.akg.cuda.scop import Scop, parsing
from akgfix.akg.cuda.vectors import Copy, vector_copies
from akgfix.akg.rules import diagnose, facts
from akgfix.akg.rules import vectorization as rules
from akgfix.ir.findings import Finding, Witness
from akgfix.ir.targets import TARGETS
from akgfix.poly import tree
from akgfix.poly.peel import peeled
from akgfix.poly.relations import each
from akgfix.poly.schedule import schedule_with
from akgfix.prove.mapping import Report, Touch, offsets, prove_mapping
from akgfix.prove.placement import descend, parameter_counts
from akgfix.prove.prover import prove
from akgfix.prove.witness import Proof
from akgfix.vectorize import per_filter
from akgfix.vectorize.analysis import Filter, filters_of
from akgfix.vectorize.plan import Choice, Decision, Plan, scalar
from akgfix.vectorize.units import units_of

SHARED_BLOCK_NAME = "a block name serves two members, and AKG's code may then repeat a tile"
_CODES = {
    "race": ("race", diagnose.SPLIT),
    "order": ("race", "split the kernel, so that the two run in different launches"),
    "coverage": (
        "skipped-elements",
        "name a block on a parallel loop, and on no reduced one without atomic add",
    ),
    "aligned": ("misaligned-vector", "make each block's tile in dim a multiple of the vector tile"),
}


@dataclass(frozen=True, eq=False)
class AuditedFilter:
    """AKG's decision for a filter, beside ours on the same statements."""

    ours: Filter
    choices: Mapping[str, Choice]
    part: str
    template: str
    lead: bool
    lanes: int  # AKG's; 1 for no vector access
    why: str


@dataclass(frozen=True, eq=False)
class Part:
    scop: Scop
    lifted: Lifted
    bands: Sequence[rules.Band]
    filters: tuple[AuditedFilter, ...]
    findings: tuple[Finding, ...]
    proof: Proof
    launch: Launch | None
    vector_bytes: int


def audit_part(
    label: str,
    scop: Scop,
    lifted: Lifted,
    first_filter: int,
    multiprocessors: int,
    aborted: bool,
    real: Launch | None,
) -> Part:
    bands = facts.from_dump(scop, lifted, first_filter)
    numbered = [band for band in bands if not band.scalar]
    logged = scop.lead is not None and scop.lead < len(numbered)
    lead = numbered[scop.lead or 0] if logged else rules.lead_of(bands)
    band_of = {s.name: band for band in bands for s in band.statements}
    mapped, final = scop.tree("MappingOuterBand"), scop.tree("RealizeManager")
    with parsing(scop.folder / "poly", "final tree"):
        copies = list(vector_copies(scop, final, lifted.tensors)) if final else []
        atomic = set(_atomic_buffers(final, lifted)) if final else set()
        launch = _launch(mapped) if mapped else None
    lanes = {band: _lanes(band, copies) for band in bands}
    report = _prove(scop, lifted, mapped, atomic, aborted and bool(numbered), real)
    report.witnesses += [copy.misaligned for copy in copies if copy.misaligned][:1]

    findings = []
    for witness in report.witnesses:
        band = band_of.get(witness.statement)
        findings.append(witness_finding(witness, band.filter if band else None))
    findings += _forced(scop, lifted, bands, lead, lanes, aborted and not mapped)
    if launch and (final or not aborted):
        if not scop.dim:
            findings += diagnose.sibling_findings(bands, rules.shared_by(bands, lead), lanes)
        findings += _restart(scop, bands, lead)
        size = f"{launch.blocks:,} block{'s' * (launch.blocks > 1)} of {launch.threads:,} threads"
        for band in bands:
            if diagnose.starved(band, launch.blocks, launch.threads, multiprocessors):
                findings.append(diagnose.launch_finding(band, None if scop.dim else lead, size))
            repeats = (
                s
                for s in band.statements
                if s.role != "init" and not s.combine and s.name in report.repeated
            )
            raced = any(f.code == "race" and f.filter == band.filter for f in findings)
            if (statement := max(repeats, key=lambda s: s.box_size, default=None)) and not raced:
                who = report.repeated[statement.name]
                findings.append(
                    diagnose.repeat_finding(band, f"several {who} each", statement.box_size)
                )

    filters = tuple(_filters(label, scop, lifted, bands, lead, lanes, final is None and aborted))
    widest = max((copy.lanes * copy.tensor.dtype.size for copy in copies), default=0)
    return Part(scop, lifted, bands, filters, tuple(findings), report.proof, launch, widest)


def witness_finding(witness: Witness, filter: int | None) -> Finding:
    code, remedy = _CODES[witness.check]
    return Finding(code, "error", filter, witness.message, remedy, witness=witness)


def _lanes(band: rules.Band, copies: Sequence[Copy]) -> int:
    names = {statement.name for statement in band.statements}
    return max((copy.lanes for copy in copies if copy.statements & names), default=1)


def _atomic_buffers(final: isl.Schedule, lifted: Lifted) -> Iterator[str]:
    statements = lifted.schedule.program.by_name
    for at in descend(final):
        if any(mark.startswith("atomic") for mark in at.marks):
            for own in each(at.instances.get_set_list()):
                if own.is_wrapping():  # the copy from shared memory to the result
                    name = own.unwrap().domain_factor_range().get_tuple_name(isl.dim_type.in_)
                    yield lifted.buffers.get(name, name)
                elif own.get_tuple_name() in statements:
                    yield statements[own.get_tuple_name()].write.tensor.name


def _launch(mapped: isl.Schedule) -> Launch:
    """From the ranges of the tree's parameters."""
    counts = parameter_counts(list(descend(mapped))[-1].context)

    def sizes(kind: str) -> tuple[int, ...]:
        stems = {name[:-1] for name in counts if name[-2:-1] == kind} or {kind}
        return max(
            (tuple(counts.get(f"{s}{n}", 1) for n in range(3)) for s in sorted(stems)),
            key=math.prod,
        )

    return Launch(sizes("b"), sizes("t"))


def _prove(
    scop: Scop,
    lifted: Lifted,
    mapped: isl.Schedule | None,
    atomic: set[str],
    aborted: bool,
    real: Launch | None,
) -> Report:
    if not mapped:
        scalars = all(s.box_size <= 1 for s in lifted.schedule.program.statements)
        why = "AKG stopped before it mapped the tree" if aborted else "the dump has no mapped tree"
        mapped = scop.tree("ComputeSchedule") if scalars else None
        if not mapped:
            return Report(doubts=[why])
    if "replace_repeated_b" in str(mapped):  # the tree does not say what the code does
        return Report(doubts=[SHARED_BLOCK_NAME])
    statements = lifted.schedule.program.by_name
    with parsing(scop.folder / "poly", "dump"):
        touches = [
            Touch(
                r.statement,
                lifted.buffers[r.tensor],
                r.is_write,
                offsets(r.relation, lifted.tensors[r.tensor]),
            )
            for r in scop.references
            if r.statement in statements
        ]
    written = {touch.statement: touch.buffer for touch in touches if touch.is_write}
    reductions = {name: written[name] for name, s in statements.items() if s.combine}
    report = prove_mapping(
        scop.tree("InitSchedule"),
        mapped,
        touches,
        reductions,
        atomic,
        (real.blocks, real.threads) if real else (1, 1),
    )
    # A relation through data says only what may be touched, which is no ground for an error.
    vague = {a.tensor.name for s in statements.values() for a in s.accesses if a.data}
    unsure = [witness for witness in report.witnesses if witness.tensor in vague]
    report.doubts[:0] = [f"data decides who writes {witness.tensor}" for witness in unsure]
    report.witnesses[:] = [witness for witness in report.witnesses if witness not in unsure]
    return report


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
        witnesses = prove(Plan(schedule, TARGETS["cuda"], decisions)).witnesses
        names = {statement.name for statement in band.statements}
        witness: Witness | None = next(
            (w for w in witnesses if w.check == "lanes" and w.statement in names), None
        )
        if witness:
            message = f"AKG forces {count} lanes on it, as its rule ignores coincidence{scope}: "
            message += witness.message
            yield Finding(
                "forced-vector-axis",
                "error",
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
    yield Finding(
        "restart",
        "warning" if costly else "note",
        None if scop.dim else lead.filter,
        message,
        remedy,
    )


def _filters(
    label: str,
    scop: Scop,
    lifted: Lifted,
    bands: Sequence[rules.Band],
    lead: rules.Band | None,
    lanes: Mapping[rules.Band, int],
    aborted: bool,
) -> Iterator[AuditedFilter]:
    program, dependences = lifted.schedule.program, lifted.schedule.dependences
    root = peeled(lifted.schedule.root, program, dependences)
    schedule = schedule_with(program, dependences, root)
    choices: dict[str, Choice] = {}
    for unit in units_of(schedule.root, schedule.program.by_name):
        choices |= per_filter.choose(unit, schedule, TARGETS["cuda"])
    shared = rules.shared_by(bands, lead)
    for ours in filters_of(lifted.schedule, choices, bands[0].filter):
        own = [band for band in bands if band.filter == ours.number]
        band = max(own, key=lambda band: (lanes[band], band.size))
        expected = rules.outcome(band, shared)
        why = expected.why if expected.lanes == lanes[band] else "no known rule explains it"
        if aborted or scop.dim:
            why = "AKG aborted" if aborted else "as dim says"
        elif lanes[band] > 1:
            why = "it is the lead band" if band is lead else why
        template = "scalar" if band.scalar else band.template.name
        yield AuditedFilter(ours, choices, label, template, lead in own, lanes[band], why)
