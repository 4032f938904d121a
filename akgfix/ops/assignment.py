"""Assignments. They make no statement: `poly.dataflow` turns them into new values."""

from akgfix.ir.arrays import Array, np
from akgfix.ir.errors import InvalidError, require
from akgfix.ir.graph import Op
from akgfix.ops.base import Operator, Result, common_dtype, flag


def _infer(op: Op) -> Result:
    destination, source = op.inputs[:2]
    require(not destination.is_constant, "the destination is a constant")
    common_dtype([destination, source])
    if source.shape != destination.shape and not source.is_constant:
        raise InvalidError(f"{source} cannot be assigned to {destination}")
    flag(op, "fake_output")
    result = op.inputs[2] if len(op.inputs) == 3 else destination
    # An unwritten result only holds a slot, so any declared type will do.
    result = op.output if op.has_fake_output and result.is_constant else result
    return result.shape, result.dtype


def _evaluate(op: Op, old: Array, source: Array, *other: Array) -> tuple[Array, Array]:
    new = np.broadcast_to(source, old.shape)
    result = other[0] if other and op.inputs[2].name != op.inputs[0].name else new
    return np.broadcast_to(result, op.output.shape), new


OPERATORS = tuple(
    Operator(
        name, "assignment", (n, n), _infer, _evaluate, overwrites=lambda op: (0,), complex="whole"
    )
    for name, n in (("Assign", 2), ("InplaceAssign", 3))
)
