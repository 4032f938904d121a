"""A kernel with symbols takes the way of its static twin."""

from dataclasses import replace

import numpy as np
import pytest

import akgfix
from akgfix import Builder
from akgfix.ir.index import Var
from akgfix.mapping.schedule import Unravel, global_tensors
from akgfix.passes.pipeline import mapped_for
from akgfix.runtime.backends import runner_for
from akgfix.testing.proofs import prove_code
from akgfix.testing.traits import traits_of
from tests.graphs import dynamic_kernel
from tests.support import ROOT, own_mapped, own_plan

SOFTMAX = akgfix.load(ROOT / "tests" / "kernels" / "dynamic_softmax.json")


def built(shape, *steps):
    b = Builder("k")
    x = b.input("x", shape)
    for name, attrs in steps:
        x = b.op(name, x, **attrs)
    return b.build(x)


def stepping():
    b = Builder("k")
    step, x = b.input("step", [1]), b.input("x", ["a", "b"])
    scaled = b.op("Mul", b.op("Add", x, b.input("w", ["b"])), step)
    return b.build(scaled, b.assign(step, b.op("Neg", step)))


TRANSPOSE = built(["a", "b", "c"], ("Transpose", {"perm": [0, 2, 1]}))
KERNELS = {
    "softmax": SOFTMAX,
    "transpose": TRANSPOSE,
    "columns": built(["n", 64], ("ReduceSum", {"axis": [0]})),
    "symbolic columns": built(["n", "m"], ("ReduceSum", {"axis": [0]})),
    "middle": built(["a", "b", "c"], ("ReduceMax", {"axis": [1]})),
    "a scalar that all read is updated": stepping(),
}


@pytest.mark.cc
@pytest.mark.parametrize(("target", "backend"), [("avx2", "c"), ("cuda", "cuda")])
@pytest.mark.parametrize("name", KERNELS)
def test_it_is_proved_for_all_sizes_and_matches(name, target, backend):
    verdict = akgfix.verify(KERNELS[name], target=target, backend=backend, memory=16)
    assert (verdict.proof.status, verdict.execution.status) == ("proved", "match")


@pytest.mark.parametrize("name", KERNELS)
def test_on_a_gpu_it_takes_one_launch(name):
    assert len(own_mapped(KERNELS[name], "cuda").launches) == 1


@pytest.mark.parametrize("target", ["avx2", "cuda"])
def test_it_is_fused_and_tiled(target):
    (launch,) = own_mapped(SOFTMAX, target=target).launches
    assert len(global_tensors(launch.body)) == 2
    tile = "shared memory" if target == "cuda" else "transposing in registers"
    assert tile in traits_of(own_mapped(TRANSPOSE, target=target))


@pytest.mark.cc
def test_a_long_sum_is_done_in_parts():
    """The sizes that `verify` tries are too small for these."""
    kernel, x = KERNELS["columns"], np.arange(9001 * 64, dtype="f").reshape(9001, 64) % 7
    for target in ("avx2", "cuda"):
        plan = own_plan(kernel, target=target)
        assert plan.stages[0].parts > 1
        (total,) = runner_for(plan, "k").at({"n": 9001}).run({"x": x}, kernel.outputs)[0].values()
        assert (total == x.sum(0)).all()


@pytest.mark.parametrize("fault", ["a block too few", "a shifted box"])
def test_blocks_that_isl_cannot_number_must_still_cover_their_box(fault):
    plan = own_plan(TRANSPOSE, "cuda")
    mapped = mapped_for(plan)
    (launch,) = mapped.launches
    (box,), (block,) = launch.body, launch.blocks
    assert isinstance(box, Unravel)
    if fault == "a block too few":
        launch = replace(launch, blocks=(Var(block.name, block.extent - 1),))
    else:
        launch = replace(launch, body=(replace(box, number=box.number + 1),))
    assert prove_code(plan, replace(mapped, launches=(launch,))).status == "refuted"


@pytest.mark.cc
@pytest.mark.parametrize("seed", [7700028, 7700296])
def test_a_launch_or_an_extent_that_may_be_empty(seed):
    verdict = akgfix.verify(dynamic_kernel(seed), backend="cuda", memory=8)
    assert (verdict.proof.status, verdict.execution.agreed) == ("proved", True)
