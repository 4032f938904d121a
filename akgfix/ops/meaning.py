"""Run a kernel through its operators' NumPy meanings."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ops import OPERATORS, infer, observable, overwritten
from akgfix.support.errors import located

# Sees an operator, its unrounded results and its operands, and gives the results to use.
Adjust = Callable[[Op, list[Array], list[Array]], list[Array]]


def converted(array: Array, dtype: DType) -> Array:
    array = np.asarray(array)
    if dtype.name == "bfloat16" and array.dtype != dtype.numpy:
        array = array.astype(np.float32)
    return array.astype(dtype.numpy, copy=False)


def constant_array(tensor: Tensor) -> Array:
    return np.broadcast_to(converted(np.array(tensor.value), tensor.dtype), tensor.shape)


def evaluate(
    kernel: Kernel, inputs: Mapping[str, Array], adjust: Adjust | None = None
) -> dict[str, Array]:
    """The real outputs and the assigned inputs, by name. `inputs` is left as it is."""
    values = {tensor.name: inputs[tensor.name].reshape(tensor.shape) for tensor in kernel.inputs}
    wanted = [tensor.name for tensor in observable(kernel)]
    last_use = {tensor.name: op for op in kernel.ops for tensor in op.inputs}
    with np.errstate(all="ignore"):
        for op in kernel.ops:
            operands = [constant_array(t) if t.is_constant else values[t.name] for t in op.inputs]
            results = OPERATORS[op.name].evaluate(op, *operands)
            results = list(results) if isinstance(results, tuple) else [results]
            if adjust:
                results = adjust(op, results, operands)
            for n, (_, dtype) in enumerate(infer(op)):
                results[n] = converted(results[n], dtype)
            for tensor, result in zip((*op.outputs, *overwritten(op)), results, strict=True):
                values[tensor.name] = converted(result, tensor.dtype).reshape(tensor.shape)
            for tensor in op.inputs:
                if last_use[tensor.name] is op and not (
                    tensor.is_constant or tensor.name in wanted
                ):
                    values.pop(tensor.name, None)
    return {name: values[name] for name in wanted}


def screen(kernel: Kernel, inputs: Mapping[str, Array]) -> list[str]:
    """Refuse data that an operator forbids, like an index out of range; list what is dropped."""
    notes = []
    for position, op in enumerate(kernel.ops):
        if check := OPERATORS[op.name].screen:
            wanted = tuple(tensor for tensor in op.inputs if not tensor.is_constant)
            values = evaluate(replace(kernel, ops=kernel.ops[:position], outputs=wanted), inputs)
            operands = [constant_array(t) if t.is_constant else values[t.name] for t in op.inputs]
            place = f"op_desc[{position}] ({op.name})"
            with located(place):
                notes += [f"{place}: {note}" for note in [check(op, *operands)] if note]
    return notes
