"""A dump's parts under the kernel's own names, and our decisions on their statements."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from akgfix.akg.analysis import analyze
from akgfix.akg.dumps.files import Dump, argument_names
from akgfix.akg.dumps.lift import Lifted, lift
from akgfix.akg.dumps.scop import Scop, read_scop
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import Target
from akgfix.poly import tree
from akgfix.poly.peel import peeled
from akgfix.poly.resize import tensors_of
from akgfix.poly.schedule import Schedule, schedule_with
from akgfix.poly.statements import program_of
from akgfix.support.errors import AkgfixError
from akgfix.vectorize import per_filter
from akgfix.vectorize.decision import Choice
from akgfix.vectorize.units import units_of


def lifted_parts(
    dump: Dump, kernel: Kernel | None, aborted: bool
) -> Iterator[tuple[str, Scop, Lifted]]:
    # A crash leaves no scop.log, only trees.
    usable = [(label, folder) for label, folder in dump.parts if not aborted or _has_log(folder)]
    scops = [(label, read_scop(folder)) for label, folder in usable]
    dtypes = {name: tensor.dtype for name, tensor in tensors_of(kernel).items()} if kernel else {}
    arguments = argument_names(dump)
    results = _results_by_segment(kernel) if kernel and not arguments else {}
    parts = [
        lift(scop, arguments or _matched(scop, results.get(label, [])), dtypes)
        for label, scop in scops
    ]
    for (label, scop), lifted in zip(scops, _numbered(parts, kernel), strict=True):
        yield label, scop, lifted


def _numbered(parts: Sequence[Lifted], kernel: Kernel | None) -> list[Lifted]:
    """AKG's order of filters is an accident, so they get the numbers that `analyze` gives them."""
    written = [
        {part.schedule.program.by_name[name].write.tensor.name for name in node.statements}
        for part in parts
        for node in tree.filters(part.tree)
    ]
    ours: dict[str, int] = {}
    with suppress(AkgfixError):
        for filter in analyze(kernel).filters if kernel and len(written) > 1 else ():
            ours |= dict.fromkeys(filter.outputs, filter.number)
    keys = [min((ours[n] for n in names if n in ours), default=math.inf) for names in written]
    ranks = {at: rank for rank, at in enumerate(sorted(range(len(keys)), key=keys.__getitem__))}
    numbers = map(ranks.__getitem__, range(len(keys)))
    return [replace(p, numbers=tuple(islice(numbers, len(tree.filters(p.tree))))) for p in parts]


def our_schedule(lifted: Lifted) -> Schedule:
    """AKG's tree, with each reduction's init moved out of the loops that it reduces over."""
    program, dependences = lifted.schedule.program, lifted.schedule.dependences
    root = peeled(lifted.schedule.root, program, dependences)
    return schedule_with(program, dependences, root)


def our_choices(lifted: Lifted, target: Target) -> dict[str, Choice]:
    schedule = our_schedule(lifted)
    choices: dict[str, Choice] = {}
    for unit in units_of(schedule.root, schedule.program.by_name):
        choices |= per_filter.choose(unit, schedule, target)
    return choices


def assumed_dtypes(parts: Sequence[Lifted]) -> Iterator[Finding]:
    if guessed := sorted({name for part in parts for name in part.guessed}):
        message = (
            f"the dump does not give the dtype of {', '.join(guessed[:5])}; float32 is assumed"
        )
        yield finding("dtype-assumed", None, message, "keep the kernel_meta folder")


def _has_log(folder: Path) -> bool:
    log = folder / "poly" / "scop.log"
    return bool(log.is_file() and log.stat().st_size)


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
    own = {name for name in scop.arguments if scop.buffers[name] == name}
    written = list(dict.fromkeys(r.tensor for r in writes if r.tensor in own))
    return dict(zip(written, outputs, strict=True)) if len(written) == len(outputs) else {}
