"""A dump's relations as a Program and a tree, for the chooser and the rules to work on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import islpy as isl

from akgfix.akg.dumps.scop import Reference, Scop, parsed
from akgfix.ir.dtypes import DTYPES, FLOAT32, DType
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Data, Index, Point, Var, constant, point_of
from akgfix.ir.sizes import may_differ
from akgfix.poly.dependences import dependences_of
from akgfix.poly.program import Access, Program, Statement
from akgfix.poly.relations import each, index_of
from akgfix.poly.schedule import Schedule, schedule_with
from akgfix.poly.tree import Band, Branch, Leaf, Node, from_isl
from akgfix.support.errors import located, require


@dataclass(frozen=True, slots=True, eq=False)
class Lifted:
    schedule: Schedule  # AKG's tree, with coincidence worked out afresh
    tree: Node  # the same, with AKG's own flags
    tensors: Mapping[str, Tensor]  # by AKG's names; each has the user's name if that is known
    buffers: Mapping[str, str]  # by AKG's names: the user's name of the memory that each lies in
    guessed: tuple[str, ...]  # tensors whose dtype is not in the dump
    numbers: tuple[int, ...] = ()  # of the tree's filters, as the user knows them


def _extents(points: isl.Set) -> tuple[int, ...]:
    if points.is_empty():
        return (0,) * int(points.dim(isl.dim_type.set))
    highest = [points.dim_max_val(n) for n in range(points.dim(isl.dim_type.set))]
    require(all(value.is_int() for value in highest), "a loop or a tensor has no constant bound")
    return tuple(max(value.to_python() + 1, 0) for value in highest)


def subscripts(reference: Reference, loops: tuple[Var, ...], tensor: Tensor) -> Point:
    """A subscript that is no single quasi-affine function counts as coming from data."""
    relation, point = reference.relation, []
    rank = relation.dim(isl.dim_type.out)
    for axis, extent in enumerate(tensor.shape):
        pieces = []
        if axis < rank:
            single = relation.project_out(isl.dim_type.out, axis + 1, rank - axis - 1)
            single = single.project_out(isl.dim_type.out, 0, axis)
            if single.is_single_valued():
                pieces = isl.PwMultiAff.from_map(single).coalesce().get_pw_aff(0).get_pieces()
        if len(pieces) == 1:
            point.append(index_of(pieces[0][1], point_of(loops)))
        else:
            unknown = Data(reference, extent, frozenset(loop.name for loop in loops))
            point.append(Index(((unknown, 1),)) if extent > 1 else ZERO)
    return tuple(point)


def _times(node: Node, prefix: Mapping[str, Point]) -> Iterator[tuple[str, Point]]:
    if isinstance(node, Leaf):
        yield node.statement, prefix[node.statement]
    elif isinstance(node, Band):
        longer = {s: (*prefix[s], *(m.values[s] for m in node.members)) for s in node.statements}
        yield from _times(node.child, longer)
    else:
        for n, child in enumerate(node.children):
            yield from _times(child, {s: (*prefix[s], constant(n)) for s in child.statements})


def _unflagged(node: Node) -> Node:
    if isinstance(node, Branch):
        return Branch(node.ordered, tuple(map(_unflagged, node.children)))
    if isinstance(node, Leaf):
        return node
    members = tuple(replace(member, coincident=False) for member in node.members)
    return Band(members, node.permutable, _unflagged(node.child))


def lift(scop: Scop, names: Mapping[str, str], dtypes: Mapping[str, DType]) -> Lifted:
    """`names` gives the user's name for AKG's, and `dtypes` go by the user's names."""
    read = partial(_read, scop, names, dtypes)
    tensors, guessed, statements, tree, times = parsed(scop.folder / "poly", "dump", read)
    complete = sorted(tree.statements) == sorted(statements) == sorted(times)
    require(complete, f"{scop.folder}: the trees do not hold each statement once")
    accumulated = {s.write.tensor.name for s in statements.values() if s.combine}
    ordered = []
    for name, s in statements.items():
        is_init = len(s.accesses) == 1 and s.write.tensor.name in accumulated
        ordered.append(replace(s, time=times[name], role="init" if is_init else "compute"))
    buffers = {tensor.name: tensor for tensor in tensors.values()}
    written = {r.tensor for r in scop.references if r.is_write and r.tensor in scop.arguments}
    program = Program(tuple(ordered), buffers, frozenset(tensors[name].name for name in written))
    schedule = schedule_with(program, dependences_of(program), _unflagged(tree))
    homes = {name: scop.buffers.get(name, name) for name in tensors}
    return Lifted(schedule, tree, tensors, {k: names.get(v, v) for k, v in homes.items()}, guessed)


def _read(
    scop: Scop, names: Mapping[str, str], dtypes: Mapping[str, DType]
) -> tuple[dict[str, Tensor], tuple[str, ...], dict[str, Statement], Node, dict[str, Point]]:
    """The tensors, those with a guessed dtype, the statements, AKG's tree, and their times."""
    initial = scop.tree("InitSchedule")
    # On Ascend, AKG may schedule groups of statements, and then take them apart again.
    last = "UnGroupStatements" if "GroupStatements" in scop.passes else "ComputeSchedule"
    scheduled = scop.tree(last) if last in scop.passes else initial
    tensors, guessed = _tensors(scop, names, dtypes)
    domains = {d.get_tuple_name(): d for d in each(initial.get_domain().get_set_list())}
    statements = {}
    for name in sorted(domains, key=lambda name: (len(name), name)):
        references = [reference for reference in scop.references if reference.statement == name]
        if any(reference.is_write for reference in references):
            statements[name] = _statement(name, domains[name], references, tensors)
    require(statements, f"{scop.folder}: scop.log and the trees share no statement")
    with located(str(scop.folder)):
        tree = from_isl(scheduled.get_root(), statements)
        written = from_isl(initial.get_root(), statements)
    return (
        tensors,
        guessed,
        statements,
        tree,
        dict(_times(written, dict.fromkeys(statements, (ZERO,)))),
    )


def _tensors(
    scop: Scop, names: Mapping[str, str], dtypes: Mapping[str, DType]
) -> tuple[dict[str, Tensor], tuple[str, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for reference in scop.references:
        known = scop.shapes.get(reference.tensor)
        if not known or len(known) != reference.relation.dim(isl.dim_type.out):
            seen = _extents(reference.relation.range())
            known = tuple(map(max, seen, shapes.get(reference.tensor, seen)))
        shapes[reference.tensor] = known
    tensors: dict[str, Tensor] = {}
    guessed = []
    for name, shape in shapes.items():
        buffer = scop.buffers.get(name, name)
        shown = names.get(buffer, buffer)
        dtype = DTYPES.get(scop.dtypes.get(name, "")) or dtypes.get(shown)
        if dtype is None:
            guessed.append(shown)
        tensor = Tensor(shown, shape or (1,), (dtype or FLOAT32).real)
        # Two views of one buffer are one tensor only if their shapes agree.
        clash = any(t.name == shown and may_differ(t.shape, tensor.shape) for t in tensors.values())
        tensors[name] = replace(tensor, name=name) if clash else tensor
    return tensors, tuple(guessed)


def _statement(
    name: str, domain: isl.Set, references: list[Reference], tensors: Mapping[str, Tensor]
) -> Statement:
    loops = tuple(Var(f"i{n}", extent) for n, extent in enumerate(_extents(domain)))
    accesses = [
        Access(t := tensors[r.tensor], "write" if r.is_write else "read", subscripts(r, loops, t))
        for r in references
    ]
    write = accesses[-1]
    reduces = write.address.loops < {loop.name for loop in loops if loop.extent > 1}
    old = replace(write, mode="read")
    if not (reduces and old in accesses):
        return Statement(name, loops, (), (), tuple(accesses))
    others = [access for access in accesses[:-1] if access != old]
    both = (replace(access, accumulator=True) for access in (old, write))
    return Statement(name, loops, (), (), (*others, *both), combine="reduce")
