"""Run the operators that MindSpore expands, and their gradients, on rows of hard values.

    PYTHON expanded.py OUT.npz [dynamic]

PYTHON has MindSpore. Each result is saved as OPERATOR.DTYPE, with one row for each of ROWS.
"""

import sys

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

NAMES = "Erf Erfc GeLU HSigmoid HSwish LogSoftmax ReLU Sigmoid Softmax Softplus Sqrt Tanh"
LENGTH = 28
ORDINARY = np.random.default_rng(0).standard_normal(LENGTH)
IS_MASKED = np.arange(LENGTH) % 3 == 0
ROWS = {
    "ordinary": ORDINARY,
    "wide": ORDINARY * 40,
    "large mean": ORDINARY + 300,
    "constant": np.full(LENGTH, 3.0),
    "zeros": np.zeros(LENGTH),
    "partly masked": np.where(IS_MASKED, -np.inf, ORDINARY),
    "masked by a number": np.where(IS_MASKED, -6e4, ORDINARY),
    "all masked by a number": np.full(LENGTH, -6e4),
    "overflowed": np.where(np.arange(LENGTH) == 5, np.inf, ORDINARY),
    "nan": np.where(np.arange(LENGTH) == 5, np.nan, ORDINARY),
    "all masked": np.full(LENGTH, -np.inf),  # MindSpore's own Softmax writes no row after this
}


class Scaled(nn.Cell):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def construct(self, x, slope):
        return self.cell(x) * slope


class WithGradient(nn.Cell):
    def __init__(self, cell):
        super().__init__()
        self.cell, self.gradient = cell, ops.GradOperation()(Scaled(cell))

    def construct(self, x, slope):
        return self.cell(x), self.gradient(x, slope)


class Applied(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, x):
        return self.function(x)


def less_its_mean(x):
    return x - x.mean(-1, True)


def at_least_zero(x):
    return ops.maximum(ops.nan_to_num(x), 0.0)  # the unfused gradient hangs at a NaN


def at_most_zero(x):
    return ops.minimum(ops.nan_to_num(x), 0.0)


ms.set_device("CPU")
ms.set_context(mode=ms.GRAPH_MODE)
results = {}
for dtype in (ms.float32, ms.float16):
    cells = {name: Applied(getattr(ops, name)()) for name in NAMES.split()}
    cells |= {"LayerNorm": nn.LayerNorm((LENGTH,), dtype=dtype), "Mean": Applied(less_its_mean)}
    cells |= {"Maximum": Applied(at_least_zero), "Minimum": Applied(at_most_zero)}
    x = Tensor(np.stack(list(ROWS.values())), dtype)
    slope = Tensor(np.random.default_rng(1).standard_normal(x.shape), dtype)
    for name, cell in cells.items():
        network = WithGradient(cell)
        if sys.argv[2:]:
            network.set_inputs(*(Tensor(shape=[None, LENGTH], dtype=dtype) for _ in range(2)))
        y, gradient = network(x, slope)
        results[f"{name}.{dtype}"], results[f"{name}Grad.{dtype}"] = y.asnumpy(), gradient.asnumpy()
np.savez(sys.argv[1], rows=list(ROWS), **results)
