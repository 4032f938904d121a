"""A second judge: composite JSON in plain NumPy. It shares no code with akgfix.

It has the operators that real kernels have, with the meanings of unfused MindSpore.
"""

import numpy as np

SAME = {
    "Add": np.add, "TensorAdd": np.add, "Sub": np.subtract, "Mul": np.multiply, "Pow": np.power,
    "RealDiv": np.divide, "Div": np.divide, "Neg": np.negative, "Abs": np.abs, "Sqrt": np.sqrt,
    "Exp": np.exp, "Expm1": np.expm1, "Log": np.log, "Tanh": np.tanh, "Reciprocal": np.reciprocal,
    "Equal": np.equal, "NotEqual": np.not_equal, "Less": np.less, "LessEqual": np.less_equal,
    "Greater": np.greater, "GreaterEqual": np.greater_equal, "LogicalOr": np.logical_or,
    "LogicalAnd": np.logical_and, "LogicalNot": np.logical_not, "IsNan": np.isnan,
    "IsInf": np.isinf, "IsFinite": np.isfinite, "Select": np.where,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Maximum": lambda a, b: np.where(a > b, a, b),
    "Minimum": lambda a, b: np.where(a < b, a, b),
    "AddN": lambda *terms: sum(terms[1:], terms[0]),
    "Cast": lambda x: x,
    "ElemAny": lambda x: (x > 0).any(),
}  # fmt: skip
KNOWN = {*SAME, "Reshape", "BroadcastTo", "Transpose", "ReduceSum", "ReduceMax", "MatMul"}
KNOWN |= {"Assign", "InplaceAssign", "Conv2D"}


def knows(kernel):
    ops = kernel["op_desc"]
    formats = {t.get("format") for op in ops for group in op["input_desc"] for t in group}
    is_packed = any(a["name"] == "pack_b" for op in ops for a in op.get("attr") or ())
    return {op["name"] for op in ops} <= KNOWN and "FRACTAL_NZ" not in formats and not is_packed


def convolved(x, weights, attrs):
    """Both have their channels last."""
    top, bottom, left, right = attrs["pad_list"]
    (down, across), (high, wide) = attrs["stride"][-2:], attrs["dilation"][-2:]
    padded = np.pad(x.astype(float), [(0, 0), (top, bottom), (left, right), (0, 0)])
    reach = (weights.shape[1] - 1) * high + 1, (weights.shape[2] - 1) * wide + 1
    windows = np.lib.stride_tricks.sliding_window_view(padded, reach, (1, 2))
    windows = windows[:, ::down, ::across, :, ::high, ::wide]
    return np.tensordot(windows, weights.astype(float), [(3, 4, 5), (3, 1, 2)])


def computed(name, operands, attrs, shape):
    x = operands[0]
    if name in SAME:
        return SAME[name](*operands)
    if name in ("Reshape", "BroadcastTo"):
        return x.reshape(shape) if name == "Reshape" else np.broadcast_to(x, shape)
    if name == "Transpose":
        return x.transpose(attrs["perm"])
    if name == "Conv2D":
        return convolved(*operands, attrs)
    if name == "MatMul":
        a, b = (
            m.T if attrs.get(f"transpose_{s}") else m for s, m in zip("ab", operands, strict=False)
        )
        return a.astype(float) @ b.astype(float) + sum(operands[2:])
    axes = tuple(np.ravel(attrs["axis"]).astype(int)) or None
    if name == "ReduceSum":
        return x.sum(axes, dtype=float if x.dtype.kind == "f" else None)
    first = x[
        tuple(
            slice(1 if not axes or n in axes or n - x.ndim in axes else None) for n in range(x.ndim)
        )
    ]
    return np.where(np.isnan(first), first, np.fmax.reduce(x, axes, keepdims=True))


def evaluate(kernel, inputs, wide=False):
    """Every tensor's last value. With `wide`, all floats are float64."""

    def typed(value, tensor):
        dtype = np.dtype(tensor["data_type"])
        return np.asarray(value).astype(float if wide and dtype.kind == "f" else dtype)

    def operand(tensor):
        if tensor.get("value") is None:
            return values[tensor["tensor_name"]]
        return typed(np.array([tensor["value"]]).astype(tensor["data_type"]), tensor)

    values = {
        t["tensor_name"]: typed(inputs[t["tensor_name"]], t) for (t,) in kernel["input_desc"] or ()
    }
    with np.errstate(all="ignore"):
        for op in kernel["op_desc"]:
            tensors, (result,) = [t for group in op["input_desc"] for t in group], op["output_desc"]
            operands, shape = list(map(operand, tensors)), result["shape"] or [1]
            if op["name"].endswith("Assign"):
                target = tensors[0]["tensor_name"]
                values[target] = np.broadcast_to(operands[1], values[target].shape)
                values[result["tensor_name"]] = operands[-1]
                continue
            attrs = {attr["name"]: attr["value"] for attr in op.get("attr") or ()}
            value = typed(computed(op["name"], operands, attrs, shape), result)
            is_whole = value.size == np.prod(shape)
            values[result["tensor_name"]] = (
                value.reshape(shape) if is_whole else np.broadcast_to(value, shape)
            )
    return values
