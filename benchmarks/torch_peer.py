"""A composite kernel as a function for torch.compile."""

import torch

from akgfix.ops.arguments import arguments_of
from akgfix.ops.reduction import reduced_axes

ALIKE = ["Abs", "Add", "Div", "Erf", "Exp", "IsInf", "IsNan", "Log", "Maximum", "Minimum", "Mul"]
ALIKE += ["Neg", "Pow", "Reciprocal", "Rsqrt", "Sqrt", "Sub", "Tanh"]
NAMES = {
    **{name: name.lower() for name in ALIKE},
    **{"TensorAdd": "add", "RealDiv": "div", "Select": "where", "Equal": "eq", "NotEqual": "ne"},
    **{"Greater": "gt", "GreaterEqual": "ge", "Less": "lt", "LessEqual": "le"},
    **{"ReduceSum": "sum", "ReduceMax": "amax", "ReduceMin": "amin"},
}
VIEWS = ("Cast", "Reshape", "ExpandDims", "BroadcastTo", "Transpose", "AddN")


def can_translate(kernel):
    tensors = (tensor for op in kernel.ops for tensor in (*op.inputs, *op.outputs))
    is_known = all(op.name in (*NAMES, *VIEWS) or op.is_assignment for op in kernel.ops)
    return is_known and all(tensor.dtype.kind != "complex" for tensor in tensors)


def dtype_of(tensor):
    return getattr(torch, tensor.dtype.name)


def _step(op):
    """The operator as a function of its operands."""
    shape, dtype, perm = op.output.shape, dtype_of(op.output), op.attrs.get("perm")
    if op.name.startswith("Reduce"):
        function, axes = getattr(torch, NAMES[op.name]), reduced_axes(op)
        return lambda x: function(x, axes).to(dtype).reshape(shape)
    if op.name in NAMES:
        function = getattr(torch, NAMES[op.name])
        return lambda *xs: function(*xs).to(dtype).expand(shape)
    return {
        "AddN": lambda x, *others: sum(others, x),
        "BroadcastTo": lambda x: x.to(dtype).expand(shape),
        "Transpose": lambda x: x.permute(perm),
    }.get(op.name, lambda x: x.to(dtype).reshape(shape))


def written_outputs(kernel):
    """Those that AKG and akgfix write too."""
    arguments = arguments_of(kernel)
    slots = (slot.name for slot in arguments.outputs if slot.name not in arguments.optional)
    return [arguments.results[name] for name in slots if name in arguments.results]


def compiled(kernel, device):
    """It takes the inputs and then the written outputs, so that it need allocate none."""
    inputs, outputs = [tensor.name for tensor in kernel.inputs], written_outputs(kernel)
    steps = [
        (
            None if op.is_assignment else _step(op),
            [(t.value, dtype_of(t)) if t.is_constant else t.name for t in op.inputs],
            op.output.name,
        )
        for op in kernel.ops
    ]

    def function(*tensors):
        values, assigned = dict(zip(inputs, tensors, strict=False)), {}
        for step, operands, result in steps:
            xs = [
                values[x] if isinstance(x, str) else torch.full((), x[0], dtype=x[1], device=device)
                for x in operands
            ]
            values[result] = step(*xs) if step else xs[-1]
            if not step:
                values[operands[0]] = assigned[operands[0]] = xs[1]
        for name, tensor in zip(outputs, tensors[len(inputs) :], strict=True):
            tensor.copy_(values[name])
        for name, value in assigned.items():
            tensors[inputs.index(name)].copy_(value)

    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 9999
    return torch.compile(function, dynamic=False, fullgraph=True)


def arguments(kernel, device):
    by_name = {tensor.name: tensor for tensor in kernel.outputs}
    tensors = (*kernel.inputs, *map(by_name.__getitem__, written_outputs(kernel)))
    return [(torch.rand(t.shape, device=device) + 0.25).to(dtype_of(t)) for t in tensors]
