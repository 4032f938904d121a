"""Run a kernel through its operators' NumPy meanings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ops import OPERATORS, infer, observable, overwritten
from akgfix.ops.blocks import blocks
from akgfix.ops.pointwise import operand_shapes
from akgfix.support.errors import located

Compute = Callable[[Op, Sequence[Array]], list[Array]]  # as `apply` does


def converted(array: Array, dtype: DType) -> Array:
    array = np.asarray(array)
    if dtype.name == "bfloat16" and array.dtype != dtype.numpy:
        array = array.astype(np.float32, copy=False)
    return array.astype(dtype.numpy, copy=False)


def constant_array(tensor: Tensor) -> Array:
    return np.broadcast_to(converted(np.array(tensor.value), tensor.dtype), tensor.static_shape)


def written(op: Op) -> tuple[Tensor, ...]:
    """The tensors that an operator's meaning gives values to, in order."""
    return (*op.outputs, *overwritten(op))


def computed_dtypes(op: Op) -> list[DType]:
    """For each written tensor, the dtype that its value has before it takes the declared one."""
    return [*(dtype for _, dtype in infer(op)), *(tensor.dtype for tensor in overwritten(op))]


def lifetimes(kernel: Kernel) -> Iterator[tuple[Op, set[str]]]:
    """Each operator, with the values that nothing needs after it."""
    wanted = {tensor.name for tensor in observable(kernel)}
    used = [{t.name for t in (*op.inputs, *op.outputs) if not t.is_constant} for op in kernel.ops]
    last_use = {name: position for position, names in enumerate(used) for name in names}
    for position, (op, names) in enumerate(zip(kernel.ops, used, strict=True)):
        yield op, {name for name in names - wanted if last_use[name] == position}


def spread_out(op: Op, operands: Sequence[Array]) -> list[Array]:
    """Views of an elementwise operator's operands, in the shape of its result."""
    pairs = zip(operands, operand_shapes(op), strict=True)
    return [np.broadcast_to(array.reshape(shape), op.output.static_shape) for array, shape in pairs]


def as_tuple(results: Array) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def apply(op: Op, operands: Sequence[Array]) -> list[Array]:
    """The values of the tensors that one operator writes."""
    entry, dtypes = OPERATORS[op.name], computed_dtypes(op)
    if entry.family == "elementwise":
        result, views = np.empty(op.output.shape, op.output.dtype.numpy), spread_out(op, operands)
        for block in blocks(op.output.static_shape):
            value = entry.evaluate(op, *(view[block] for view in views))
            result[block] = converted(converted(value, dtypes[0]), op.output.dtype)
        return [result]
    results = zip(as_tuple(entry.evaluate(op, *operands)), dtypes, written(op), strict=True)
    return [
        _detached(converted(converted(value, dtype), tensor.dtype).reshape(tensor.shape))
        for value, dtype, tensor in results
    ]


def _detached(array: Array) -> Array:
    """A slice is copied, because a view would keep the whole of its source in memory."""
    return array.copy() if getattr(array.base, "nbytes", 0) > array.nbytes else array


def steps(
    kernel: Kernel, inputs: Mapping[str, Array], compute: Compute = apply
) -> Iterator[tuple[Op, list[Array], list[Array]]]:
    """Each operator, with the values of its operands and of the tensors that it writes."""
    values = {tensor.name: inputs[tensor.name].reshape(tensor.shape) for tensor in kernel.inputs}
    for op, dead in lifetimes(kernel):
        operands = _operands(op, values)
        with np.errstate(all="ignore"):
            results = compute(op, operands)
        values.update(zip((tensor.name for tensor in written(op)), results, strict=True))
        yield op, operands, results
        del operands, results
        for name in dead:
            del values[name]


def evaluate(
    kernel: Kernel, inputs: Mapping[str, Array], compute: Compute = apply
) -> dict[str, Array]:
    """The real outputs and the assigned inputs, by name. `inputs` is left as it is."""
    found = dict.fromkeys(tensor.name for tensor in observable(kernel))
    found.update(
        (t.name, inputs[t.name].reshape(t.shape)) for t in kernel.inputs if t.name in found
    )
    for op, operands, results in steps(kernel, inputs, compute):
        pairs = zip(written(op), results, strict=True)
        found.update((tensor.name, value) for tensor, value in pairs if tensor.name in found)
        del operands, results, pairs  # or they would still be in memory during the next step
    return found


def _operands(op: Op, values: Mapping[str, Array]) -> list[Array]:
    return [constant_array(t) if t.is_constant else values[t.name] for t in op.inputs]


def screen(kernel: Kernel, inputs: Mapping[str, Array]) -> list[str]:
    """Refuse data that an operator forbids, like an index out of range; list what is dropped."""
    notes = []
    for position, op in enumerate(kernel.ops):
        if (check := OPERATORS[op.name].screen) and OPERATORS[op.name].is_screened(op):
            wanted = tuple(tensor for tensor in op.inputs if not tensor.is_constant)
            values = evaluate(replace(kernel, ops=kernel.ops[:position], outputs=wanted), inputs)
            place = f"op_desc[{position}] ({op.name})"
            with located(place):
                notes += [f"{place}: {n}" for n in [check(op, *_operands(op, values))] if n]
    return notes
