"""Kernels for CPU and Ascend.

`python -m tests.targets MINDSPORE ASCEND` compiles some with those two interpreters, and keeps what
the audit reads of their dumps in tests/dumps.
"""

import re
import shutil
import sys
from dataclasses import replace

import akgfix
from akgfix import Builder
from akgfix.akg.compiler.runner import Akg
from tests.support import DUMPS, fixture

X86 = {"arch": "x86_64", "system": "linux", "feature": "avx", "cpu": "core-avx2"}
KEPT = ("InitSchedule", "ComputeSchedule", "UnGroupStatements", "ScheduleOps")
KEPT_FOR = {
    "cpu": ("AutoPoly", "MatrixTranspose", "VectorizeLoop", "MakeAPI"),
    "aicore": ("SinkIfStmt", "SplitTail", "NpuInferenceAdapter"),
}
ONLY_NAMED = (
    "DecorateDeviceScope",
    "CpuMemoryManager",
    "SinkLastAxis",
    "GroupStatements",
)


def on_cpu(name):
    return Builder(name, "cpu", X86)


def transposed(shape, dtype="float32", perm=(1, 0), reshaped=False):
    b = on_cpu("transposed")
    y = b.op("Transpose", b.input("x", shape, dtype), perm=list(perm), name="y")
    return b.build(y, *([b.op("Reshape", y, shape=[y.size], name="flat")] if reshaped else []))


def product(dtype, transpose_a=False, batch=()):
    b = on_cpu("product")
    x, w = b.input("x", [*batch, 40, 40], dtype), b.input("w", [*batch, 40, 56], dtype)
    attrs = {"transpose_a": transpose_a, "transpose_b": False, "dst_type": dtype}
    return b.build(b.op("BatchMatMul" if batch else "MatMul", x, w, name="y", **attrs))


def scalar_and_reader(process="cpu"):
    b = Builder("scalar_and_reader", process, X86 if process == "cpu" else {})
    rate = b.op("Add", b.input("step", [1]), 1.0, name="rate")
    y = b.op("Mul", b.input("x", [1 << 17]), rate, name="y")
    return b.build(rate, y, b.op("Neg", b.input("other", [96, 256]), name="z"))


def add_beside(sibling, shape, first=False, target_info=None):
    """An Add of 2^20 elements, and a Mul or a ReduceSum that has nothing to do with it."""
    b = Builder("add_beside", "aicore", target_info)

    def other():
        u = b.input("u", shape)
        if sibling == "ReduceSum":
            return b.op(sibling, u, axis=[1], keep_dims=False, name="z")
        return b.op(sibling, u, b.input("v", shape), name="z")

    earlier = [other()] if first else []
    y = b.op("Add", b.input("a", [1 << 20]), b.input("b", [1 << 20]), name="y")
    return b.build(*earlier, y, *([other()] if sibling and not first else []))


def pr778(process):
    return replace(fixture("pr778"), process=process, target_info={})


def ascend_transpose():
    b = Builder("ascend_transpose", "aicore")
    return b.build(b.op("Transpose", b.input("x", [300, 700]), perm=[1, 0], name="y"))


def ascend_softmax():
    """In float16, where AKG groups its statements."""
    b = Builder("ascend_softmax", "aicore")
    x, along = b.input("x", [2048, 96], "float16"), {"axis": [1], "keep_dims": True}
    e = b.op("Exp", b.op("Sub", x, b.op("ReduceMax", x, **along)))
    return b.build(b.op("RealDiv", e, b.op("ReduceSum", e, **along), name="y"))


def constants_of(llvm):
    """All that the proof reads of it."""
    numbers = re.findall(r"\b0x[0-9A-F]{16}\b|\b\d\.\d{6}e[+-]\d+\b|\bi32 -?\d{7,10}\b", llvm)
    return "".join(f"{number}\n" for number in sorted(set(numbers)))


def keep(python, name, kernel):
    with Akg(python).compile(kernel) as compiled:
        root, folder = compiled.folder, DUMPS / name
        shutil.rmtree(folder, ignore_errors=True)
        passes = [*KEPT, *KEPT_FOR[kernel.process]]
        for path in root.glob("*/**/*.*"):
            step, copy = path.stem.partition("_")[2], folder / path.relative_to(root)
            is_log = path.name in ("scop.log", "composite.log")
            if step in (*passes, *ONLY_NAMED) or is_log or path.suffix == ".json":
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(b"" if step in ONLY_NAMED else path.read_bytes())
        (folder / "akg_kernel_meta").mkdir(exist_ok=True)
        for path in root.glob("*/*.ll"):
            (folder / path.relative_to(root)).write_text(constants_of(path.read_text()))
        info = folder / "akg_kernel_meta" / f"{compiled.name}.info"
        akgfix.save(replace(kernel, name=compiled.name), info)


if __name__ == "__main__":
    cpu, ascend = sys.argv[1:]
    keep(cpu, "cpu-scalar-and-reader", scalar_and_reader())
    keep(cpu, "cpu-half-transpose", transposed([32, 48], "float16"))
    keep(ascend, "ascend-scalar-sibling", add_beside("Mul", [1]))
    keep(ascend, "ascend-small-sibling", add_beside("Mul", [64]))
    keep(ascend, "ascend-pr778", pr778("aicore"))
    keep(ascend, "ascend-softmax", ascend_softmax())
    keep(ascend, "ascend-groups", akgfix.fix(add_beside("Mul", [1])).kernel)
    keep(ascend, "ascend-910b", add_beside("", [], target_info={"arch": "Ascend910B2"}))
    keep(ascend, "ascend-transpose", ascend_transpose())
