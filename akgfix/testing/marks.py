"""Follow marks on elements through a kernel: which meet a special value, and which are exact."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ops import OPERATORS, observable
from akgfix.ops.base import EPSILON, normal_range
from akgfix.ops.blocks import blocks
from akgfix.ops.meaning import as_tuple, lifetimes, spread_out, steps, written

Marks = Array | None  # a flag for each element, or None if none has it
TESTS_OF_SPECIALS = ("IsNan", "IsInf", "IsFinite")
# Their results jump, so the least rounding before them can change a result by much.
_STEPS = ("Floor", "Round", "Sign", "FloorDiv", "FloorMod", "Mod")
_SELECTS = ("SelectGT", "SelectLT", "SelectGE", "SelectLE")
_QUOTIENTS = ("RealDiv", "Div", "Reciprocal", "Sqrt", "Rsqrt")
_PARTIAL = ("Sqrt", "Rsqrt", "Log", "ACos", "Asin", "Acosh")  # NaN past an edge
_MOVING = ("broadcast", "reshape", "transpose", "layout", "assignment")


@dataclass(frozen=True, slots=True)
class Pin:
    """Elements of an operator's result that must have the reference's value, whatever rounds."""

    value: Array | None  # None where it may round, but must stay a number
    where: Array


def only_moves(op: Op) -> bool:
    """Each element of its result is an element of an operand, or a constant."""
    return OPERATORS[op.name].family in _MOVING and op.name != "OneHot"


def can_flush(dtype: DType) -> bool:
    """A float16 is computed as a float32, in which none is subnormal."""
    return dtype.is_float and dtype.name != "float16"


def is_subnormal(values: Array, dtype: DType) -> Array:
    """The least normal number counts too, as it may have been rounded up from one."""
    sizes = np.abs(values)
    return (sizes <= normal_range(dtype)[0]) & (sizes > 0)


def holds_at(op: Op, test: Callable[..., Array], operands: Sequence[Array]) -> Marks:
    """The elements of an operator's result for which `test(op, *operands)` holds."""
    if OPERATORS[op.name].family != "elementwise":
        found = np.asarray(test(op, *operands))
        return found.reshape(op.output.shape) if found.any() else None
    views = spread_out(op, operands)
    return _by_blocks(op.output, lambda block: test(op, *(view[block] for view in views)))


def _by_blocks(tensor: Tensor, test: Callable[[tuple[slice, ...]], Array]) -> Marks:
    marks = None
    for block in blocks(tensor.static_shape):
        if (found := test(block)).any():
            marks = np.zeros(tensor.shape, bool) if marks is None else marks
            marks[block] = found
    return marks


def _either(*marks: Marks) -> Marks:
    some = [one for one in marks if one is not None]
    return reduce(np.logical_or, some) if some else None


def _reached(op: Op, marks: Sequence[Marks], operands: Sequence[Array]) -> list[Marks]:
    """For each tensor that it writes, the elements that depend on a marked one."""
    entry, results = OPERATORS[op.name], written(op)
    if all(one is None for one in marks):
        return [None] * len(results)
    pairs = zip(marks, op.inputs, strict=True)
    flags = [np.broadcast_to(False, t.static_shape) if one is None else one for one, t in pairs]
    if entry.family == "elementwise":
        return [_either(*spread_out(op, flags))]
    if entry.reduces:
        return [flags[0].any(entry.reduces(op)).reshape(op.output.shape)]
    indices = [n for n in entry.domains(op) if op.inputs[n].dtype.is_integer]
    is_numeric = entry.takes_any_values and op.inputs[0].dtype.is_float and op.name != "OneHot"
    if only_moves(op) or (is_numeric and all(marks[n] is None for n in indices)):
        # A NaN spreads just as a mark does.
        nan, one = np.float16(np.nan), np.float16(1)
        poisoned = (
            operands[n] if n in indices else np.where(x, nan, one) for n, x in enumerate(flags)
        )
        values = zip(as_tuple(entry.evaluate(op, *poisoned)), results, strict=True)
        return [np.isnan(value).reshape(tensor.shape) for value, tensor in values]
    return [np.broadcast_to(True, tensor.static_shape) for tensor in results]


def _not_finite(tensor: Tensor, values: Array) -> Marks:
    if not tensor.dtype.real.is_float:
        return None
    return _by_blocks(tensor, lambda block: ~np.isfinite(values[block]))


def special_elements(kernel: Kernel, inputs: Mapping[str, Array]) -> dict[str, Marks]:
    """The elements of each result on whose way the reference meets an infinity or a NaN.

    A test for these, straight on an input, does not count: they are what it is there for.
    """
    marks = {t.name: _not_finite(t, inputs[t.name].reshape(t.shape)) for t in kernel.inputs}
    given = set(marks)
    with np.errstate(all="ignore"):
        for (op, operands, results), (_, dead) in zip(
            steps(kernel, inputs), lifetimes(kernel), strict=True
        ):
            pairs = zip(op.inputs, operands, strict=True)
            before = [_not_finite(t, x) if t.is_constant else marks[t.name] for t, x in pairs]
            is_direct = all(tensor.name in given for tensor in op.inputs)
            if is_direct and op.name in TESTS_OF_SPECIALS:
                before = [None]
            elif is_direct and (only_moves(op) or op.name == "Cast"):
                given.add(op.output.name)
            after = zip(written(op), results, _reached(op, before, operands), strict=True)
            marks.update({t.name: _either(mark, _not_finite(t, x)) for t, x, mark in after})
            for name in dead:
                del marks[name]
    return {tensor.name: marks[tensor.name] for tensor in observable(kernel)}


def jumps(op: Op) -> bool:
    from_floats = any(tensor.dtype.is_float for tensor in op.inputs)
    is_discrete = op.name in (*_STEPS, *_SELECTS) or not op.output.dtype.real.is_float
    return from_floats and is_discrete and OPERATORS[op.name].family in ("elementwise", "reduction")


def is_pinned(op: Op) -> bool:
    return jumps(op) or _is_sum(op) or op.name in _PARTIAL


def pinned(kernel: Kernel, inputs: Mapping[str, Array]) -> Iterator[Pin | None]:
    """For each operator in turn, where rounding is no excuse.

    That is where the reference has rounded nothing on the way, as in floor(6 / 3), or in a sum of
    small whole numbers. Nor may acos(6 / 6) be NaN.
    """
    last = max((n for n, op in enumerate(kernel.ops) if is_pinned(op)), default=-1)
    rounded = {t.name: _tiny(t, inputs[t.name].reshape(t.shape)) for t in kernel.inputs}
    loose: set[str] = set()  # other code may round these where the reference does not
    walk = zip(range(last + 1), steps(kernel, inputs), lifetimes(kernel), strict=False)
    for _, (op, operands, results), (_, dead) in walk:
        pairs = zip(op.inputs, operands, strict=True)
        before = [_tiny(t, x) if t.is_constant else rounded[t.name] for t, x in pairs]
        own = _rounds(op, operands, results[0])
        for tensor, value, mark in zip(
            written(op), results, _reached(op, before, operands), strict=True
        ):
            rounded[tensor.name] = _either(mark, own, _tiny(tensor, value))
        if not jumps(op) and (op.name in _QUOTIENTS or any(_is_loose(t, loose) for t in op.inputs)):
            loose.update(tensor.name for tensor in written(op))
        if jumps(op) or (_is_sum(op) and op.output.name not in loose):
            mark = rounded[op.output.name]
            yield Pin(results[0], np.ones(op.output.shape, bool) if mark is None else ~mark)
        elif op.name in _PARTIAL and op.output.dtype.is_float:
            is_nan = np.isnan(results[0])
            yield Pin(None, ~(is_nan if before[0] is None else is_nan | before[0]))
        else:
            yield None
        for name in dead:
            del rounded[name]
    rounded.clear()
    yield from [None] * (len(kernel.ops) - last - 1)


def _is_sum(op: Op) -> bool:
    return op.name == "ReduceSum" and op.inputs[0].dtype.is_float


def _is_loose(tensor: Tensor, loose: set[str]) -> bool:
    if tensor.static_value is None or not tensor.dtype.is_float:
        return tensor.name in loose
    return float(f"{tensor.static_value:.6e}") != tensor.static_value  # AKG prints seven digits


def _tiny(tensor: Tensor, values: Array) -> Marks:
    if not can_flush(tensor.dtype):
        return None
    return _by_blocks(tensor, lambda block: is_subnormal(values[block], tensor.dtype))


def _rounds(op: Op, operands: Sequence[Array], result: Array) -> Marks:
    """Where the operator itself rounds, or has no one answer."""
    entry = OPERATORS[op.name]
    is_open = holds_at(op, entry.is_open, operands) if entry.is_open else None
    if only_moves(op) or not op.output.dtype.real.is_float or (entry.reduces and not entry.error):
        return is_open
    if _is_sum(op):
        return _either(is_open, _rounds_in_some_order(op, operands[0]))
    is_complex = any(tensor.dtype.kind == "complex" for tensor in (*op.inputs, op.output))
    if entry.family != "elementwise" or entry.error or is_complex:
        return np.True_ if len(written(op)) > 1 else np.broadcast_to(True, op.output.static_shape)
    views = spread_out(op, operands)

    def differs(block: tuple[slice, ...]) -> Array:
        wide = [view[block].astype(np.float64) for view in views]
        if "Mod" in op.name:  # its product is exact only for whole numbers
            return (wide[0] % 1 != 0) | (wide[1] % 1 != 0) | np.isnan(result[block])
        # Nothing is wider than float64, so there a short result is taken for an exact one.
        value = result[block].astype(np.float32).astype(np.float64)
        return value != entry.evaluate(op, *wide)

    return _either(is_open, _by_blocks(op.output, differs))


def _rounds_in_some_order(op: Op, terms: Array) -> Marks:
    """No sum of whole numbers of quarters does, if the sum of their magnitudes fits the type."""
    reduces, unit = OPERATORS[op.name].reduces, 0.25
    assert reduces
    most = 2 * unit / max(EPSILON.get(t.dtype.name, 1) for t in (op.inputs[0], op.output))
    broken = _by_blocks(op.inputs[0], lambda block: np.fmod(terms[block], unit) != 0)
    total = np.add.reduce(np.abs(terms), reduces(op), np.float64).reshape(op.output.shape)
    return _either(~(total <= most), _reached(op, [broken], [terms])[0])


def trap_in(kernel: Kernel, inputs: Mapping[str, Array]) -> Op | None:
    """An operator that gets operands on which C may stop the process."""
    if not any(map(may_trap, kernel.ops)):
        return None
    with np.errstate(all="ignore"):
        for op, operands, _ in steps(kernel, inputs):
            traps = OPERATORS[op.name].traps
            if traps and may_trap(op) and holds_at(op, traps, operands) is not None:
                return op
    return None


def may_trap(op: Op) -> bool:
    divisor = op.inputs[-1]
    is_safe = not divisor.dtype.is_integer or divisor.static_value not in (None, 0, -1)
    return bool(OPERATORS[op.name].traps) and not is_safe
