"""Audit what the real AKG did with a kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from akgfix.akg.audit.part import AuditedFilter, Part, audit_part
from akgfix.akg.compiler.runner import Akg, Compiled
from akgfix.akg.cuda import dump as dumps
from akgfix.akg.cuda.dump import Dump, Launch
from akgfix.akg.cuda.lift import lift
from akgfix.akg.cuda.scop import Scop, read_scop
from akgfix.akg.rules.model import multiprocessors
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.poly import tree
from akgfix.poly.resize import tensors_of
from akgfix.poly.statements import program_of
from akgfix.prove.witness import Proof

_MOST_THREADS = 1024
_BLOCK_LIMITS, GRID_LIMITS = (1024, 1024, 64), (2**31 - 1, 65535, 65535)


@dataclass(frozen=True, eq=False)
class Audit:
    name: str
    error: str  # why AKG aborted; empty if it did not
    launch: Launch | None
    vector_bytes: int
    parts: tuple[Part, ...]
    findings: tuple[Finding, ...]
    source: str  # the generated CUDA, if it was dumped
    headers: str = ""  # AKG's own, where it was run
    device: str | None = None  # the GPU that was asked to time it
    seconds: float | None = None
    why_untimed: str = ""

    @property
    def status(self) -> str:
        return "aborted" if self.error else "ok"

    @property
    def filters(self) -> tuple[AuditedFilter, ...]:
        return tuple(own for part in self.parts for own in part.filters)

    @property
    def root(self) -> str | None:
        if len(self.parts) == 1:
            return tree.kind(self.parts[0].lifted.tree)
        in_turn = any(own.part.startswith("Stitch") for own in self.filters)
        return None if not self.parts else "sequence" if in_turn else "set"

    @property
    def proof(self) -> Proof:
        if witnesses := tuple(f.witness for f in self.findings if f.witness):
            return Proof("refuted", witnesses)
        reasons = [part.proof.reason for part in self.parts if part.proof.reason]
        if self.error or not self.parts:
            reasons.insert(0, "AKG did not finish")
        if self.root == "sequence" and len(self.parts) > 1:
            reasons.append("the joints between stitched pieces are not modelled")
        return Proof("unknown", reason=reasons[0]) if reasons else Proof("proved")


def audit_kernel(
    kernel: Kernel, akg: Akg, attrs: Mapping[str, Any] | None = None, repository: str | None = None
) -> Audit:
    with akg.compile(kernel, attrs, repository) as compiled:
        found = (d for d in dumps.find_dumps(compiled.folder) if d.name == compiled.name)
        return audit_dump(next(found, Dump(compiled.folder, compiled.name, ())), kernel, compiled)


def audit_dump(dump: Dump, kernel: Kernel | None = None, compiled: Compiled | None = None) -> Audit:
    kernel = kernel or dumps.kernel_of(dump)
    launch, code = dumps.launch_of(dump), dumps.meta_file(dump, ".cu")
    source = compiled.source if compiled else dumps.read_text(code) if code else ""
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
        parts.append(
            audit_part(
                label,
                scop,
                lifted,
                first,
                multiprocessors(kernel),
                bool(error),
                None if label else launch,
            )
        )

    findings = [finding for part in parts for finding in part.findings]
    if error:
        forced = next((f for f in findings if f.code == "forced-vector-axis"), None)
        remedy = forced.remedy if forced else "shrink the kernel until the cause shows"
        findings.append(
            Finding(
                "abort", "error", forced.filter if forced else None, f"AKG aborted: {error}", remedy
            )
        )
    else:
        launch = launch or _combined(parts)
        findings += _impossible(launch)
    if guessed := sorted({name for part in parts for name in part.lifted.guessed}):
        message = (
            f"the dump does not give the dtype of {', '.join(guessed[:5])}; float32 is assumed"
        )
        findings.append(
            Finding("dtype-assumed", "note", None, message, "keep the kernel_meta folder")
        )
    widest = (
        dumps.vector_bytes(source) if source else max((p.vector_bytes for p in parts), default=0)
    )
    name = kernel.name if kernel else dump.name
    return Audit(
        name,
        error,
        None if error else launch,
        widest,
        tuple(parts),
        tuple(findings),
        source,
        compiled.headers if compiled else "",
    )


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
    own = list(dict.fromkeys(r.tensor for r in writes if scop.buffers.get(r.tensor) == r.tensor))
    return dict(zip(own, outputs, strict=True)) if len(own) == len(outputs) else {}


def _combined(parts: Sequence[Part]) -> Launch:
    """The launch, where the meta folder is gone. Groups add blocks and share threads."""
    launches = [part.launch or Launch((1, 1, 1), (1, 1, 1)) for part in parts]
    if len(launches) == 1:
        return launches[0]
    in_turn = any(own.part.startswith("Stitch") for part in parts for own in part.filters)
    blocks = (max if in_turn else sum)([launch.blocks for launch in launches])
    return Launch((blocks, 1, 1), (max(launch.threads for launch in launches), 1, 1))


def launch_fault(launch: Launch) -> str | None:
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


def _impossible(launch: Launch) -> Iterator[Finding]:
    if fault := launch_fault(launch):
        remedy = "lower bind_thread or bind_block; AKG does not check them"
        yield Finding("impossible-launch", "error", None, f"the kernel asks for {fault}", remedy)
