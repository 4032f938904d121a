"""Accumulator width: keep a sum in float32 where even its worst rounding stays within the bound.

The lowering makes all accumulators of floats float64. Each addition on a term's way to the result
costs half an ulp at most, so it is enough to count those.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from akgfix.ir.dtypes import FLOAT32, FLOAT64
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Var
from akgfix.ir.sizes import is_symbolic, known, product
from akgfix.mapping.edits import in_each_launch, transformed
from akgfix.mapping.schedule import (
    Allocate,
    Body,
    If,
    Item,
    Loop,
    MappedSchedule,
    Node,
    children,
    each_of,
    items,
)
from akgfix.ops.reduction import sum_error
from akgfix.poly.program import Access, Statement

# No sum of n terms rounds more than n - 1 times, and up to 11 terms that is within the bound.
_TERMS_AT_WORST, _UNBOUNDED = 11, 1 << 62


def narrow_accumulators(mapped: MappedSchedule) -> MappedSchedule:
    narrow = {tensor: replace(tensor, dtype=FLOAT32) for tensor in _short_enough(mapped)}
    if not narrow:
        return mapped

    def retyped(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(narrow.get(tensor, tensor) for tensor in tensors)

    def visit(node: Node) -> Body:
        if isinstance(node, Item):
            accesses = (
                replace(a, tensor=narrow[a.tensor]) if a.tensor in narrow else a
                for a in node.accesses
            )
            return (replace(node, accesses=tuple(accesses)),)
        return (
            replace(node, tensors=retyped(node.tensors)) if isinstance(node, Allocate) else node,
        )

    changed = in_each_launch(mapped, lambda body: transformed(body, visit))
    return replace(changed, workspace=retyped(mapped.workspace))


def _short_enough(mapped: MappedSchedule) -> list[Tensor]:
    body = tuple(node for launch in mapped.launches for node in launch.body)
    reductions: dict[Tensor, Statement] = {}  # by accumulator
    sources: dict[Tensor, set[Tensor]] = {}
    folds = Counter[Tensor]()  # the levels of the tree that adds up its cells, in its own type
    for item in items(body):
        statement, tensor = item.statement, item.write.tensor
        is_own = tensor.name in mapped.program.buffers or tensor.dtype != FLOAT64
        if statement.combine == "add" and statement.write.tensor.dtype != FLOAT64 and not is_own:
            reductions[tensor] = statement
        for source in item.sources if item.transfer else ():
            sources.setdefault(tensor, set()).add(source.tensor)
            folds[source.tensor] = max(folds[source.tensor], _levels(source))
    additions = _additions(body, (), {}) if reductions else Counter[Tensor]()

    @cache
    def chain(tensor: Tensor) -> int:
        before = (chain(source) for source in sources.get(tensor, ()) if source in reductions)
        return max(before, default=0) + additions[tensor] + folds[tensor]

    # One more addition brings it into the result.
    return [tensor for tensor, s in reductions.items() if chain(tensor) + 1 <= _most_additions(s)]


def _levels(source: Access) -> int:
    each = each_of(source)
    return math.ceil(math.log2(each.static_extent)) if each else 0


def _most_additions(reduction: Statement) -> float:
    kept = reduction.write.address.loops
    terms = product(loop.extent for loop in reduction.loops if loop.name not in kept)
    is_unknown = is_symbolic([terms]) or reduction.write.may
    return 2 * sum_error(_TERMS_AT_WORST if is_unknown else known(terms))


def _additions(body: Body, loops: tuple[Var, ...], depths: Mapping[Tensor, int]) -> Counter[Tensor]:
    """The most that go to one cell of each buffer. `depths` counts the loops around its scope."""
    found = Counter[Tensor]()
    for node in body:
        if isinstance(node, Item):
            write = node.write
            if write.accumulator and write.tensor in depths:
                moving = node.placed(write.address).loops
                times = product(
                    v.extent for v in loops[depths[write.tensor] :] if v.name not in moving
                )
                found[write.tensor] += _UNBOUNDED if is_symbolic([times]) else known(times)
        elif isinstance(node, If):
            found += _additions(node.body, loops, depths) | _additions(
                node.otherwise, loops, depths
            )
        elif isinstance(node, Loop):
            found += _additions(node.body, (*loops, node.var), depths)
        elif isinstance(node, Allocate):
            found += _additions(
                node.body, loops, {**depths, **dict.fromkeys(node.tensors, len(loops))}
            )
        else:
            found += _additions(children(node), loops, depths)
    return found
