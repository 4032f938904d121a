"""build.py AKG [NAME...]: compile the kernels below with the real AKG, and keep their sources.

Each gets what AKG leaves in a kernel_meta folder, less the prelude and the PTX.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import akgfix
from akgfix import Builder
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.files import Dump, meta_file
from akgfix.ir.dtypes import FLOAT32

FOLDER = Path(__file__).with_name("kernel_meta")
MASKS = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask"), 0)
KERNELS = {}


def kernel(make):
    KERNELS[make.__name__] = make
    return make


def assigned(b, to, value):
    return b.op("InplaceAssign", to, value, value, fake_output=True)


def total(b, x, axis, **attrs):
    return b.op("ReduceSum", x, axis=axis, **{"keep_dims": False, **attrs})


def sliced(b, x, begin, end, shrink=0):
    strides = [1] * len(begin)
    return b.op(
        "StridedSlice", x, begin=begin, end=end, strides=strides, shrink_axis_mask=shrink, **MASKS
    )


@kernel
def scale_in_vectors(b):
    return b.build(b.op("Mul", b.input("x", [24, 256]), 3.0, name="y"))


@kernel
def bias_with_tail(b):
    return b.build(b.op("Add", b.input("x", [37, 75]), b.input("bias", [75]), name="y"))


@kernel
def transpose_half(b):
    x = b.op("Cast", b.input("x", [70, 90]), dst_type="float16")
    return b.build(b.op("Transpose", x, perm=[1, 0], name="y"))


@kernel
def squares_by_row(b):
    x = b.input("x", [24, 300])
    return b.build(total(b, b.op("Mul", x, x), [1], name="y"))


@kernel
def atomic_columns(b):
    summed = total(b, b.input("x", [1200, 64]), [0], enable_atomic_add=True)
    return b.build(assigned(b, b.input("sums", [64]), summed))


@kernel
def idle_columns(b):
    summed = total(b, b.input("x", [600, 168]), [0], enable_atomic_add=True)
    return b.build(assigned(b, b.input("sums", [168]), summed))


@kernel
def stitched_rows(b):
    x, g = b.input("x", [16, 256]), b.input("g", [16, 256])
    dot = total(b, b.op("Mul", x, g), [1], keep_dims=True, name="dot")
    built = b.build(b.op("Mul", x, b.op("Sub", g, dot), name="y"))
    return replace(built, stitched=("dot",))


@kernel
def centred_rows(b):
    x = b.input("x", [50, 32])
    summed = total(b, x, [1], keep_dims=True)
    return b.build(b.op("Sub", x, summed, name="y"))


@kernel
def two_groups(b):
    summed = total(b, b.input("x", [8, 40]), [1], name="sums")
    doubled = b.op("Mul", b.input("z", [4096], "float16"), 2.0, name="y")
    return replace(b.build(summed, doubled), segments=(("sums",), ("y",)))


@kernel
def padded(b):
    return b.build(
        b.op("PadAkg", b.input("x", [6, 29]), head=[1, 3], tail=[0, 2], pad_val=0, name="y")
    )


@kernel
def any_nan(b):
    found = b.op("ElemAny", b.op("IsNan", b.input("x", [2048])), dst_type="float32")
    return b.build(assigned(b, b.input("flag", [1]), found))


@kernel
def times_zero(b):
    return b.build(
        b.op("Add", b.op("Mul", b.input("x", [512]), 0.0), b.input("z", [512]), name="y")
    )


@kernel
def rows_by_condition(b):
    operands = b.input("c", [6], "bool"), b.input("x", [6, 6]), b.input("z", [6, 6])
    return b.build(b.op("Select", *operands, name="y"))


@kernel
def long_vectors(b):
    return b.build(b.op("Add", b.input("x", [8, 512], "int64"), 5, name="y"))


@kernel
def one_step(b):
    return b.build(
        b.op("Neg", sliced(b, b.input("x", [32, 3, 256]), [0, 1, 0], [32, 2, 256], 2), name="y")
    )


@kernel
def all_blocks_repeat(b):
    rows = b.op("Reshape", b.input("x", [45000, 64], "float16"), shape=[45000, 1, 64])
    tiled = b.op("RealDiv", b.op("BroadcastTo", rows, shape=[45000, 40, 64]), 4.0)
    wide = b.op("Cast", tiled, dst_type="float32")
    return b.build(b.op("Add", wide, b.input("z", [45000, 40, 64]), name="y"))


# AKG's code for the rest is wrong.


@kernel
def pad_of_bytes(b):
    x = b.input("x", [5, 21], "int8")
    return b.build(b.op("PadAkg", x, head=[0, 2], tail=[0, 0], pad_val=0, name="y"))


@kernel
def round_to_float(b):
    built = b.build(b.op("Round", b.input("x", [12]), name="y"))
    y = replace(built.outputs[0], dtype=FLOAT32)
    return replace(built, outputs=(y,), ops=(replace(built.ops[0], outputs=(y,)),))


@kernel
def skipped_sum(b):
    built = b.build(b.op("Neg", b.input("x", [3, 2]), name="y"))
    attrs = {"axis": [], "keep_dims": False, "skip_mode": True}
    return replace(built, ops=(replace(built.ops[0], name="ReduceSum", attrs=attrs),))


@kernel
def shift_in_place(b):
    x = b.input("x", [48, 256])
    moved = b.op("PadAkg", sliced(b, x, [0, 0], [47, 256]), head=[1, 0], tail=[0, 0], pad_val=0)
    return b.build(assigned(b, x, moved))


@kernel
def product_with_bias(b):
    a, w = b.input("a", [256, 64], "float16"), b.input("w", [128, 64], "float16")
    formats = dict.fromkeys(("left_format", "right_format"), "DefaultFormat")
    product = b.op(
        "MatMul", a, w, transpose_a=False, transpose_b=True, dst_type="float16", **formats
    )
    return b.build(b.op("Add", product, b.input("bias", [128], "float16"), name="y"))


@kernel
def sum_of_itself(b):
    norm = total(b, b.input("x", [640]), [0], name="norm")
    step = b.op("RealDiv", b.input("g", [640]), b.op("Maximum", norm, 1.0))
    m, v, p = (b.input(name, [640]) for name in "mvp")
    new_m = b.op("Add", b.op("Mul", m, 0.5), step)
    new_v = b.op("Add", b.op("Mul", v, 0.5), b.op("Mul", step, step))
    new_p = b.op("Sub", p, b.op("RealDiv", new_m, b.op("Sqrt", new_v)))
    built = b.build(assigned(b, p, new_p), assigned(b, m, new_m), assigned(b, v, new_v))
    return replace(built, stitched=("norm",))


@kernel
def segment_sum(b):
    x, ids = b.input("x", [512, 8]), b.input("ids", [512], "int32")
    return b.build(b.op("UnsortedSegmentSum", x, ids, num_segments=16, name="y"))


@kernel
def segment_sum_in_place(b):
    x, ids = b.input("x", [512, 8]), b.input("ids", [512], "int32")
    sums = b.op("UnsortedSegmentSum", x, ids, num_segments=16)
    return b.build(b.op("InplaceAssign", b.input("y", [16, 8]), sums, sums, fake_output=True))


@kernel
def scatter_add(b):
    x, ids = b.input("x", [16, 8]), b.input("ids", [512, 1], "int32")
    return b.build(b.op("TensorScatterAdd", x, ids, b.input("updates", [512, 8]), name="y"))


def main():
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[2:] or KERNELS:
        made = KERNELS[name](Builder(name))
        with Akg(sys.argv[1], 600).compile(made) as compiled:
            assert not compiled.error, (name, compiled.error)
            prelude, entry, rest = compiled.source.partition('extern "C"')
            includes = dict.fromkeys(
                n for n in prelude.splitlines(True) if n.startswith("#include")
            )
            (FOLDER / f"{name}.cu").write_text("".join([*includes, entry, rest]).rstrip() + "\n")
            meta = json.loads(
                meta_file(Dump(compiled.folder, compiled.name, ()), ".json").read_text()
            )
            del meta["sha256"]
            (FOLDER / f"{name}.json").write_text(json.dumps(meta) + "\n")
            (FOLDER / f"{name}.info").write_text(json.dumps(json.loads(akgfix.dumps(made))) + "\n")


if __name__ == "__main__":
    main()
