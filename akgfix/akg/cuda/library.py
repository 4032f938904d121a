"""What AKG's reduction library does, which its trees only name."""

from __future__ import annotations

import islpy as isl

from akgfix.akg.cuda.conditions import span, without_parameters
from akgfix.akg.cuda.exact import Exact
from akgfix.akg.cuda.vectors import copied, marked
from akgfix.akg.cuda.workers import Workers
from akgfix.poly.program import Statement
from akgfix.prove.verdict import Cause, UnknownError

_PARAM = isl.dim_type.param


def atomic_tensors(tree: isl.Schedule) -> frozenset[str]:
    """Those to which each block adds its share atomically."""
    returns = (part for mark, part, _ in marked(tree) if mark.startswith("atomic"))
    return frozenset(copied(part)[0] for part in returns if part.is_wrapping())


def cleared_by_every_block(
    runs: isl.UnionMap, init: Statement, exact: Exact, context: isl.Set
) -> isl.UnionMap:
    """The tree gives an init to the first block only, but the code drops that condition."""
    cleared = exact.references[init.name][-1]
    updates = (exact.references[s.name][-1] for s in exact.program.statements if s.combine)
    adding = isl.UnionMap("{}")
    for update in (update for update in updates if update.tensor == cleared.tensor):
        adding = adding.add_map(cleared.relation.apply_range(update.relation.reverse()))
    widened = adding.apply_range(runs)
    if not widened.intersect_params(context).is_single_valued():
        raise UnknownError(Cause.UNMODELLED, f"one block adds to {cleared.tensor} several times")
    return runs.subtract_domain(isl.UnionSet.from_set(cleared.relation.domain())).union(widened)


def _combined_axis(statement: Statement) -> int:
    """The axis of a block along which the library combines threads, whatever the tree maps there.

    That is x where the reduction runs along rows, and y where it runs down columns.
    """
    kept = statement.write.address.loops
    sources = (a for a in statement.accesses[:-2] if not a.address.loops <= kept)
    lasts = ([index.loops for index in access.point if index.loops][-1] for access in sources)
    axes = {1 if loops <= kept else 0 for loops in lasts}
    if len(axes) != 1:
        raise UnknownError(
            Cause.UNMODELLED, f"it is not evident along which axis AKG reduces {statement.name}"
        )
    return axes.pop()


def as_the_leaders_see(
    cells: isl.Map, statement: Statement, workers: Workers, context: isl.Set
) -> isl.Map:
    """Given the cell that each thread adds to, that to which the first of its group writes."""
    if not statement.write.address.loops:  # one result, to which the whole block adds
        for position, name in enumerate(cells.get_var_names(_PARAM)):
            cells = cells.eliminate(_PARAM, position, 1) if name[-2] == "t" else cells
        return cells
    combined = _combined_axis(statement)
    used = cells.gist_params(context).drop_unused_params().get_var_names(_PARAM)
    if any(len(name) > 2 and name[-2] == "t" for name in used):
        raise UnknownError(
            Cause.UNMODELLED, f"AKG recounts the threads that reduce {statement.name}"
        )
    cells = cells.intersect_params(context)
    names = cells.get_var_names(_PARAM)
    for axis, var in enumerate(workers.axes("t")):
        if f"t{axis}" not in names:
            continue
        position = cells.find_dim_by_name(_PARAM, f"t{axis}")
        if axis == combined:
            cells = cells.fix_val(_PARAM, position, isl.Val(0)).eliminate(_PARAM, position, 1)
        elif span(without_parameters(cells.wrap().flatten()), position)[1] < var.extent:
            reason = f"threads that have no part in {statement.name} write its result too"
            raise UnknownError(Cause.UNMODELLED, reason)
    return cells
