"""The kernels of the CPU benchmark, each written once for akgfix, NumPy and PyTorch."""

from types import SimpleNamespace

import numpy as np

from akgfix import Builder

N, M = 4096, 2048
MATRIX, ROW, COLUMN, IMAGES = [N, M], [M], [N, 1], [32, 64, 56, 56]


def softmax(f, x):
    e = f.exp(x - f.max(x, [1]))
    return [e / f.sum(e, [1])]


def layer_norm(f, x, scale):
    centred = x - f.sum(x, [1]) * (1 / M)
    return [centred / f.sqrt(f.sum(centred * centred, [1]) * (1 / M) + 1e-5) * scale]


def adam(f, p, g, m, v):
    m, v = m * 0.9 + g * 0.1, v * 0.999 + g * g * 0.001
    return [p - m * 0.01 / (f.sqrt(v) + 1e-8), m, v]


def pr778(f, count, left, right, mask, scale):
    total = count + 1e-5
    return [f.reshape(mask, [12288]), f.spread(scale / total * 0.125, [12288]), left - right, total]


# name: (kind, the inputs' shapes, the function)
KERNELS = {
    "add": ("elementwise", [MATRIX] * 2, lambda f, a, b: [a + b]),
    "multiply_add": ("elementwise", [MATRIX] * 3, lambda f, a, b, c: [a * b + c]),
    "relu_gradient": ("elementwise", [MATRIX] * 2, lambda f, x, g: [f.where(x > 1.0, g, g * 0.1)]),
    "adam": ("elementwise", [[N, 512]] * 4, adam),
    "half_precision": ("elementwise", [MATRIX] * 2, lambda f, a, b: [f.half(a * b)]),
    "in_cache": ("elementwise", [[256, 512]] * 2, lambda f, a, b: [(a + b) * (a - b)]),
    "row_bias": ("broadcast", [MATRIX, ROW], lambda f, x, b: [x + b]),
    "column_scale": ("broadcast", [MATRIX, COLUMN], lambda f, x, s: [x * s]),
    "batch_norm": ("broadcast", [IMAGES, [64, 1, 1], [64, 1, 1]], lambda f, x, s, b: [x * s + b]),
    "exp": ("transcendental", [MATRIX], lambda f, x: [f.exp(x)]),
    "gelu": (
        "transcendental",
        [MATRIX],
        lambda f, x: [x * 0.5 * (f.tanh((x + x * x * x * 0.044715) * 0.79788) + 1.0)],
    ),
    "softplus": ("transcendental", [MATRIX], lambda f, x: [f.log(f.exp(x) + 1.0)]),
    "row_sum": ("row reduction", [MATRIX], lambda f, x: [f.sum(x, [1])]),
    "row_max": ("row reduction", [MATRIX], lambda f, x: [f.max(x, [1])]),
    "sum_of_squares": ("row reduction", [MATRIX], lambda f, x: [f.sum(x * x, [0, 1])]),
    "softmax": ("row reduction", [MATRIX], softmax),
    "layer_norm": ("row reduction", [MATRIX, ROW], layer_norm),
    "column_sum": ("column reduction", [MATRIX], lambda f, x: [f.sum(x, [0])]),
    "bias_gradient": ("column reduction", [IMAGES] * 2, lambda f, x, g: [f.sum(x * g, [0, 2, 3])]),
    "transpose": ("transpose", [MATRIX], lambda f, x: [f.transpose(x, [1, 0])]),
    "to_nhwc": ("transpose", [IMAGES], lambda f, x: [f.transpose(x, [0, 2, 3, 1])]),
    "three_filters": (
        "multi-filter",
        [MATRIX, [1 << 20], [64]],
        lambda f, a, b, c: [a * 2.0, b + 1.0, c * c],
    ),
    "pr778": ("multi-filter", [[1], [12288, 6288], [12288, 6288], [12, 1024], [1]], pr778),
}

NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in ("exp", "log", "tanh", "sqrt", "where")},
    sum=lambda x, axes: x.sum(tuple(axes), keepdims=True),
    max=lambda x, axes: x.max(tuple(axes), keepdims=True),
    transpose=lambda x, perm: np.ascontiguousarray(x.transpose(perm)),
    half=lambda x: x.astype(np.float16),
    reshape=lambda x, shape: x.reshape(shape).copy(),
    spread=lambda x, shape: np.broadcast_to(x, shape).copy(),
)


def torch_functions(torch):
    return SimpleNamespace(
        **{name: getattr(torch, name) for name in ("exp", "log", "tanh", "sqrt", "where")},
        sum=lambda x, axes: x.sum(axes, keepdim=True),
        max=lambda x, axes: x.amax(axes, keepdim=True),
        transpose=lambda x, perm: x.permute(perm).contiguous(),
        half=lambda x: x.half(),
        reshape=lambda x, shape: x.reshape(shape).clone(),
        spread=lambda x, shape: x.expand(shape).contiguous(),
    )


def composite(name):
    """The kernel, traced through the builder."""
    _, shapes, function = KERNELS[name]
    b = Builder(name, "cpu", {"arch": "x86_64", "system": "linux", "feature": "avx2"})

    class Traced:
        def __init__(self, tensor):
            self.tensor = tensor

    def op(operator, *operands, **attrs):
        return Traced(b.op(operator, *(getattr(x, "tensor", x) for x in operands), **attrs))

    binary = {"add": "Add", "sub": "Sub", "mul": "Mul", "truediv": "RealDiv", "gt": "Greater"}
    for method, operator in binary.items():
        setattr(Traced, f"__{method}__", lambda x, y, operator=operator: op(operator, x, y))
    f = SimpleNamespace(
        **{n: lambda x, n=n: op(n.title(), x) for n in ("exp", "log", "tanh", "sqrt")},
        where=lambda *operands: op("Select", *operands),
        sum=lambda x, axes: op("ReduceSum", x, axis=axes, keep_dims=True),
        max=lambda x, axes: op("ReduceMax", x, axis=axes, keep_dims=True),
        transpose=lambda x, perm: op("Transpose", x, perm=perm),
        half=lambda x: op("Cast", x, dst_type="float16"),
        reshape=lambda x, shape: op("Reshape", x, shape=shape),
        spread=lambda x, shape: op("BroadcastTo", x, shape=shape),
    )
    inputs = [Traced(b.input(f"input_{n}", shape)) for n, shape in enumerate(shapes)]
    return b.build(*(result.tensor for result in function(f, *inputs)))


def arrays(name):
    rng = np.random.default_rng(0)
    return [rng.random(shape, np.float32) + 0.5 for shape in KERNELS[name][1]]
