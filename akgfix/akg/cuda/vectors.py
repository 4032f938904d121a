"""The copies in AKG's final tree, and which of them are vectors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import islpy as isl

from akgfix.akg.dumps.scop import Scop
from akgfix.ir.graph import Tensor
from akgfix.poly.relations import each
from akgfix.prove.verdict import Cause, UnknownError

_TYPES, _OUT = isl.schedule_node_type, isl.dim_type.out


@dataclass(frozen=True, slots=True)
class VectorCopy:
    """A vector load into registers, or a store from them."""

    tensor: Tensor
    lanes: int
    statements: frozenset[str]  # that it serves


def copied(copies: isl.Set) -> tuple[str, str]:
    """The tensor and its copy, for { [[outer iterations] -> tensor[...]] -> copy[...] }."""
    space = copies.get_space().unwrap()
    return space.domain().unwrap().get_tuple_name(_OUT), space.get_tuple_name(_OUT)


def vector_lanes(scop: Scop, copies: isl.Set) -> int:
    """Of copies that are marked as vectors. A strided one keeps the mark, but becomes scalar."""
    shape = scop.shapes.get(copied(copies)[1], (1,)) if copies.is_wrapping() else (1,)
    lanes = math.prod(shape)
    return lanes if shape[-1:] == (lanes,) else 1


def require_whole_vectors(lanes: int) -> None:
    """AKG moves 3 floats as a float2 and a float, and 6 halves as a float3."""
    if lanes & (lanes - 1):
        reason = f"AKG cuts a vector of {lanes} lanes into pieces, which may be misaligned"
        raise UnknownError(Cause.UNMODELLED, reason)


def marked(tree: isl.Schedule) -> Iterator[tuple[str, isl.Set, frozenset[str]]]:
    """Each mark with each set of instances below it, and the statements that those were added to.

    isl's own query for the instances at a node refuses extensions.
    """
    stack = [(tree.get_root(), tree.get_domain().universe(), frozenset[str]())]
    while stack:
        node, instances, hosts = stack.pop()
        if node.get_type() == _TYPES.filter:
            instances = instances.intersect(node.filter_get_filter().universe())
        elif node.get_type() == _TYPES.extension:
            hosts = frozenset(part.get_tuple_name() for part in each(instances.get_set_list()))
            instances = instances.union(node.extension_get_extension().universe().range())
        elif node.get_type() == _TYPES.mark:
            mark = node.mark_get_id().get_name()
            yield from ((mark, part, hosts) for part in each(instances.get_set_list()))
        stack += [(node.get_child(n), instances, hosts) for n in range(node.n_children())]


def vector_copies(
    scop: Scop, tree: isl.Schedule, tensors: Mapping[str, Tensor]
) -> Iterator[VectorCopy]:
    for mark, copies, hosts in marked(tree):
        lanes = vector_lanes(scop, copies) if mark == "for_vectorized" else 1
        if lanes > 1 and lanes.bit_count() == 1 and (tensor := tensors.get(copied(copies)[0])):
            yield VectorCopy(tensor, lanes, hosts)
