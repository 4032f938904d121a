"""Kernels whose CPU loops the tests prove.

`python -m tests.loops.build MINDSPORE` compiles them with that interpreter, and keeps their last
loops, the lines that name the arguments, and the constants of the LLVM code.
"""

import json
import sys
from pathlib import Path

import akgfix
from akgfix.akg.compiler.runner import Akg
from tests.targets import constants_of, on_cpu, product, transposed

FOLDER = Path(__file__).parent
KERNELS = {
    "transpose": lambda: transposed([32, 48]),
    "transpose_and_reshape": lambda: transposed([32, 48], reshaped=True),
    "double_transpose": lambda: transposed([16, 16], "float64"),
    "product": lambda: product("float32"),
}


def kernel(make):
    def built():
        b = on_cpu(make.__name__)
        return b.build(make(b))

    KERNELS[make.__name__] = built


@kernel
def scaled_difference(b):
    x, z = b.input("x", [300, 259]), b.input("z", [259])
    return b.op("Mul", b.op("Sub", x, z), 0.7978845834732056, name="y")


@kernel
def whole_part(b):
    quotient = b.op("RealDiv", b.input("x", [64]), 41.0)
    return b.op("Cast", quotient, dst_type="int32", name="y")


@kernel
def compensation(b):
    s, t = b.input("s", [64]), b.input("t", [64])
    return b.op("Sub", b.op("Sub", b.op("Add", s, t), s), t, name="y")


@kernel
def softplus(b):
    return b.op("Log", b.op("Add", b.op("Exp", b.input("x", [64])), 1.0), name="y")


@kernel
def squashed(b):
    return b.op("Maximum", b.op("Tanh", b.input("x", [64])), 0.1, name="y")


@kernel
def row_squares(b):
    x = b.input("x", [96, 1003])
    return b.op("ReduceSum", b.op("Mul", x, x), axis=[1], keep_dims=False, name="y")


@kernel
def row_maxima(b):
    return b.op("ReduceMax", b.input("x", [16, 200]), axis=[1], keep_dims=False, name="y")


@kernel
def long_half_sum(b):
    return b.op(
        "ReduceSum", b.input("x", [5000, 8], "float16"), axis=[0], keep_dims=False, name="y"
    )


@kernel
def short_half_sum(b):
    return b.op("ReduceSum", b.input("x", [6, 8], "float16"), axis=[0], keep_dims=False, name="y")


@kernel
def masked(b):
    x, ids = b.input("x", [64]), b.input("ids", [64], "int32")
    return b.op("Select", b.op("NotEqual", ids, 3), x, b.op("Neg", x), name="y")


def main():
    for name, make in KERNELS.items():
        with Akg(sys.argv[1]).compile(made := make()) as compiled:
            assert not compiled.error, (name, compiled.error)
            loops, header, llvm = (
                next(compiled.folder.glob(pattern)).read_text()
                for pattern in ("*/*_VectorizeLoop.cc", "*/*_MakeAPI.cc", "*/*.ll")
            )
            naming = (x for x in header.splitlines(True) if "num_args" in x or ", 0, 1):" in x)
            (FOLDER / f"{name}.cc").write_text(loops)
            (FOLDER / f"{name}.api").write_text("".join(naming))
            (FOLDER / f"{name}.ll").write_text(constants_of(llvm))
            (FOLDER / f"{name}.info").write_text(json.dumps(json.loads(akgfix.dumps(made))) + "\n")


if __name__ == "__main__":
    main()
