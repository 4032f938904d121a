"""Audit what the real AKG did with a cuda kernel."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from akgfix.akg.audit.code import with_code
from akgfix.akg.audit.lifting import assumed_dtypes, lifted_parts
from akgfix.akg.audit.part import audit_part, needed_launch
from akgfix.akg.audit.result import Audit, Part, is_stitched
from akgfix.akg.compiler.runner import Compiled
from akgfix.akg.cuda.launch import BLOCK_LIMITS, GRID_LIMITS, Dimensions, launch_of
from akgfix.akg.cuda.workers import LARGER_LAUNCH
from akgfix.akg.dumps import files as dumps
from akgfix.akg.dumps.cache import ptx_of
from akgfix.akg.dumps.files import Dump
from akgfix.akg.rules.diagnose import abort_finding
from akgfix.akg.rules.hazards import aborts, hazards
from akgfix.akg.rules.model import multiprocessors
from akgfix.akg.source.code import code_of, widest_vector
from akgfix.akg.source.proof import prove_code
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel
from akgfix.prove.verdict import Cause, Doubt, Proof, Subject, together, unknown
from akgfix.runtime.ptx import Ptx
from akgfix.support.errors import InvalidError

_MOST_THREADS = 1024


def audit_cuda(dump: Dump, kernel: Kernel | None, compiled: Compiled | None) -> Audit:
    launch, code = launch_of(dump), code_of(dump, compiled.source if compiled else "")
    source = code.text if code else ""
    error = compiled.error if compiled else "" if launch else _failure(dump)
    parts: list[Part] = []
    for label, scop, lifted in lifted_parts(dump, kernel, bool(error)):
        needed, sms = needed_launch(scop), multiprocessors(kernel)
        gets = (None, _room(launch, label, needed, parts)) if label else (launch, None)
        parts.append(audit_part(label, scop, lifted, sms, bool(error), needed, *gets))

    findings = [finding for part in parts for finding in part.findings]
    timed_out = bool(compiled and compiled.timed_out)
    doubts = _doubts(dump, parts, launch, error, timed_out)
    if error:
        forced = next((f for f in findings if f.code == "forced-vector-axis"), None)
        remedy = forced.remedy if forced else "shrink the kernel until the cause shows"
        abort = finding("abort", forced.filter if forced else None, f"AKG aborted: {error}", remedy)
        known = next(aborts(kernel), None) if kernel else None
        findings.append(abort_finding(error, known) if known else abort)
    else:
        launch = launch or _combined(parts)
        findings += impossible_launch(launch)
    findings += assumed_dtypes([part.lifted for part in parts])
    widest = widest_vector(source)
    if widest is None:
        widest = max((part.vector_bytes for part in parts), default=0)
    name = kernel.name if kernel else dump.name
    about = Subject.AKG_TREE
    # The findings have each part's witnesses, and those against a forced vector axis too.
    whole = Proof(about, tuple(f.witness for f in findings if f.witness), tuple(doubts))
    proof = together(about, [whole, *(replace(part.proof, witnesses=()) for part in parts)])
    audit = Audit(
        name=name,
        error=error,
        launch=None if error else launch,
        vector_bytes=widest,
        parts=tuple(parts),
        findings=tuple(findings),
        proof=proof,
        source=source,
        headers=compiled.headers if compiled else "",
        kernel=kernel,
        code=None if error else code,
        ptx=_cached_ptx(dump) if dump.meta else None,
    )
    return audit if error else _with_code_proof(audit)


def _cached_ptx(dump: Dump) -> Ptx | None:
    """A dump needs none, as its source says more."""
    try:
        return ptx_of(dump)
    except InvalidError:
        return None


def _with_code_proof(audit: Audit) -> Audit:
    kernel, code = audit.kernel, audit.code
    if not kernel or not code:
        reason = "the dump has no kernel_meta folder with the .cu, .info and .json files"
        return replace(audit, code_proof=unknown(Subject.AKG_SOURCE, Cause.NO_SCHEDULE, reason))
    if fault := _launch_fault(code.launch):
        proof = unknown(Subject.AKG_SOURCE, Cause.NO_SCHEDULE, f"the kernel asks for {fault}")
        return replace(audit, code_proof=proof, code=None)
    proof = prove_code(kernel, code)
    findings = with_code(audit.findings, hazards(kernel), proof, code.launch.blocks)
    return replace(audit, code_proof=proof, findings=findings)


def _room(
    launch: Dimensions | None, label: str, needed: Dimensions | None, earlier: Sequence[Part]
) -> tuple[int, int] | None:
    """The blocks and threads that a group gets of a launch along x, if they are too few."""
    if not launch:
        return None
    blocks, threads = launch.blocks, launch.threads
    if label.startswith("Parallel"):
        taken = sum(part.launch.blocks if part.launch else 1 for part in earlier)
        blocks, threads = max(launch.grid[0] - taken, 0), launch.block[0]
    wanted = (needed.blocks, needed.threads) if needed else (1, 1)
    room = min(blocks, wanted[0]), min(threads, wanted[1])
    return None if room == wanted else room


def _doubts(
    dump: Dump, parts: Sequence[Part], launch: Dimensions | None, error: str, timed_out: bool
) -> list[Doubt]:
    """What the proofs of the parts leave open."""
    if timed_out:
        return [Doubt(Cause.AKG_TIMEOUT, "AKG ran out of time")]
    if error or not parts:
        return [Doubt(Cause.NO_SCHEDULE, "AKG did not finish" if error else "no tree was dumped")]
    labels = [label for label, _ in dump.parts]
    groups = [f"Parallel_{n}" for n in range(max(len(labels), 2))]  # AKG refuses a single one
    reasons = []
    if len(parts) > 1 and not all(label.startswith("Parallel") for label in labels):
        reasons.append("the joints between stitched pieces are not modelled")
    elif labels[0].startswith("Parallel") and labels != groups:
        return [Doubt(Cause.NO_SCHEDULE, "the dump lacks a parallel_fusion group")]
    elif launch and _exceeds(launch, _combined(parts)):
        reasons.append(LARGER_LAUNCH)
    reasons += (f"one group assigns {name}, and another uses it" for name in _contested(parts))
    return [Doubt(Cause.UNMODELLED, reason) for reason in reasons]


def _exceeds(real: Dimensions, needed: Dimensions) -> bool:
    """AKG's code guards nothing against blocks and threads that it did not ask for."""
    sizes = zip((*real.grid, *real.block), (*needed.grid, *needed.block), strict=True)
    return any(ours > theirs for ours, theirs in sizes)


def _contested(parts: Sequence[Part]) -> list[str]:
    """Inputs that one part assigns and another uses. AKG's other names repeat between parts."""
    used = ({part.scop.buffers.get(r.tensor) for r in part.scop.references} for part in parts)
    users = Counter(name for names in used for name in names)
    assigned = (
        part.scop.buffers[r.tensor]
        for part in parts
        for r in part.scop.references
        if r.is_write and part.scop.buffers.get(r.tensor, r.tensor) != r.tensor
    )
    return sorted({name for name in assigned if users[name] > 1})


def _failure(dump: Dump) -> str:
    """For a dump without a launch. AKG's message is not in the dump, but where it stopped is."""
    for _, folder in dump.parts:
        if not (folder / "poly" / "dsa_transfrom.log").is_file():
            passes = sorted(path.stem for path in (folder / "poly").glob("[0-9]*_*.cc"))
            last = passes[-1].partition("_")[2] if passes else "its start"
            if last != "RealizeManager":
                where = ", in tiling" if last == "AnalyzeSchedule" else ""
                return f"the dump ends after {last}{where}"
    if not dump.parts:
        return "the dump ends before scheduling"
    return "it wrote no launch for the kernel" if dumps.meta_file(dump, ".info") else ""


def _combined(parts: Sequence[Part]) -> Dimensions:
    """The launch, where the meta folder is gone. Groups add blocks and share threads."""
    launches = [part.launch or Dimensions((1, 1, 1), (1, 1, 1)) for part in parts]
    if len(launches) == 1:
        return launches[0]
    blocks = (max if is_stitched(parts) else sum)([launch.blocks for launch in launches])
    return Dimensions((blocks, 1, 1), (max(launch.threads for launch in launches), 1, 1))


def _launch_fault(launch: Dimensions) -> str | None:
    if math.prod(launch.block) > _MOST_THREADS:
        return f"a block of {launch.threads:,} threads; CUDA allows {_MOST_THREADS:,}"
    for kind, sizes, limits in (
        ("block", launch.block, BLOCK_LIMITS),
        ("grid", launch.grid, GRID_LIMITS),
    ):
        for axis, size, limit in zip("xyz", sizes, limits, strict=True):
            if not 1 <= size <= limit:
                return f"a {kind} of {size:,} along {axis}; CUDA allows 1 to {limit:,}"
    return None


def impossible_launch(launch: Dimensions) -> Iterator[Finding]:
    if fault := _launch_fault(launch):
        remedy = "lower bind_thread or bind_block; AKG does not check them"
        yield finding("impossible-launch", None, f"the kernel asks for {fault}", remedy)
