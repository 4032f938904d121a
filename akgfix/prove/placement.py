"""Which blocks and threads run each instance of a mapped tree. Parameters name them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import islpy as isl

from akgfix.poly.relations import each

_OUT, _PARAM = isl.dim_type.out, isl.dim_type.param

# From the root down: each band's schedule, and the number of the child taken at each branch.
Route = tuple[Any, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Placement:
    """Who runs a statement's instances."""

    blocks: isl.Map  # { S[...] -> [block coordinates] }
    threads: isl.Map  # { S[...] -> [block and thread coordinates] }
    route: Route


@dataclass(frozen=True, slots=True, eq=False)
class Visit:
    """A node, and what the nodes above it establish."""

    node: isl.ScheduleNode
    instances: isl.UnionSet  # that reach it
    context: isl.Set  # the values that the parameters can have
    marks: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset()  # the statements around the last extension
    route: Route = ()


def descend(tree: isl.Schedule) -> Iterator[Visit]:
    """Every node. isl's own query for the instances at a node refuses extensions."""
    types = isl.schedule_node_type
    stack = [Visit(tree.get_root(), tree.get_domain(), isl.Set("{ : }"))]
    while stack:
        at = stack.pop()
        node, kind = at.node, at.node.get_type()
        if kind == types.context:
            at = replace(at, context=at.context.intersect(node.context_get_context().params()))
        elif kind == types.mark:
            at = replace(at, marks=at.marks | {node.mark_get_id().get_name()})
        elif kind == types.filter:
            at = replace(at, instances=at.instances.intersect(node.filter_get_filter()))
        elif kind == types.extension:
            hosts = frozenset(own.get_tuple_name() for own in each(at.instances.get_set_list()))
            added = node.extension_get_extension().range()
            at = replace(at, instances=at.instances.union(added), hosts=hosts)
        elif kind == types.band and node.band_n_member():
            at = replace(at, route=(*at.route, node.band_get_partial_schedule_union_map()))
        yield at
        branches = kind in (types.sequence, types.set)  # AKG runs a set in its written order
        for n in range(node.n_children()):
            stack.append(replace(at, node=node.get_child(n), route=at.route + (n,) * branches))


def _worker_map(instances: isl.Set, names: Sequence[str]) -> isl.Map:
    relation = isl.Map.from_domain(instances)
    for name in names:
        relation = relation.move_dims(
            _OUT, relation.dim(_OUT), _PARAM, relation.find_dim_by_name(_PARAM, name), 1
        )
    return relation.project_out(_PARAM, 0, relation.dim(_PARAM))


def _laps(context: isl.Set, names: Sequence[str], launched: int) -> bool:
    """Fewer are counted than are launched. AKG takes a remainder, so the surplus starts over."""
    counts = parameter_counts(context)
    recounted = any(len(name) > 2 for name in names)
    return recounted and math.prod(counts.get(name, 1) for name in names) < launched


def parameter_counts(context: isl.Set) -> dict[str, int]:
    names = context.get_var_names(_PARAM)
    points = isl.Set.from_params(context).move_dims(isl.dim_type.set, 0, _PARAM, 0, len(names))
    highest = {name: points.dim_max_val(n) for n, name in enumerate(names)}
    return {name: value.to_python() + 1 for name, value in highest.items() if value.is_int()}


def _twice(workers: isl.Map) -> isl.Map:
    return workers.flat_range_product(
        isl.Map.from_domain_and_range(workers.domain(), isl.Set("{ [0]; [1] }"))
    )


def placements(tree: isl.Schedule, launched: tuple[int, int]) -> dict[str, Placement]:
    found = {}
    for at in descend(tree):
        context = at.context
        if at.node.get_type() != isl.schedule_node_type.leaf:
            continue
        families: dict[str, dict[str, list[str]]] = {"b": {}, "t": {}}
        for name in sorted(context.get_var_names(_PARAM)):
            match = re.fullmatch(r"(.*)([bt])\d", name)
            families[match[2] if match else "t"].setdefault(match[1] if match else name, []).append(
                name
            )
        for instances in each(at.instances.get_set_list()):
            names = instances.get_var_names(_PARAM)
            used = {n for k, n in enumerate(names) if instances.involves_dims(_PARAM, k, 1)}
            # AKG may count the same threads in several ways, such as t0 and replace_compute_t0.
            blocks, threads = (
                [n for own in kinds.values() if used & set(own) for n in own]
                or next(iter(kinds.values()), [])
                for kinds in families.values()
            )
            own = instances.intersect_params(context)
            by_block, by_thread = _worker_map(own, blocks), _worker_map(own, blocks + threads)
            if _laps(context, blocks, launched[0]):
                by_block, by_thread = _twice(by_block), _twice(by_thread)
            elif _laps(context, threads, launched[1]):
                by_thread = _twice(by_thread)
            found[instances.get_tuple_name()] = Placement(by_block, by_thread, at.route)
    return found
