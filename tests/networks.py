"""Train a small network with the real MindSpore, and print its losses as JSON.

    PYTHON networks.py cnn|transformer|embedding adam|momentum float32|float16 [fused [timed]]

With `fused`, AKG compiles the fused kernels into ./akg_kernel_meta. With `timed`, it then answers
each line on its standard input with the median seconds of a step.
"""

import json
import sys
import timeit

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

BATCH, CLASSES, WORDS, LENGTH, STEPS = 8, 6, 50, 16, 3


class Cnn(nn.Cell):
    def __init__(self):
        super().__init__()
        self.stem = nn.SequentialCell(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.wide, self.gate = nn.Conv2d(8, 8, 3, has_bias=True), nn.Dense(8, 8)
        self.pool, self.head = nn.AvgPool2d(2, 2), nn.Dense(8 * 4 * 4, CLASSES)

    def construct(self, images):
        x = self.stem(images)
        weights = ops.sigmoid(self.gate(x.mean((2, 3))))
        x = ops.tanh(x + self.wide(x) * weights.reshape(BATCH, 8, 1, 1))
        return self.head(self.pool(x).reshape(BATCH, -1))


class Transformer(nn.Cell):
    """One block, with two heads of attention."""

    def __init__(self, width=32):
        super().__init__()
        self.words, self.norm = nn.Embedding(WORDS, width), nn.LayerNorm((width,))
        self.query, self.key, self.value, self.mix = (nn.Dense(width, width) for _ in range(4))
        self.feed = nn.SequentialCell(
            nn.Dense(width, 2 * width), nn.GELU(), nn.Dense(2 * width, width)
        )
        self.head = nn.Dense(width, CLASSES)

    def heads(self, x):
        return x.reshape(BATCH, LENGTH, 2, -1).transpose(0, 2, 1, 3)

    def construct(self, tokens):
        x = self.words(tokens)
        query, key = self.heads(self.query(x)), self.heads(self.key(x))
        scores = ops.softmax(ops.bmm(query, key.transpose(0, 1, 3, 2)) / 4, -1)
        seen = ops.bmm(scores, self.heads(self.value(x))).transpose(0, 2, 1, 3)
        x = self.norm(x + self.mix(seen.reshape(BATCH, LENGTH, -1)))
        return self.head((x + self.feed(x)).sum(1) / LENGTH)


class Embedding(nn.Cell):
    """A factorization machine beside a perceptron, as recommenders have."""

    def __init__(self, width=16):
        super().__init__()
        self.table, self.bias = nn.Embedding(WORDS, width), nn.Embedding(WORDS, CLASSES)
        self.pairs, self.hidden = nn.Dense(width, CLASSES), nn.Dense(LENGTH * width, 24)
        self.head = nn.Dense(24, CLASSES)

    def construct(self, tokens):
        x = self.table(tokens)
        pairs = 0.5 * (ops.square(x.sum(1)) - ops.square(x).sum(1))
        deep = self.head(ops.relu(self.hidden(x.reshape(BATCH, -1))))
        return self.bias(tokens).sum(1) + self.pairs(pairs) + deep


class Loss(nn.Cell):
    def __init__(self, network):
        super().__init__()
        self.network, self.loss = network, nn.CrossEntropyLoss()

    def construct(self, x, labels):
        return self.loss(self.network(x).astype(ms.float32), labels)


def main(name, optimizer, dtype, fused="", timed=""):
    ms.set_device("CPU")
    ms.set_context(mode=ms.GRAPH_MODE, enable_graph_kernel=bool(fused))
    ms.set_seed(7)
    rng = np.random.default_rng(7)
    network = {"cnn": Cnn, "transformer": Transformer, "embedding": Embedding}[name]()
    if dtype == "float16":
        network.to_float(ms.float16)
    if name == "cnn":
        x = Tensor(rng.standard_normal((BATCH, 3, 8, 8)), ms.float32)
    else:
        x = Tensor(rng.integers(0, WORDS, (BATCH, LENGTH)), ms.int32)
    labels = Tensor(rng.integers(0, CLASSES, BATCH), ms.int32)
    weights = network.trainable_params()
    update = nn.Adam(weights, 1e-2) if optimizer == "adam" else nn.Momentum(weights, 0.05, 0.9)
    step = nn.TrainOneStepCell(Loss(network), update).set_train()
    print(json.dumps([float(step(x, labels).asnumpy()) for _ in range(STEPS)]))
    for _ in sys.stdin if timed else ():
        times = timeit.repeat(lambda: step(x, labels).asnumpy(), number=1, repeat=9)
        print("step", np.median(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
