"""Measure what MindSpore computes without fusion, and keep that in results.json.xz beside this.

    PYTHON measure.py [OPERATOR...]        PYTHON has mindspore==2.10.0 and numpy<2

All operators take about ten minutes. A case is an operator, its attrs and its operands. It runs in
several layouts, as MindSpore has other code for a vector's body, for its tail, for a broadcast and
for several threads. Each distinct answer is kept, with the layouts that gave it. A case that
MindSpore refuses, or that ends its process, has no answer.
"""

import itertools
import json
import lzma
import os
import pickle
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

RESULTS = Path(__file__).with_name("results.json.xz")
FLOATS = ["float16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [*FLOATS, *INTEGERS, "bool"]
BODY, TAIL, THREADED = 64, 3, 1 << 18  # elements
INF, NAN = np.inf, np.nan

UNARY = """Neg Abs Sign Floor Round Reciprocal ZerosLike Relu Exp Expm1 Log Sqrt Rsqrt Erf Sin Cos
Tanh Asin ACos Atan Asinh Acosh FastGeLU LogicalNot IsNan IsInf IsFinite"""
BINARY = """Add AddN Sub Mul Maximum Minimum Pow Atan2 Equal NotEqual Less LessEqual Greater
GreaterEqual LogicalAnd LogicalOr"""
DIVISIONS = "RealDiv Div FloorDiv FloorMod Mod"
REDUCTIONS = "ReduceSum ReduceProd ReduceMax ReduceMin ReduceAll ReduceAny Argmax Argmin"

RENAMED = {"Relu": "ReLU", "CReal": "Real", "CImag": "Imag"}
RENAMED["ScatterElements"] = "TensorScatterElements"
# The attrs that MindSpore takes as operands, after the tensors.
AS_OPERANDS = {
    **dict.fromkeys(["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"], ("axis",)),
    **dict.fromkeys(["ReduceAll", "ReduceAny", "CumSum", "CumProd"], ("axis",)),
    **dict.fromkeys(["ExpandDims", "Gather"], ("axis",)),
    "Round": ("decimals",),
    "Cast": ("dst_type",),
    "Reshape": ("shape",),
    "Tile": ("multiples",),
    "Transpose": ("perm",),
    "StridedSlice": ("begin", "end", "strides"),
    "UnsortedSegmentSum": ("num_segments",),
}


def values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        wanted = [0, 1, -1, 2, -2, 3, 7, -7, 21, 41, 82, 100, 300, 2**24 + 1, 2**53 + 1]
        wanted += [info.min, info.min + 1, info.max]
        return np.array(sorted({n for n in wanted if info.min <= n <= info.max}), dtype)
    info = np.finfo(dtype)
    plain = [0.0, -0.0, 1, -1, 0.1, 0.5, -0.5, 1.5, 2, 2.5, -2.5, 3, -3, 7, 41, 82, -17, 88.6, 100]
    wide = [-100, 300, 1e-3, 1e-9, 123456792, -3e9, 1e20, info.max, info.min, info.tiny]
    with np.errstate(over="ignore"):
        finite = np.array([*plain, *wide, info.tiny / 4], dtype)
    return np.concatenate([finite[np.isfinite(finite)], np.array([INF, -INF, NAN], dtype)])


def grid(*axes):
    return [x.ravel() for x in np.meshgrid(*axes, indexing="ij")]


def rows(dtype, length):
    """Each special value at the start, the middle and the end of a row, and all over it."""
    rng = np.random.default_rng(length)
    plain = rng.choice([1, 1, 1, 0, 2] if dtype[0] in "ub" else [1, 1, 1, -1, 2], (4, length))
    found = [*plain.astype(dtype), np.ones(length, dtype), np.zeros(length, dtype)]
    for value in [INF, -INF, NAN] if dtype in FLOATS else values(dtype)[[0, -1]]:
        for place in (0, length // 2, length - 1, slice(None)):
            found.append(plain[0].astype(dtype))
            found[-1][place] = value
    if dtype in FLOATS:
        found += [np.resize([INF, -INF], length), np.resize([NAN, -INF], length)]
    return np.array(found, dtype)


def elementwise_cases(dtype):
    v = values(dtype)
    for name in UNARY.split():
        yield name, {"decimals": 0} if name == "Round" else {}, "", [v]
    for name in BINARY.split():
        yield name, {}, "", grid(v, v)
    for name in DIVISIONS.split():
        a, b = grid(v, v)
        if dtype in FLOATS:
            yield name, {}, "", [a, b]
            continue
        # These may end the process, and must not take the others with them.
        is_least = (a == v[0]) & (a < 0)
        groups = {"": (b != 0) & ~is_least, "by 0": b == 0, "least": is_least & (b != 0)}
        for label, kept in groups.items():
            if kept.any():
                yield name, {}, label, [a[kept], b[kept]]
    for target in DTYPES:
        yield "Cast", {"dst_type": target}, "", [v]
    yield "Select", {}, "", grid(values("bool"), v, v[-3:])


def whole_cases(dtype):
    v, rng = values(dtype), np.random.default_rng(0)
    for name, length in itertools.product(REDUCTIONS.split(), (TAIL, 67)):
        yield name, {"axis": 1}, f"rows of {length}", [rows(dtype, length)]
        yield name, {"axis": 0}, f"columns of {length}", [rows(dtype, length).T.copy()]
    for name, flag in itertools.product(("CumSum", "CumProd"), (False, True)):
        yield name, {"axis": 1, "exclusive": flag, "reverse": flag}, "", [rows(dtype, 5)]
    if dtype in FLOATS:
        image = np.resize(np.array([1, -2, 3, 0.5, -1], dtype), (1, 2, 6, 6))
        yield "Conv2D", {"stride": 2}, "", [image, image.reshape(4, 2, 3, 3)]
        for kind in ("max", "avg"):
            yield "Pool2D", {"pool_type": kind}, "", [image]
        yield "ReduceSum", {"axis": 0}, "long", [np.ones((5000, 8), dtype)]
        yield "ReduceSum", {"axis": 1}, "long", [np.ones((8, 5000), dtype)]
        yield "CumSum", {"axis": 0}, "long", [np.ones((5000, 1), dtype)]
        yield "Clip", {}, "", [v, np.array(-1, dtype), np.array(1, dtype)]
        yield "Round", {"decimals": 1}, "", [np.array([0.26, -1.04, 7.77, INF, NAN], dtype)]
        yield "MatMul", {}, "", [rows(dtype, 5), rows(dtype, 5).T.copy()]
        yield "BatchMatMul", {}, "", [rows(dtype, 5)[None], rows(dtype, 5).T.copy()[None]]
    if dtype in ("float32", "float64"):
        yield "Complex", {}, "", [v, v[::-1].copy()]
        for name in ("CReal", "CImag"):
            yield name, {}, "", [np.stack([v, v[::-1]], 1).view(f"c{2 * v.itemsize}")[:, 0].copy()]
    x, small = np.resize(v, (6, 6)), rng.integers(0, 3, (6, 6)).astype(dtype)
    yield "Select", {}, "a flag for each column", [np.arange(6) % 3 == 0, x, x[::-1].copy()]
    yield "Reshape", {"shape": [4, 9]}, "", [x]
    yield "BroadcastTo", {"shape": [2, 6, 6]}, "", [x]
    yield "ExpandDims", {"axis": -2}, "", [x]
    yield "Tile", {"multiples": [2, 3]}, "", [x]
    yield "Transpose", {"perm": [1, 0]}, "", [x]
    yield "Concat", {"axis": 1}, "", [x, small]
    yield "Split", {"axis": 1, "output_num": 2}, "", [x]
    yield "StridedSlice", {"begin": [-1, 1], "end": [0, 9], "strides": [-2, 2]}, "", [x]
    yield "Assign", {}, "", [small, x]
    for label, picks in (("", [0, 5, 2, 2]), ("negative", [0, -1, 2, -6]), ("past", [0, 6, 2, 2])):
        i = np.array(picks, "int32")
        yield "OneHot", {"depth": 6, "axis": -1}, label, [i, v[-1], v[0]]
        yield "Gather", {"axis": 0}, label, [x, i]
        yield "GatherNd", {}, label, [x, i[:, None]]
        yield "TensorScatterAdd", {}, label, [x, i[:, None], small[:4]]
        yield "UnsortedSegmentSum", {"num_segments": 6}, label, [small[:4], i]
        for reduction in ("none", "add"):
            attrs = {"axis": 0, "reduction": reduction}
            yield "ScatterElements", attrs, label, [x, np.tile(i[:, None], 6), small[:4]]


class Call(nn.Cell):
    def __init__(self, function, constants=()):
        super().__init__()
        self.function, self.constants = function, constants

    def construct(self, *operands):
        return self.function(*operands, *self.constants)


class OnTuple(Call):
    def construct(self, *operands):
        return self.function(operands)


class OneHot(Call):
    def construct(self, indices, on, off):
        return self.function(indices, self.constants[0], on, off)


class Assign(nn.Cell):
    def __init__(self, start):
        super().__init__()
        self.target = Parameter(Tensor(start))

    def construct(self, _start, source):
        return ops.assign(self.target, source)


def cell_for(name, attrs, operands):
    attrs = {key: tuple(x) if isinstance(x, list) else x for key, x in attrs.items()}
    if name == "Assign":
        return Assign(operands[0])
    if name == "Clip":
        return Call(ops.clip_by_value)
    if name == "Conv2D":
        return Call(ops.Conv2D(len(operands[1]), 3, stride=attrs["stride"]))
    if name == "Pool2D":
        return Call({"max": ops.MaxPool, "avg": ops.AvgPool}[attrs["pool_type"]](2, 2))
    if name == "OneHot":
        return OneHot(ops.OneHot(attrs["axis"]), (attrs["depth"],))
    if name == "Cast":
        attrs["dst_type"] = Tensor(np.ones(1, attrs["dst_type"])).dtype
    constants = tuple(attrs.pop(key) for key in AS_OPERANDS.get(name, ()))
    primitive = getattr(ops, RENAMED.get(name, name))(*attrs.values())
    return (OnTuple if name in ("AddN", "Concat") else Call)(primitive, constants)


def caller(name, attrs, operands):
    """Of several results, it gives the last."""
    cell = cell_for(name, attrs, operands)

    def call(*arrays):
        result = cell(*map(Tensor, arrays))
        return (result[-1] if isinstance(result, tuple) else result).asnumpy().copy()

    return call


def in_pieces(call, operands, length, scalar=None):
    """`length` elements in each call. The operand at `scalar` is one number for a whole call."""
    count = len(operands[0])
    if scalar is None:
        groups = [np.arange(count)]
    else:
        bits = operands[scalar].view(f"u{operands[scalar].itemsize}")
        groups = [np.flatnonzero(bits == value) for value in np.unique(bits)]
    order, results = [], []
    for group in groups:
        for start in range(0, len(group), length):
            picks = group[start : start + length]
            given = [np.resize(x[picks], length) for x in operands]
            if scalar is not None:
                given[scalar] = given[scalar][:1]
            order.append(picks)
            # The last whole copy, which another thread than the first computes.
            results.append(call(*given)[(length // len(picks) - 1) * len(picks) :][: len(picks)])
    return np.concatenate(results)[np.argsort(np.concatenate(order))]


def layouts(name, attrs, _label, operands, is_elementwise):
    call = caller(name, attrs, operands)
    if not is_elementwise:
        return {"whole": call(*operands)}
    lengths = {"body": BODY, "tail": TAIL, "threads": THREADED}
    found = {label: in_pieces(call, operands, length) for label, length in lengths.items()}
    if len(operands) == 2 and name != "AddN":
        for n, label in itertools.product((0, 1), ("body", "tail")):
            found[f"{label}, scalar {n}"] = in_pieces(call, operands, lengths[label], n)
        a, b = operands
        found["broadcast"] = np.diagonal(call(a[:, None], b[None])).copy()
    return found


def measured(cases):
    """In a child process. After a case that ends it, a new one goes on with the next."""
    done = 0
    while done < len(cases):
        reader, writer = os.pipe()
        if not os.fork():
            with open(writer, "wb") as pipe:
                ms.set_device("CPU")
                ms.set_context(mode=ms.GRAPH_MODE, enable_graph_kernel=False)
                for case in cases[done:]:
                    try:
                        found = layouts(*case)
                    except (TypeError, ValueError, RuntimeError):
                        found = {}
                    pickle.dump(found, pipe)
                    pipe.flush()
            os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            while pipe.peek(1):
                done += 1
                yield pickle.load(pipe)
        if os.wait()[1]:
            done += 1
            yield {}


def packed(array):
    return [array.dtype.name, array.shape, array.tobytes().hex()]


def record(name, dtype, attrs, label, operands, found):
    answers = {}
    for layout, result in found.items():
        answer = answers.setdefault(result.tobytes(), {"layouts": [], "result": packed(result)})
        answer["layouts"].append(layout)
    case = {"operator": name, "dtype": dtype, "attrs": attrs, "label": label}
    return case | {"operands": list(map(packed, operands)), "answers": list(answers.values())}


def save(records):
    records.sort(key=lambda case: (case["dtype"], case["operator"]))
    RESULTS.write_bytes(lzma.compress(json.dumps(records).encode()))


def main(wanted):
    earlier = json.loads(lzma.decompress(RESULTS.read_bytes())) if wanted else []
    records = [case for case in earlier if case["operator"] not in wanted]
    for dtype in DTYPES:
        cases = [
            (name, attrs, label, operands, is_elementwise)
            for is_elementwise, source in ((True, elementwise_cases), (False, whole_cases))
            for name, attrs, label, operands in source(dtype)
            if not wanted or name in wanted
        ]
        for (name, attrs, label, operands, _), found in zip(cases, measured(cases), strict=True):
            records.append(record(name, dtype, attrs, label, operands, found))
        print(dtype, file=sys.stderr, flush=True)
    save(records)


if __name__ == "__main__":
    main(sys.argv[1:])
