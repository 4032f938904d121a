"""Custom operators of type `hybrid`: a loop nest in Python, which is parsed and never run."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from akgfix.ir.arrays import Array, np
from akgfix.ir.expr import Call, Expr, Load, Rewriter, walk
from akgfix.ir.graph import Op, Tensor
from akgfix.ir.index import Point
from akgfix.ir.sizes import always_equal
from akgfix.ir.store import Store
from akgfix.ops.base import MANY, Interval, Operator, Reader, Result, attr, pointwise
from akgfix.ops.blocks import BLOCK
from akgfix.ops.custom.interpret import Interpreter
from akgfix.ops.custom.parse import Script, parse
from akgfix.ops.custom.values import FUNCTIONS
from akgfix.support.errors import UnsupportedError, brief, located, require


def _script(op: Op) -> Script:
    kind = attr(op, "func_type", str, "hybrid")
    if kind != "hybrid":
        raise UnsupportedError(f"Custom of type {brief(kind)} is opaque; only hybrid is read")
    source = attr(op, "func_source_str", str)
    with located("func_source_str"):
        return parse(source, tuple((tensor.shape, tensor.dtype) for tensor in op.inputs))


def _changed(op: Op) -> dict[int, Tensor]:
    """The operands that end up changed, each with the script's tensor that it then equals."""
    script, text = _script(op), attr(op, "inplace_assign_output", str, "")
    written = {store.tensor for store in script.stores}
    changed = {n: tensor for n, tensor in enumerate(script.operands) if tensor in written}
    words = text.split()
    known = [str(n) for n in range(-1, max(len(script.operands), len(script.returned)))]
    problem = f'inplace_assign_output {brief(text)} must hold pairs "output operand" of one type'
    require(len(words) % 2 == 0 and set(words) <= set(known), problem)
    for output, operand in zip(map(int, words[::2]), map(int, words[1::2]), strict=True):
        if min(output, operand) >= 0:
            require(output < len(script.returned) and operand < len(script.operands), problem)
            result, destination = script.returned[output], script.operands[operand]
            require(
                always_equal(result.shape, destination.shape) and result.dtype == destination.dtype,
                problem,
            )
            changed[operand] = result
    for position in changed:
        require(
            not op.inputs[position].is_constant, f"it overwrites operand {position}, a constant"
        )
    return dict(sorted(changed.items()))


def _infer(op: Op) -> list[Result]:
    _changed(op)
    return [(tensor.shape, tensor.dtype) for tensor in _script(op).returned]


def _finals(op: Op) -> list[Tensor]:
    return [*_script(op).returned, *_changed(op).values()]


def _stores(op: Op, read: Reader) -> list[Store]:
    script, finals = _script(op), _finals(op)
    written = {store.tensor for store in script.stores}
    # A tensor is computed in the buffer of a result that it ends as, by choice an operand's.
    homes = {t.name: read.result(n) for n, t in enumerate(finals) if t in written}
    for tensor in sorted(written, key=lambda tensor: tensor.name):
        if tensor.name not in homes:
            label = tensor.name[1:].partition(" ")[0]
            homes[tensor.name] = read.scratch(label, tensor.shape, tensor.dtype)
    positions = {tensor.name: n for n, tensor in enumerate(script.operands)}

    def relocate(load: Load) -> Expr | None:
        name = load.tensor.name
        if name in homes:
            return Load(homes[name], load.point, load.guard)
        return read(positions[name], load.point, load.guard) if name in positions else None

    rewriter = Rewriter(relocate)

    def copy(target: Tensor, value: Callable[[Point], Expr], phase: int) -> Store:
        return replace(pointwise(target, value, "copy"), phase=phase)

    def final(tensor: Tensor, point: Point) -> Expr:
        return rewriter.expr(Load(tensor, point))

    before = [
        copy(homes[name], partial(read, n), 0) for name, n in positions.items() if name in homes
    ]
    body = [
        replace(s.rewritten(rewriter), tensor=homes[s.tensor.name], phase=1) for s in script.stores
    ]
    results = ((read.result(n), tensor) for n, tensor in enumerate(finals))
    after = [copy(r, partial(final, t), 2) for r, t in results if homes.get(t.name) != r]
    return before + body + after


def _evaluate(op: Op, *operands: Array, wide: bool = False) -> tuple[Array, ...]:
    memory = Interpreter(_script(op), operands, wide).memory
    return tuple(memory[tensor.name] for tensor in _finals(op))


def _is_exact(op: Op) -> bool:
    stores = _script(op).stores
    calls = {n.function for store in stores for n in walk(store.roots) if isinstance(n, Call)}
    return not calls & FUNCTIONS and not any(store.combine in ("add", "mul") for store in stores)


def _temporaries(op: Op) -> int:
    """The interpreter's tensors, in float64 too for the error, and a block for each expression."""
    script = _script(op)
    tensors = (*script.operands, *script.locals)
    nodes = max((len(list(walk(s.roots))) + 3 * len(s.loops) for s in script.stores), default=0)
    points = max(
        (math.prod(loop.static_extent for loop in s.loops) for s in script.stores), default=0
    )
    running = 2 * sum(tensor.static_nbytes for tensor in tensors) + 8 * nodes * min(points, BLOCK)
    if _is_exact(op):
        return running
    return (
        running
        + 8 * sum(t.static_size for t in tensors)
        + 48 * sum(t.static_size for t in _finals(op))
    )


def _error(op: Op, _result: Array, *operands: Array) -> tuple[Array, ...]:
    """Exact, unless it has sums or math functions. Then: as far as rounding is seen to move it."""
    if _is_exact(op):
        return ()
    pairs = zip(_evaluate(op, *operands), _evaluate(op, *operands, wide=True), strict=True)
    drifts = (
        (wide, np.nan_to_num(np.abs(wide - rounded.astype(float)), posinf=0))
        for rounded, wide in pairs
    )
    unit = 2.0**-52 if op.inputs[0].dtype.size == 8 else 2.0**-23
    return tuple(4 * np.abs(wide) + 4 * drift.max(initial=0) / unit for wide, drift in drifts)


def _domains(op: Op) -> dict[int, Interval]:
    calls = {n.function for s in _script(op).stores for n in walk(s.roots) if isinstance(n, Call)}
    return (
        dict.fromkeys(range(len(op.inputs)), (0.5, 2.0)) if calls & {"sqrt", "log", "div"} else {}
    )


OPERATORS = (
    Operator(
        "Custom", "loops", (1, MANY), _infer, _evaluate,
        stores=_stores, domains=_domains, overwrites=lambda op: tuple(_changed(op)), error=_error,
        erratic=lambda op: True, takes_any_values=False,
        temporaries=_temporaries, is_static=True,
    ),
)  # fmt: skip
