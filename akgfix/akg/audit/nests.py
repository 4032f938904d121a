"""What the audits of CPU and Ascend kernels share: AKG's loop nests, matched with filters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from akgfix.akg.audit.lifting import our_choices
from akgfix.akg.audit.result import AuditedFilter
from akgfix.akg.compiler.runner import Compiled
from akgfix.akg.dumps.files import Dump
from akgfix.akg.dumps.lift import Lifted
from akgfix.akg.dumps.loops import DumpedStore, original_of, pass_file
from akgfix.akg.dumps.scop import Scop
from akgfix.ir.targets import Target
from akgfix.prove.verdict import Cause, Proof, Subject, unknown
from akgfix.vectorize.analysis import filters_of


def failure(dump: Dump, compiled: Compiled | None, *last_passes: str) -> str:
    """Why AKG aborted, or nothing. Its message is not in a dump, but where it stopped is."""
    if compiled or dump.meta:
        return compiled.error if compiled else ""
    for _, folder in dump.parts:
        if not pass_file(folder, *last_passes):
            passes = sorted(path.stem for path in folder.glob("[0-9]*_*.cc"))
            return f"the dump ends after {passes[-1].partition('_')[2] if passes else 'its start'}"
    return "" if dump.parts else "the dump ends before scheduling"


def unproved(about: Subject, compiled: Compiled | None, why: str) -> Proof:
    if compiled and compiled.timed_out:
        return unknown(about, Cause.AKG_TIMEOUT, "AKG ran out of time")
    return unknown(about, Cause.UNMODELLED, why)


def filters_with_stores(
    label: str,
    scop: Scop,
    lifted: Lifted,
    target: Target,
    stores: Sequence[DumpedStore],
) -> Iterator[tuple[AuditedFilter, list[DumpedStore]]]:
    """Our side of each filter, and the stores to its results and to copies of its own inputs."""
    choices = our_choices(lifted, target)
    for ours in filters_of(lifted.schedule, choices, lifted.numbers):
        names = {statement.name for statement in ours.statements}
        others = {r.tensor for r in scop.references if r.statement not in names}
        own = {r.tensor for r in scop.references if r.statement in names} - others
        its = [store for store in stores if original_of(store.tensor, lifted.tensors) in own]
        yield (
            AuditedFilter(
                ours=ours,
                choices=choices,
                part=label,
                template="",
                lead=False,
                lanes=1,
                why="AKG aborted",
            ),
            its,
        )
