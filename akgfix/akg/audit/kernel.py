"""Audit what the real AKG did with a kernel."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from akgfix.akg.audit.code import with_code
from akgfix.akg.audit.part import AuditedFilter, Part, audit_part, needed_launch
from akgfix.akg.compiler.runner import Akg, Compiled
from akgfix.akg.cuda.launch import Dimensions, launch_of
from akgfix.akg.cuda.workers import LARGER_LAUNCH
from akgfix.akg.dumps import files as dumps
from akgfix.akg.dumps.files import Dump
from akgfix.akg.dumps.lift import lift
from akgfix.akg.dumps.scop import Scop, read_scop
from akgfix.akg.rules.model import multiprocessors
from akgfix.akg.source.code import Code, code_of, widest_vector
from akgfix.akg.source.proof import prove_code
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel
from akgfix.poly import tree
from akgfix.poly.resize import tensors_of
from akgfix.poly.statements import program_of
from akgfix.prove.verdict import Cause, Doubt, Proof, Subject, together, unknown
from akgfix.support.deadlines import DeadlineError
from akgfix.support.errors import UnsupportedError
from akgfix.testing.verdict import Execution

_MOST_THREADS = 1024
_NO_SOURCE = unknown(Subject.AKG_SOURCE, Cause.NO_SCHEDULE, "AKG did not finish")
_BLOCK_LIMITS, GRID_LIMITS = (1024, 1024, 64), (2**31 - 1, 65535, 65535)


@dataclass(frozen=True, eq=False)
class Audit:
    name: str
    error: str  # why AKG aborted; empty if it did not
    launch: Dimensions | None
    vector_bytes: int
    parts: tuple[Part, ...]
    findings: tuple[Finding, ...]
    proof: Proof
    source: str  # the generated CUDA, if it was dumped
    headers: str = ""  # AKG's own, where it was run
    device: str | None = None  # the GPU that was asked to time it
    seconds: float | None = None
    why_untimed: str = ""
    code_proof: Proof = _NO_SOURCE
    execution: Execution | None = None  # of the source, if a run was asked for
    kernel: Kernel | None = None
    code: Code | None = None  # None unless the source and a possible launch are both known

    @property
    def status(self) -> str:
        return "aborted" if self.error else "ok"

    @property
    def filters(self) -> tuple[AuditedFilter, ...]:
        return tuple(filter for part in self.parts for filter in part.filters)

    @property
    def root(self) -> str | None:
        if len(self.parts) == 1:
            return tree.kind(self.parts[0].lifted.tree)
        return None if not self.parts else "sequence" if _stitched(self.parts) else "set"


def audit_kernel(
    kernel: Kernel, akg: Akg, attrs: Mapping[str, Any] | None = None, repository: str | None = None
) -> Audit:
    with akg.compile(kernel, attrs, repository) as compiled:
        found = (d for d in dumps.find_dumps(compiled.folder) if d.name == compiled.name)
        return audit_dump(next(found, Dump(compiled.folder, compiled.name, ())), kernel, compiled)


def audit_dump(dump: Dump, kernel: Kernel | None = None, compiled: Compiled | None = None) -> Audit:
    try:
        return _audit(dump, kernel, compiled)
    except DeadlineError as error:
        raise UnsupportedError(f"{dump.path}: isl {error} on the dump of {dump.name}") from None


def _audit(dump: Dump, kernel: Kernel | None, compiled: Compiled | None) -> Audit:
    kernel = kernel or dumps.kernel_of(dump)
    launch, code = launch_of(dump), code_of(dump, compiled.source if compiled else "")
    source = code.text if code else ""
    error = compiled.error if compiled else "" if launch else _failure(dump)
    # A crash leaves no scop.log, only trees.
    usable = [(label, f) for label, f in dump.parts if not error or _has_log(f)]
    scops = [(label, read_scop(folder)) for label, folder in usable]
    dtypes = {name: tensor.dtype for name, tensor in tensors_of(kernel).items()} if kernel else {}
    arguments = dumps.argument_names(dump)
    parts: list[Part] = []
    results = _results_by_segment(kernel) if kernel and not arguments else {}
    for label, scop in scops:
        lifted = lift(scop, arguments or _matched(scop, results.get(label, [])), dtypes)
        first = sum(len(part.filters) for part in parts)
        needed, sms = needed_launch(scop), multiprocessors(kernel)
        gets = (None, _room(launch, label, needed, parts)) if label else (launch, None)
        parts.append(audit_part(label, scop, lifted, first, sms, bool(error), needed, *gets))

    findings = [finding for part in parts for finding in part.findings]
    timed_out = bool(compiled and compiled.timed_out)
    doubts = _doubts(dump, parts, launch, error, timed_out)
    if error:
        forced = next((f for f in findings if f.code == "forced-vector-axis"), None)
        remedy = forced.remedy if forced else "shrink the kernel until the cause shows"
        findings.append(
            finding("abort", forced.filter if forced else None, f"AKG aborted: {error}", remedy)
        )
    else:
        launch = launch or _combined(parts)
        findings += impossible_launch(launch)
    if guessed := sorted({name for part in parts for name in part.lifted.guessed}):
        message = (
            f"the dump does not give the dtype of {', '.join(guessed[:5])}; float32 is assumed"
        )
        findings.append(finding("dtype-assumed", None, message, "keep the kernel_meta folder"))
    widest = widest_vector(source)
    if widest is None:
        widest = max((part.vector_bytes for part in parts), default=0)
    name = kernel.name if kernel else dump.name
    about = Subject.AKG_TREE
    # The findings have each part's witnesses, and those against a forced vector axis too.
    whole = Proof(about, tuple(f.witness for f in findings if f.witness), tuple(doubts))
    proof = together(about, [whole, *(replace(part.proof, witnesses=()) for part in parts)])
    audit = Audit(
        name,
        error,
        None if error else launch,
        widest,
        tuple(parts),
        tuple(findings),
        proof,
        source,
        compiled.headers if compiled else "",
        kernel=kernel,
        code=None if error else code,
    )
    return audit if error else _with_code_proof(audit)


def _with_code_proof(audit: Audit) -> Audit:
    kernel, code = audit.kernel, audit.code
    if not kernel or not code:
        reason = "the dump has no kernel_meta folder with the .cu, .info and .json files"
        return replace(audit, code_proof=unknown(Subject.AKG_SOURCE, Cause.NO_SCHEDULE, reason))
    if fault := _launch_fault(code.launch):
        proof = unknown(Subject.AKG_SOURCE, Cause.NO_SCHEDULE, f"the kernel asks for {fault}")
        return replace(audit, code_proof=proof, code=None)
    proof = prove_code(kernel, code)
    return replace(audit, code_proof=proof, findings=with_code(audit.findings, kernel, code, proof))


def _stitched(parts: Sequence[Part]) -> bool:
    return any(filter.part.startswith("Stitch") for part in parts for filter in part.filters)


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


def _has_log(folder: Path) -> bool:
    log = folder / "poly" / "scop.log"
    return bool(log.is_file() and log.stat().st_size)


def _failure(dump: Dump) -> str:
    """For a dump without a launch. AKG's message is not in the dump, but where it stopped is."""
    for _, folder in dump.parts:
        if not (folder / "poly" / "dsa_transfrom.log").is_file():
            passes = sorted(path.stem for path in (folder / "poly").glob("[0-9]*_*.cc"))
            last = passes[-1].partition("_")[2] if passes else "its start"
            if last != "RealizeManager":
                return f"the dump ends after {last}" + ", in tiling" * (last == "AnalyzeSchedule")
    if not dump.parts:
        return "the dump ends before scheduling"
    return "it wrote no launch for the kernel" if dumps.meta_file(dump, ".info") else ""


def _results_by_segment(kernel: Kernel) -> dict[str, list[str]]:
    """The outputs that each part writes, in the order of its statements."""
    program, inputs = program_of(kernel), {tensor.name for tensor in kernel.inputs}
    results: dict[str, dict[str, None]] = {}
    aliases = {op.output.name for op in kernel.ops if op.name == "Assign"}
    for statement in program.statements:
        name = statement.write.tensor.name
        if name in program.results - inputs - aliases:
            label = f"Parallel_{statement.segment}" if kernel.segments else ""
            results.setdefault(label, {})[name] = None
    return {label: list(names) for label, names in results.items()}


def _matched(scop: Scop, outputs: Sequence[str]) -> dict[str, str]:
    writes = sorted(
        (r for r in scop.references if r.is_write), key=lambda r: (len(r.statement), r.statement)
    )
    written = list(
        dict.fromkeys(r.tensor for r in writes if scop.buffers.get(r.tensor) == r.tensor)
    )
    return dict(zip(written, outputs, strict=True)) if len(written) == len(outputs) else {}


def _combined(parts: Sequence[Part]) -> Dimensions:
    """The launch, where the meta folder is gone. Groups add blocks and share threads."""
    launches = [part.launch or Dimensions((1, 1, 1), (1, 1, 1)) for part in parts]
    if len(launches) == 1:
        return launches[0]
    blocks = (max if _stitched(parts) else sum)([launch.blocks for launch in launches])
    return Dimensions((blocks, 1, 1), (max(launch.threads for launch in launches), 1, 1))


def _launch_fault(launch: Dimensions) -> str | None:
    if math.prod(launch.block) > _MOST_THREADS:
        return f"a block of {launch.threads:,} threads; CUDA allows {_MOST_THREADS:,}"
    for kind, sizes, limits in (
        ("block", launch.block, _BLOCK_LIMITS),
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
