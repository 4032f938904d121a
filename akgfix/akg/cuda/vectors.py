"""The vector accesses in AKG's final tree, and whether they are aligned."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import islpy as isl

from akgfix.akg.cuda.scop import Scop
from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.poly.relations import coordinates, each
from akgfix.prove.mapping import offsets
from akgfix.prove.placement import descend

_PARAM, _OUT = isl.dim_type.param, isl.dim_type.out


@dataclass(frozen=True, slots=True)
class Copy:
    """A vector load into registers, or a store from them."""

    tensor: Tensor
    lanes: int
    statements: frozenset[str]  # that it serves
    misaligned: Witness | None


def vector_copies(scop: Scop, tree: isl.Schedule, tensors: Mapping[str, Tensor]) -> Iterator[Copy]:
    for at in descend(tree):
        node = at.node
        is_mark = node.get_type() == isl.schedule_node_type.mark
        if not is_mark or node.mark_get_id().get_name() != "for_vectorized":
            continue
        for instances in each(at.instances.get_set_list()):
            if not instances.is_wrapping():
                continue
            # { [[outer loops] -> tensor[...]] -> copy[...] }
            copies = instances.intersect_params(at.context).unwrap()
            source = copies.domain_factor_range().reverse()
            name, local = source.get_tuple_name(_OUT), copies.get_tuple_name(_OUT)
            shape = scop.shapes.get(local)
            if name in tensors and shape:
                served = at.hosts
                yield from _checked(
                    copies, tensors[name], Tensor(local, shape, tensors[name].dtype), served
                )


def _checked(
    copies: isl.Map, tensor: Tensor, local: Tensor, served: frozenset[str]
) -> Iterator[Copy]:
    lanes = math.prod(local.shape)
    if lanes < 2 or local.shape[-1] != lanes:
        return  # a strided copy keeps the mark, but becomes scalar loads
    by_lane = offsets(copies, local)

    def lane(number: int) -> isl.Map:
        """{ [outer loops] -> [offset] }"""
        return offsets(by_lane.fix_val(_OUT, 0, isl.Val(number)).domain().unwrap(), tensor)

    witness, first, width = None, lane(0), 1 << (lanes.bit_length() - 1)
    while width > 1 and not witness:
        # The groups that have exactly this many lanes: a short last group is a narrower vector.
        groups = lane(width - 1).domain().subtract(lane(width).domain())
        starts = first.intersect_domain(groups).range()
        skewed = starts.intersect(isl.Set(f"{{ [a] : a mod {width} != 0 }}"))
        if not skewed.is_empty():
            witness = _witness(skewed, tensor, width, min(served, default=""))
        width //= 2
    yield Copy(tensor, lanes, served, witness)


def _witness(starts: isl.Set, tensor: Tensor, width: int, statement: str) -> Witness:
    names = starts.get_var_names(_PARAM)
    flat = starts.move_dims(isl.dim_type.set, 1, _PARAM, 0, len(names))
    offset, *values = coordinates(flat.lexmin().sample_point())
    worker = {
        name: value
        for name, value in sorted(zip(names, values, strict=True))
        if name[-1] == "0" or value
    }
    who = ", ".join(f"{name}={value}" for name, value in worker.items())
    message = (
        f"with block and thread {who}, AKG moves {width} elements of {tensor.name} "
        f"from offset {offset}, which is no multiple of {width}"
    )
    return Witness("aligned", message, statement, worker, tensor.name, offset)
