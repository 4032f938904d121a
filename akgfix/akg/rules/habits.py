"""Where AKG's arithmetic departs from the unfused network's, as measured on MindSpore 2.9 and 2.10.

A habit explains a wrong element only if the reference, with that habit, gives the same wrong value.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Op
from akgfix.ops import OPERATORS
from akgfix.ops.base import normal_range, widened
from akgfix.ops.meaning import apply, converted, evaluate, spread_out
from akgfix.ops.reduction import reduced_axes
from akgfix.testing.foreign import cancelling
from akgfix.testing.origins import Case, Origin
from akgfix.testing.verdict import Blame

_MOST_TRIED = 12  # operators. Each costs a run of the reference
_LEAST, _GREATEST = 2.0**-126, (2 - 2.0**-23) * 2.0**127
_DIVISIONS = ("RealDiv", "Div")


@dataclass(frozen=True, slots=True)
class _Habit:
    cause: str
    applies: Callable[[Op], object]
    result: Callable[..., Array]  # from the operator and its operands
    process: str = ""  # if only one back end has it


def _is(*names: str, dtype: str = "") -> Callable[[Op], bool]:
    return lambda op: op.name in names and dtype in ("", op.inputs[0].dtype.name)


def _log(op: Op, x: Array) -> Array:
    return np.where(x <= 0, np.nan, np.log(np.clip(np.nan_to_num(x), _LEAST, _GREATEST)))


def _drops_operand(op: Op) -> bool:
    values = [tensor.static_value for tensor in op.inputs]
    is_zero = (op.name == "Mul" and 0 in values) or (op.name in _DIVISIONS and values[0] == 0)
    return is_zero or (op.name == "Sub" and op.inputs[0] == op.inputs[1])


def _seven_digits(value: float) -> float:
    return float(f"{value:.6e}")


def _by_reciprocal(shortened: Callable[[float], float]) -> Callable[..., Array]:
    def result(op: Op, a: Array, b: Array) -> Array:
        reciprocal = shortened(1 / float(b.flat[0]))
        return spread_out(op, [a, b])[0] * converted(np.array(reciprocal), op.inputs[0].dtype)

    return result


def _divides_by_constant(op: Op) -> bool:
    return op.name in _DIVISIONS and bool(op.inputs[1].value) and op.inputs[0].dtype.is_float


def _with_short_constants(op: Op, *operands: Array) -> Array:
    short = [
        np.broadcast_to(converted(np.array(_seven_digits(t.static_value)), t.dtype), t.static_shape)
        if t.static_value is not None and t.dtype.is_float
        else x
        for t, x in zip(op.inputs, operands, strict=True)
    ]
    return apply(op, short)[0]


def _has_long_constant(op: Op) -> bool:
    values = (
        t.static_value
        for t in op.inputs
        if t.static_value is not None and t.dtype.name == "float32"
    )
    return not op.is_assignment and any(
        np.float32(_seven_digits(v)) != np.float32(v) for v in values
    )


def _from_a_finite_start(op: Op, x: Array) -> Array:
    end, (extreme,) = normal_range(op.inputs[0].dtype)[1], apply(op, [x])
    return np.maximum(extreme, -end) if op.name == "ReduceMax" else np.minimum(extreme, end)


def _without_nan(op: Op, x: Array) -> Array:
    ufunc, start = (np.fmax, -np.inf) if op.name == "ReduceMax" else (np.fmin, np.inf)
    return ufunc.reduce(x, reduced_axes(op), initial=start)


def _position_or_none(op: Op, x: Array) -> Array:
    reduces, end = OPERATORS[op.name].reduces, normal_range(op.inputs[0].dtype)[1]
    assert reduces
    beats = x > -end if op.name == "Argmax" else x < end
    return np.where(beats.any(reduces(op)).reshape(op.output.shape), apply(op, [x])[0], -1)


def _one_by_one(op: Op, x: Array) -> Array:
    axes = reduced_axes(op)
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(op.output.size, -1)
    return np.add.accumulate(rows, axis=1, dtype=x.dtype)[:, -1]


def _compensated(op: Op, x: Array) -> Array:
    """The correction of an infinite total is inf - inf."""
    (total,) = apply(op, [x])
    return np.where(np.isinf(total), np.nan, total)


def _elementwise(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda op, *operands: function(op, *spread_out(op, operands))


def _on_floats(*names: str) -> Callable[[Op], bool]:
    return lambda op: op.name in names and op.inputs[0].dtype.is_float


_RECIPROCAL = "AKG multiplies by the reciprocal of a constant, where it should divide"
_HABITS = (
    _Habit(
        "AKG's log is wrong at 0, at subnormals, at infinity and at NaN",
        _is("Log", dtype="float32"),
        _log,
        "cpu",
    ),
    _Habit(
        "AKG's exp stops growing at 88",
        _is("Exp", dtype="float32"),
        lambda op, x: np.exp(np.clip(x, -88, 88)),
        "cpu",
    ),
    _Habit(
        "AKG takes x * 0, 0 / x and x - x for 0, whatever x is",
        _drops_operand,
        lambda op, *_: np.zeros(op.output.shape),
    ),
    _Habit(
        "AKG takes x != y for false if either is NaN",
        _on_floats("NotEqual"),
        _elementwise(lambda op, a, b: (a < b) | (a > b)),
        "cpu",
    ),
    _Habit(
        "AKG casts NaN to false",
        lambda op: _on_floats("Cast")(op) and op.output.dtype.kind == "bool",
        lambda op, x: (x < 0) | (x > 0),
        "cpu",
    ),
    _Habit(
        "CUDA's max and min pass over a NaN on either side",
        _on_floats("Maximum", "Minimum"),
        _elementwise(lambda op, a, b: (np.fmax if op.name == "Maximum" else np.fmin)(a, b)),
        "cuda",
    ),
    _Habit(
        "AKG starts a maximum or a minimum at a finite number",
        _on_floats("ReduceMax", "ReduceMin"),
        _from_a_finite_start,
    ),
    _Habit(
        "AKG's maximum or minimum loses a NaN that comes first, which MindSpore's keeps",
        _on_floats("ReduceMax", "ReduceMin"),
        _without_nan,
    ),
    _Habit(
        "AKG's Argmax and Argmin give -1 where no element beats their finite start",
        _on_floats("Argmax", "Argmin"),
        _position_or_none,
    ),
    _Habit(_RECIPROCAL, _divides_by_constant, _by_reciprocal(float), "cpu"),
    _Habit(_RECIPROCAL, _divides_by_constant, _by_reciprocal(_seven_digits), "cuda"),
    _Habit(
        "AKG prints a constant with only seven digits",
        _has_long_constant,
        _with_short_constants,
        "cuda",
    ),
    _Habit(
        "AKG's compensated sum turns an infinity into NaN",
        _on_floats("ReduceSum"),
        _compensated,
        "cuda",
    ),
    _Habit("AKG adds up float16 in float16", _is("ReduceSum", dtype="float16"), _one_by_one),
    _Habit(
        "AKG takes the quotient of FloorDiv and FloorMod in the tensors' own type",
        _on_floats("FloorDiv", "FloorMod"),
        _elementwise(
            lambda op, a, b: np.floor(a / b) if op.name == "FloorDiv" else a - np.floor(a / b) * b
        ),
    ),
)
_CANCELS = _Habit(
    "AKG cancels a term that is added and then taken away, and the rounding error with it",
    lambda op: True,
    _elementwise(lambda op, *operands: OPERATORS[op.name].evaluate(op, *map(widened, operands))),
)
_Trial = Mapping[str, _Habit]  # by the name of an operator's result


def habit_behind(process: str, case: Case, origin: Origin) -> Blame | None:
    """One at a time, and then all together."""
    trials = list(_trials(process, case, origin))[:_MOST_TRIED]
    if not trials:
        return None
    expected, first = _replayed(case, {}), None
    for op, trial in trials:
        value, blame = (
            _replayed(case, trial),
            Blame(op.name, op.output.name, trial[op.output.name].cause),
        )
        if _is_alike(value, case.actual, expected):
            return blame
        if not first and not _is_alike(value, expected, case.actual):
            first = blame
    together = {name: habit for _, trial in trials[::-1] for name, habit in trial.items()}
    return first if first and _is_alike(_replayed(case, together), case.actual, expected) else None


def _trials(process: str, case: Case, origin: Origin) -> Iterator[tuple[Op, _Trial]]:
    ops = [case.kernel.ops[position] for position in sorted(origin.ops)]
    for habit in (habit for habit in _HABITS if habit.process in ("", process)):
        yield from ((op, {op.output.name: habit}) for op in ops if habit.applies(op))
    strict = cancelling(case.kernel)
    if found := [op for op in ops if op.output.name in strict and op.output.dtype.is_float]:
        yield found[-1], {op.output.name: _CANCELS for op in found}


def _replayed(case: Case, trial: _Trial) -> Array:
    def compute(op: Op, operands: Sequence[Array]) -> list[Array]:
        if not (habit := trial.get(op.output.name)):
            return apply(op, operands)
        result = np.reshape(habit.result(op, *operands), op.output.shape)
        return [result if habit is _CANCELS else converted(result, op.output.dtype)]

    return evaluate(case.kernel, case.inputs, compute)[case.tensor.name][case.index]


def _is_alike(value: Array, wanted: Array, other: Array) -> bool:
    """It is `wanted`, but for rounding, and is far nearer to that than `other` is."""
    value, wanted, other = (complex(x).real for x in (value, wanted, other))
    if not np.isfinite(wanted):
        return bool(value == wanted or (value != value and wanted != wanted))
    reach = abs(other - wanted) / 20 if np.isfinite(other) else abs(wanted) / 100
    return bool(abs(value - wanted) <= reach)
