"""NVIDIA's compiler moves no access to a written buffer across a barrier in our CUDA."""

import os
import random
import re

import pytest

import akgfix
from akgfix import Builder
from akgfix.codegen.cuda import cuda_source
from tests.graphs import random_kernel
from tests.ptx import phases
from tests.support import own_mapped

pytest.importorskip("cuda.bindings", reason="the cuda extra is not installed")
COUNT = int(os.environ.get("AKGFIX_EXAMPLES", 0))
# With no promise about aliases, and a barrier that may change any memory, nothing can move.
IN_ORDER = (
    '#define __restrict__\n#define __syncthreads() asm volatile("bar.sync 0;" ::: "memory")\n'
)


def source_of(kernel):
    return cuda_source(own_mapped(kernel, "cuda"), "k")


def moved(source, text=None):
    """The loads that the compiler has made before or after their barrier, or has left out."""
    from akgfix.runtime.driver import compiled

    ptx, right = (
        compiled(t, "compute_80").decode() for t in (text or source.text, IN_ORDER + source.text)
    )
    found = set()
    for launch in (launch for launch in source.launches if launch.has_barriers):
        found |= {a for a in phases(ptx, launch) ^ phases(right, launch) if a[1] == "ld"}
    return found


def normalized(shape, axis, reduction="ReduceSum", dtype="float32"):
    """The sum is a result, so its readers take it from global memory."""
    b = Builder("k")
    x = b.input("x", shape, dtype)
    total = b.op(reduction, x, axis=[axis], keep_dims=True)
    return b.build(total, b.op("RealDiv", x, total))


def test_the_promise_of_no_aliases_does_move_a_load():
    source = source_of(normalized([64, 1024], 1))
    assert moved(source, re.sub(r"(\n    float \*)(t\d)", r"\1__restrict__ \2", source.text))


@pytest.mark.parametrize(
    "case",
    [([64, 1024], 1), ([512, 96], 0), ([3, 40000], 1), ([32, 500], 1, "ReduceMax", "float16")],
    ids=str,
)
def test_a_result_that_is_read_again(case):
    source = source_of(normalized(*case))
    assert any(launch.has_barriers for launch in source.launches)
    assert not moved(source)


def with_barriers(kernels, count):
    sources = (source_of(kernel) for kernel in kernels if not kernel.symbols)
    waiting = (source for source in sources if any(x.has_barriers for x in source.launches))
    return [source for _, source in zip(range(count), waiting, strict=False)]


def test_random_graphs():
    sources = with_barriers((random_kernel(seed, "cuda") for seed in range(10**6)), COUNT or 8)
    assert [source.text for source in sources if moved(source)] == []


@pytest.mark.corpus
def test_real_kernels(corpus):
    paths = sorted(corpus.rglob("*.info"))
    random.Random(0).shuffle(paths)
    sources = with_barriers(map(akgfix.load, paths), COUNT or 100)
    print(f"{len(sources)} kernels with barriers")
    assert sources
    assert [source.text[:60] for source in sources if moved(source)] == []
