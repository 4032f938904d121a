"""Ask the prover about one part of AKG's dump."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import islpy as isl

from akgfix.akg.cuda.conditions import parameter_counts
from akgfix.akg.cuda.exact import exact_program
from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.cuda.trees import TreeReader
from akgfix.akg.cuda.workers import Workers, dimensions_for
from akgfix.akg.dumps.lift import Lifted
from akgfix.akg.dumps.scop import Scop, parsed
from akgfix.ir.targets import TARGETS
from akgfix.mapping.nest import all_in_parallel
from akgfix.mapping.schedule import Launch, MappedSchedule
from akgfix.prove.prover import prove
from akgfix.prove.verdict import Cause, Doubt, Proof, Subject, UnknownError, unknown
from akgfix.support.deadlines import DeadlineError


def counts_in(tree: isl.Schedule) -> dict[str, int]:
    """The blocks and threads that a tree is made for, by the names of its parameters."""
    node = tree.get_root().get_child(0)
    is_context = node.get_type() == isl.schedule_node_type.context
    return parameter_counts(node.context_get_context().params()) if is_context else {}


def mapped_tree(
    scop: Scop,
    lifted: Lifted,
    tree: isl.Schedule,
    filters: Mapping[str, int],
    real: Dimensions | None,
    room: tuple[int, int] | None,
) -> MappedSchedule:
    """`real` is the launch, if it is known. `room` is what a group gets of too small a one."""
    exact, counts = exact_program(scop, lifted), counts_in(tree)
    workers = Workers(counts, real or dimensions_for(counts))
    reader = TreeReader(scop, exact, workers, tree)
    cleared = (all_in_parallel(init.loops, [init]) for init in reader.prepared())
    by_caller = Launch(tuple(node for body in cleared for node in body))
    launches = (by_caller, workers.launch(reader.body(), room))
    return MappedSchedule(exact.program, TARGETS["cuda"], launches, filters)


def prove_tree(
    scop: Scop,
    lifted: Lifted,
    filters: Mapping[str, int],
    aborted: bool,
    real: Dimensions | None,
    room: tuple[int, int] | None,
) -> Proof:
    about, statements = Subject.AKG_TREE, lifted.schedule.program.statements
    name = "RealizeManager"
    if "MappingOuterBand" not in scop.passes and all(s.box_size <= 1 for s in statements):
        name = "ComputeSchedule"  # AKG has nothing to map
    if name not in scop.passes:
        why = "AKG stopped before it finished the tree" if aborted else "the dump has no final tree"
        return unknown(about, Cause.NO_SCHEDULE, why)
    if scop.scatters:
        return unknown(about, Cause.DATA, "data decides where it adds, which the tree does not say")
    try:
        mapped = parsed(
            scop.folder / "poly",
            "final tree",
            lambda: mapped_tree(scop, lifted, scop.tree(name), filters, real, room),
        )
    except UnknownError as error:
        return Proof(about, doubts=(error.doubt,))
    except DeadlineError as error:
        return unknown(about, Cause.DEADLINE, f"isl {error} on AKG's tree")
    proof = prove(mapped.program, mapped, about)
    # A relation through data says only what may be touched, which is no ground for an error.
    vague = {
        a.tensor.name
        for s in mapped.program.statements
        for a in s.accesses
        if a.data and a.is_write
    }
    doubts = (
        Doubt(Cause.DATA, f"data decides who writes {w.tensor}")
        for w in proof.witnesses
        if w.tensor in vague
    )
    witnesses = (witness for witness in proof.witnesses if witness.tensor not in vague)
    return replace(proof, witnesses=tuple(witnesses), doubts=(*doubts, *proof.doubts))
