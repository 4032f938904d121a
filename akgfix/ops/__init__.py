"""The operator table: one entry per operator, one file per family."""

from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ir.sizes import may_differ, symbols_in, unbound
from akgfix.ops import (
    assignment,
    confusion,
    custom,
    division,
    elementwise,
    indexing,
    layout,
    matmul,
    reduction,
    scatter,
    slicing,
    windows,
)
from akgfix.ops.base import MANY, Operator, Result, require_equal
from akgfix.ops.nms import operator as nms
from akgfix.support.errors import InvalidError, UnsupportedError, brief, suggestion

_FAMILIES = (
    division,
    elementwise,
    layout,
    slicing,
    reduction,
    matmul,
    windows,
    indexing,
    assignment,
    scatter,
    confusion,
    nms,
    custom,
)
OPERATORS: dict[str, Operator] = {
    entry.name: entry for family in _FAMILIES for entry in family.OPERATORS
}


def operator(name: str) -> Operator:
    if name not in OPERATORS:
        hint = suggestion(name, OPERATORS)
        raise UnsupportedError(f"operator {brief(name)} is not supported{hint}")
    return OPERATORS[name]


def infer(op: Op) -> list[Result]:
    """Validate an operator's operands and attrs, and give its results' shapes and dtypes."""
    entry = operator(op.name)
    least, most = entry.arity
    if not least <= len(op.inputs) <= most:
        wanted = f"{least} or more" if most == MANY else f"{least} to {most}"
        raise InvalidError(
            f"it has {len(op.inputs)} operands, expected {least if least == most else wanted}"
        )
    if entry.complex == "no":
        for tensor in (*op.inputs, *op.outputs):
            if tensor.dtype.kind == "complex":
                raise UnsupportedError(f"it is not defined on complex tensors ({tensor})")
    if entry.is_static and (names := symbols_in(n for t in op.inputs for n in t.shape)):
        raise unbound("its operands need static shapes", names)
    results = entry.infer(op)
    listed = results if isinstance(results, list) else [results]
    return [(shape or (1,), dtype) for shape, dtype in listed]


def check(op: Op) -> None:
    """Refuse an operator that is invalid, or whose declared results differ from the real ones."""
    results = infer(op)
    if len(results) != len(op.outputs):
        raise InvalidError(f"it declares {len(op.outputs)} results, expected {len(results)}")
    for declared, (shape, dtype) in zip(op.outputs, results, strict=True):
        if may_differ(declared.shape, shape):
            message = f"the result has shape {list(shape)}, but is declared {declared}"
            require_equal(declared.shape, shape, message)
        source = op.inputs[0].dtype if op.name == "Cast" else dtype
        if (declared.dtype.kind == "complex") != (source.kind == "complex"):
            raise UnsupportedError(f"conversion from {source} to {declared.dtype}")


def overwritten(op: Op) -> list[Tensor]:
    return [op.inputs[position] for position in OPERATORS[op.name].overwrites(op)]


def observable(kernel: Kernel) -> tuple[Tensor, ...]:
    """What a caller sees after a run: the real outputs, and every assigned input."""
    assigned = {tensor.name for op in kernel.ops for tensor in overwritten(op)}
    changed = (tensor for tensor in kernel.inputs if tensor.name in assigned)
    return tuple({tensor.name: tensor for tensor in (*kernel.real_outputs, *changed)}.values())
