"""Random graphs, small enough to enumerate."""

import math
import random
from contextlib import suppress

from hypothesis import strategies as st

from akgfix import Builder, UnsupportedError
from akgfix.ir.sizes import at_least

seeds = st.integers(0, 2**32)
EXTENTS = (1, 2, 3, 4, 4, 6, 8, 8, 9, 12, 16)


def _reshape(b, x, rng):
    rest, shape = x.size, []
    for _ in range(rng.randint(0, 2)):
        shape.append(rng.choice([d for d in range(1, rest + 1) if rest % d == 0]))
        rest //= shape[-1]
    return b.op("Reshape", x, shape=[*shape, rest])


def _slice(b, x, rng):
    begin = [rng.choice([0, 0, rng.randrange(n)]) for n in x.shape]
    end = [rng.choice([n, rng.randint(a + 1, n)]) for a, n in zip(begin, x.shape, strict=True)]
    strides = [rng.choice([1, 1, 1, 2]) for _ in x.shape]
    return b.op("StridedSlice", x, begin=begin, end=end, strides=strides)


def _mirror(b, x, rng):
    axis = rng.randrange(len(x.shape))
    flipped = b.op("StridedSliceV2", x, begin=[-1], end=[-(2**31)], axes=[axis], strides=[-1])
    return b.op("Maximum", x, flipped)


def _pad(b, x, rng):
    head, tail = ([rng.choice([0, 0, 1, 2, 4]) for _ in x.shape] for _ in range(2))
    return b.op("PadAkg", x, head=head, tail=tail, pad_val=1)


def _broadcast(b, x, rng):
    shape = [rng.choice([n, 1]) for n in x.shape][rng.randrange(len(x.shape)) :]
    return b.op(rng.choice(["Add", "Mul"]), x, b.input("w", shape, x.dtype.name))


def _reduce(b, x, rng):
    axes = rng.sample(range(len(x.shape)), rng.randint(1, len(x.shape)))
    reduced = b.op(rng.choice(["ReduceSum", "ReduceMax"]), x, axis=axes, keep_dims=True)
    return b.op("Sub", x, reduced) if rng.random() < 0.4 else reduced


def _transpose(b, x, rng):
    return b.op("Transpose", x, perm=rng.sample(range(len(x.shape)), len(x.shape)))


def _cast(b, x, rng):
    return b.op("Cast", x, dst_type=rng.choice(["float16", "float32", "float64"]))


def _gather(b, x, rng):
    indices = b.input("at", [rng.choice([1, 3, 4])], "int32")
    return b.op("Gather", x, indices, axis=rng.randrange(len(x.shape)))


def _gather_padded_copies(b, x, rng):
    copies = b.op("BroadcastTo", x, shape=[3, *x.shape])
    return _gather(b, _pad(b, copies, rng), rng)


def _segment_sum(b, x, rng):
    ids = b.input("ids", x.shape[: rng.randint(1, len(x.shape))], "int32")
    return b.op("UnsortedSegmentSum", x, ids, num_segments=rng.choice([1, 3, 4]))


def _scatter(b, x, rng):
    attrs = {"axis": rng.randrange(len(x.shape)), "reduction": rng.choice(["none", "add", "max"])}
    return b.op("ScatterElements", x, b.input("to", x.shape, "int64"), b.op("Neg", x), **attrs)


INDIRECT = (_gather, _gather_padded_copies, _segment_sum, _scatter)
STEPS = (
    _reshape,
    _slice,
    _mirror,
    _pad,
    _broadcast,
    _broadcast,
    _reduce,
    lambda b, x, rng: b.op("Neg", x),
    _transpose,
    lambda b, x, rng: b.op("Tile", x, multiples=[rng.choice([1, 2]) for _ in x.shape]),
    _cast,
    lambda b, x, rng: b.op("CumSum", x, axis=rng.randrange(len(x.shape))),
    lambda b, x, rng: b.op("Concat", x, b.op("Abs", x), axis=rng.randrange(len(x.shape))),
)


def grow(b, seed, prefix="x", most=400, steps=STEPS):
    """Add one random connected graph to a builder, and give its outputs."""
    rng = random.Random(seed)
    shape = [rng.choice(EXTENTS) for _ in range(rng.randint(1, 3))]
    shape = shape[-2:] if shape[0] * shape[-1] > 48 else shape
    source = b.input(prefix, shape, rng.choice(["float32", "float16", "int8", "int64"]))
    values, outputs = [source], []
    for _ in range(rng.randint(1, 5)):
        x = rng.choice(values[-2:])
        values.append(rng.choice(steps)(b, x, rng) if x.size <= most else b.op("Neg", x))
        last = values[-1]
        if (last.shape, last.dtype) == (source.shape, source.dtype) and rng.random() < 0.3:
            outputs.append(b.assign(source, last))
            values.insert(-1, source)
        elif rng.random() < 0.3:
            outputs.append(last)
    return list(dict.fromkeys([*outputs, values[-1]]))


def random_kernel(seed, process=None, indirect=False):
    b = Builder("random", process or random.Random(seed).choice(["cuda", "cuda", "cpu", "aicore"]))
    return b.build(*grow(b, seed, steps=STEPS + INDIRECT * indirect))


def _merge(b, x, rng):
    n = rng.randrange(len(x.shape))
    shape = [*x.shape[:n], math.prod(x.shape[n : n + 2]), *x.shape[n + 2 :]]
    merged = b.op("Reshape", x, shape=shape)
    if rng.random() < 0.5:
        return merged
    return b.op(
        "Reshape",
        rng.choice([_reduce_and_subtract, _broadcast])(b, merged, rng),
        shape=list(x.shape),
    )


def _reduce_and_subtract(b, x, rng):
    axis = rng.randrange(len(x.shape))
    return b.op("Sub", x, b.op("ReduceMax", x, axis=[axis], keep_dims=True))


def _broadcast_at_run_time(b, x, rng):
    shape = [f"r{rng.randrange(9**9)}" if n != 1 and rng.random() < 0.5 else n for n in x.shape]
    return b.op("Add", x, b.input("w", shape, x.dtype.name))


def _step_over(b, x, rng):
    begin, stride = rng.choice([(0, 2), (1, 1)])
    axis = [rng.choice([n for n, e in enumerate(x.shape) if at_least(e, 1)] or [0])]
    if x.shape[axis[0]] == 1 or not at_least(x.shape[axis[0]], 1):
        begin = 0
    return b.op("StridedSliceV2", x, begin=[begin], end=[2**63 - 1], axes=axis, strides=[stride])


def _gather_if_filled(b, x, rng):
    return _gather(b, x, rng) if at_least(x.size, 1) else x


def _product(b, x, rng):
    rows = x if len(x.shape) > 1 else b.op("Reshape", x, shape=[1, *x.shape])
    weights = b.input("w", [x.shape[-1], rng.choice([4, 6, "m"])], x.dtype.name)
    return b.op("BatchMatMul", rows, weights)


# With these, a kernel gets the lanes that it would get at given sizes.
EXACT = (_broadcast, _broadcast_at_run_time, _reduce, _reduce, _merge, _merge, _transpose, _cast)
WITH_SYMBOLS = (
    *EXACT,
    *(step for step in STEPS if step not in (_reshape, _slice)),
    *(_step_over, _product, _gather_if_filled, _segment_sum),
)


def dynamic_kernel(seed, steps=WITH_SYMBOLS):
    rng = random.Random(seed)
    b = Builder("dynamic", rng.choice(["cuda", "cuda", "cpu"]))
    shape = [rng.choice([-1, -1, "n", *EXTENTS[::3]]) for _ in range(rng.randint(0, 2))]
    shape.insert(rng.randint(0, len(shape)), "n")
    values, outputs = [b.input("x", shape, rng.choice(["float32", "float16", "int64"]))], []
    for _ in range(rng.randint(1, 4)):
        with suppress(UnsupportedError):  # this step needs to know more of a symbol
            values.append(rng.choice(steps)(b, rng.choice(values[-2:]), rng))
        if rng.random() < 0.3:
            outputs.append(values[-1])
    return b.build(*dict.fromkeys([*outputs, b.op("Neg", values[-1])]))


def network_piece(seed):
    """Such as networks have, and large enough for tiles, teams and parts."""
    rng, b = random.Random(seed), Builder("k")
    shape = [
        rng.choice([2, 3, 7, 8, 12, 16, 33, 49, 64, 100, 130]) for _ in range(rng.randint(1, 3))
    ]
    shape[rng.randrange(len(shape))] *= max(rng.choice([2, 20, 150]) * 1000 // math.prod(shape), 1)
    x = b.input("x", shape, rng.choice(["float32", "float32", "float16", "float64", "int32"]))
    values, outputs = [x], []
    for _ in range(rng.randint(1, 4)):
        y, step = rng.choice(values[-2:]), rng.choice("bbrrrtmsa")
        axes = sorted(rng.sample(range(len(y.shape)), rng.randint(1, len(y.shape))))
        if step == "b":
            y = b.op("Add", y, b.input("w", [rng.choice([n, 1]) for n in y.shape], y.dtype.name))
        elif step == "r":
            name = "ReduceMax" if y.dtype.size == 2 else rng.choice(["ReduceSum", "ReduceMax"])
            total = b.op(name, y, axis=axes, keep_dims=True)
            y = b.op("Sub", y, b.op("Neg", total)) if rng.random() < 0.4 else total
        elif step == "t":
            y = b.op("Transpose", y, perm=rng.sample(range(len(y.shape)), len(y.shape)))
        elif step == "m":
            y = b.op("Cast", y, dst_type="float32")
            y = b.op("Mul", b.op(rng.choice(["Tanh", "Exp"]), b.op("Minimum", y, 3.0)), 0.5)
        elif step == "s":
            y = b.op("Reshape", y, shape=[y.size // y.shape[-1], y.shape[-1]])
        elif (y.shape, y.dtype) == (x.shape, x.dtype):
            outputs.append(b.assign(x, b.op("Neg", y)))
        values.append(y)
        if rng.random() < 0.4:
            outputs.append(y)
    return b.build(*dict.fromkeys([*outputs, b.op("Abs", values[-1])]))
