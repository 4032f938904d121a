"""Assignments. They make no statement: `poly.dataflow` turns them into new values."""

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Op
from akgfix.ir.sizes import may_differ
from akgfix.ops.base import Operator, Result, common_dtype, flag, require_equal
from akgfix.support.errors import require


def _infer(op: Op) -> Result:
    destination, source = op.inputs[:2]
    require(not destination.is_constant, "the destination is a constant")
    common_dtype([destination, source])
    if may_differ(source.shape, destination.shape) and not source.is_constant:
        require_equal(
            source.shape, destination.shape, f"{source} cannot be assigned to {destination}"
        )
    flag(op, "fake_output")
    result = op.inputs[-1]
    # A constant fills whatever shape is declared.
    is_declared = result.is_constant or _is_placeholder(op)
    return (op.output if is_declared else result).shape, result.dtype


def _is_placeholder(op: Op) -> bool:
    return op.name == "Assign" and op.has_fake_output


def _evaluate(op: Op, old: Array, source: Array, *other: Array) -> tuple[Array, Array]:
    new = np.broadcast_to(source, old.shape)
    result = (source, *other)[-1] if op.inputs[-1] != op.inputs[0] else new
    result = result.flat[0] if op.inputs[-1].is_constant or _is_placeholder(op) else result
    return np.broadcast_to(result, op.output.static_shape), new


def _temporaries(op: Op) -> int:
    """Its results are views, unless one is declared in another dtype."""
    return 0 if op.output.dtype == op.inputs[-1].dtype else 16 * op.output.static_size


OPERATORS = tuple(
    Operator(
        name,
        "assignment",
        (n, n),
        _infer,
        _evaluate,
        overwrites=lambda op: (0,),
        temporaries=_temporaries,
        complex="whole",
    )
    for name, n in (("Assign", 2), ("InplaceAssign", 3))
)
