"""Tiny networks at the edges of their operators, for the real MindSpore.

    PYTHON edges.py OUT.npz plain|fused NAME...

Each is called three times, since only some of MindSpore's threads flush subnormals.
"""

import sys

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops


def cycled(values, shape=(5, 37), dtype="float32"):
    return np.resize(np.array(values, dtype), shape)


class Network(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function, self.state = function, Parameter(Tensor(cycled([4, 5])))

    def construct(self, x, z):
        return self.function(x, z, self.state)


def log_odds(x, z, _):
    return ops.log(x) - ops.log(z * 2)


def growth(x, z, _):
    return ops.exp(x + z) - z


def weeks(x, z, _):
    return ops.RealDiv()(x + z, 55.0).astype(ms.int32)


def kept_columns(x, z, _):
    return ops.select(z < 1, x + 1, x - 1)


def running_total(x, z, state):
    return ops.assign_add(state, x * z)


def clamped_ratio(x, z, _):
    return ops.minimum(x / (z + z), 3.0) * 2


def unscaled(x, z, _):
    return ops.tanh(x.astype(ms.float32) * z)


def wrapped(x, z, _):
    return ops.floor_mod(x * 2, z) + 1


def is_above(x, z, _):
    return ops.logical_not(ops.less_equal(x + z, z))


def clamped_surprise(x, z, _):
    return ops.maximum(ops.log(x) * z, 0.0).sum(1)


def half_layer(x, z, _):
    return ops.matmul(x.astype(ms.float16), z.astype(ms.float16))


CASES = {
    log_odds: (cycled([0, 1, np.inf, np.nan]), cycled([3])),
    growth: (cycled([1, 95, -np.inf]), cycled([1])),
    weeks: (cycled([54, 109, 219]), cycled([1])),
    kept_columns: (cycled([1, 2, 3], (40, 40)), cycled([0, 2, 2], 40)),
    running_total: (cycled([1, 2, 3]), cycled([2])),
    clamped_ratio: (cycled([0, 1, 2]), cycled([0, 1])),
    unscaled: (cycled([2e-6, -5e-5], 9001, "float16"), cycled([4096], 9001)),
    wrapped: (cycled([49382716, -3]), cycled([7])),
    is_above: (cycled([np.nan, 1, -1]), cycled([1])),
    clamped_surprise: (cycled([0.5, 2, 3], (48, 50)), cycled([2], (48, 50))),
    half_layer: (cycled([1, 2, -1], (16, 40)), cycled([0.5, 1], (40, 8))),
}

if __name__ == "__main__":
    path, mode, *names = sys.argv[1:]
    ms.set_device("CPU")
    ms.set_context(mode=ms.GRAPH_MODE, enable_graph_kernel=mode == "fused")
    results = {}
    for function, operands in CASES.items():
        if function.__name__ in names:
            network = Network(function)
            calls = [network(*map(Tensor, operands)).asnumpy().copy() for _ in range(3)]
            results[function.__name__] = np.stack(calls)
    np.savez(path, **results)
