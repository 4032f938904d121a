"""MindSpore's dumps of its final graphs, which tell all the places that call a kernel.

info_name: Fused_Sub_Mul_123             a kernel, whose operators the next subgraph holds
subgraph @name(...) {
  %3(node) = call @other(%1, %2)         a node, with its operands
      # Fullname with scope: (Default/a-Block/Mul-op0)
"""

from __future__ import annotations

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from akgfix.ir.graph import Kernel
from akgfix.ir.where import Whereabouts, cell_of, whereabouts

_FILES = "graph_build_*.ir"
_BESIDE_A_CACHE = ("", "graph*/", "rank_*/", "graph*/rank_*/", "../")
_NODE = re.compile(r"  (%\d+)\(.*?\) = (?:call @([^(]+)|([^(]*))\((.*)")
_SCOPE, _SUBGRAPH = "      # Fullname with scope: (", re.compile(r"subgraph @([^(]+)")
_PLUMBING = ("MakeTuple", "TupleGetItem", "Return", "UpdateState", "Depend")
_FARTHEST = 6  # steps to a neighbour


@dataclass(eq=False)
class _Node:
    operator: str
    callee: str
    scope: str = ""
    neighbours: list[_Node] = field(default_factory=list)


def dumping_into(folder: Path) -> dict[str, str]:
    """The variables that have MindSpore write these dumps, and few others."""
    return {
        "MS_DEV_SAVE_GRAPHS": "1",
        "MS_DEV_DUMP_IR_PASSES": "graph_build",
        "MS_DEV_SAVE_GRAPHS_PATH": str(folder),
    }


def dumps_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob(_FILES))


def with_graphs_beside(kernel: Kernel, path: str) -> Kernel:
    """`path` is its file. For one in a cache, the dumps are looked for around that."""
    folder = os.path.dirname(os.path.abspath(path))
    if not folder.endswith("kernel_meta"):
        return kernel
    found = _beside(Path(folder), os.stat(os.path.dirname(folder)).st_mtime_ns).get(kernel.name)
    return replace(kernel, in_graphs=merged(kernel.where, found)) if found else kernel


@functools.lru_cache(4)
def _beside(cache: Path, _changed: int) -> Mapping[str, Whereabouts]:
    folders = _BESIDE_A_CACHE[: None if cache.parent.name.startswith("rank_") else -1]
    return kernels_in_graphs(f for at in folders for f in sorted(cache.parent.glob(at + _FILES)))


def merged(own: Whereabouts, dumped: Whereabouts) -> Whereabouts:
    """`own` is what the kernel's file tells, which is of its first caller alone."""
    if own.cells and dumped.by_neighbours:
        return replace(own, callers=dumped.callers)
    cells = tuple(dict.fromkeys((*own.cells, *dumped.cells)))
    return replace(dumped, cells=cells, operators=own.operators or dumped.operators)


def kernels_in_graphs(files: Iterable[Path]) -> dict[str, Whereabouts]:
    """The dumps of several runs may lie together, so the callers are those of one file."""
    own: dict[str, list[str]] = defaultdict(list)
    near: dict[str, list[str]] = defaultdict(list)
    callers: dict[str, int] = defaultdict(int)
    for file in files:
        with suppress(OSError), open(file, errors="replace") as lines:
            bodies, kernels = _parsed(lines)
            counts: dict[str, int] = defaultdict(int)
            for node in (n for body in bodies.values() for n in body if n.callee in kernels):
                name = kernels[node.callee]
                own[name] += (scopes := _scopes(node, bodies))
                if not any(map(cell_of, scopes)):
                    near[name] += _nearest(node, bodies)
                counts[name] += 1
                callers[name] = max(callers[name], counts[name])
    found = {}
    for name, count in callers.items():
        where = found[name] = replace(whereabouts(own[name]), callers=count)
        if not where.cells and (cells := whereabouts(near[name]).cells):
            found[name] = replace(where, cells=cells, by_neighbours=True)
    return found


def _parsed(lines: Iterable[str]) -> tuple[dict[str, list[_Node]], dict[str, str]]:
    """The nodes of each subgraph, and the kernel's name for those that are one."""
    bodies: dict[str, list[_Node]] = {}
    kernels: dict[str, str] = {}
    body: list[_Node] = []
    numbered: dict[str, _Node] = {}
    kernel = ""
    for line in lines:
        if line.startswith(_SCOPE):
            if body and not body[-1].scope:
                body[-1].scope = line.removeprefix(_SCOPE).rstrip().removesuffix(")")
        elif line.startswith("info_name: "):
            kernel = line.removeprefix("info_name: ").strip()
        elif opening := _SUBGRAPH.match(line):
            body, numbered = bodies.setdefault(opening[1], []), {}
            if kernel:
                kernels[opening[1]], kernel = kernel, ""
        elif match := _NODE.match(line):
            node = numbered[match[1]] = _Node(match[3] or "", match[2] or "")
            body.append(node)
            # These two tie together nodes that share no data.
            operands = [] if node.operator in ("UpdateState", "MakeTuple") else [match[4]]
            for number in re.findall(r"%\d+", "".join(operands)):
                if operand := numbered.get(number):
                    node.neighbours.append(operand)
                    operand.neighbours.append(node)
    return bodies, kernels


def _scopes(node: _Node, bodies: Mapping[str, list[_Node]]) -> list[str]:
    nodes = bodies.get(node.callee, [node])
    return [one.scope for one in nodes if one.operator not in _PLUMBING]


def _nearest(start: _Node, bodies: Mapping[str, list[_Node]]) -> list[str]:
    """The scope of the nearest node that has a cell. Loading a parameter says most."""
    for ring in _rings(start):
        ring.sort(key=lambda node: node.operator != "Load")
        if scope := next(filter(cell_of, (s for n in ring for s in _scopes(n, bodies))), None):
            return [scope]
    return []


def _rings(start: _Node) -> Iterator[list[_Node]]:
    ring, seen = [start], {start}
    for _ in range(_FARTHEST):
        further = (n for node in ring for n in node.neighbours if n.operator != "UpdateState")
        ring = [node for node in dict.fromkeys(further) if node not in seen]
        seen.update(ring)
        yield ring
