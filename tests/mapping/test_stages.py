"""The fast strategies: what they fuse, how they share it out, and that all of it is proved."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

import akgfix
from akgfix import Builder
from akgfix.codegen.cuda import cuda_source
from akgfix.codegen.shuffles import transposition
from akgfix.ir.index import Var
from akgfix.mapping import schedule
from akgfix.mapping.schedule import Barrier, Item, Last, Loop
from akgfix.ops import observable
from akgfix.ops.arguments import accumulators
from akgfix.passes.pipeline import mapped_for
from akgfix.prove.prover import prove
from akgfix.prove.verdict import Subject
from akgfix.runtime.backends import runner_of
from akgfix.runtime.host import FaultError
from akgfix.testing.inputs import sample
from akgfix.testing.proofs import prove_code
from tests.graphs import network_piece, seeds
from tests.support import compare, fixture, nodes_of, own_plan

pytestmark = pytest.mark.cc
BACK_ENDS = ["c", "cuda", pytest.param("gpu", marks=pytest.mark.gpu)]


def mapped(kernel, backend, zeroed=()):
    return mapped_for(own_plan(kernel, "none", "avx2" if backend == "c" else "cuda", zeroed))


def mismatch(kernel, schedule, backend):
    inputs, expected = sample(kernel, 0)
    runner = runner_of(schedule, "k", "cpu" if backend == "c" else "gpu")
    return compare(kernel, inputs, expected, runner.run(inputs, observable(kernel))[0])


def is_sound(kernel, backend, zeroed=()):
    plan = own_plan(kernel, "none", "avx2" if backend == "c" else "cuda", zeroed)
    proof = prove_code(plan, schedule := mapped_for(plan))
    assert (proof.status, proof.witnesses, proof.doubts) == ("proved", (), ())
    assert not mismatch(kernel, schedule, backend)
    return schedule


@pytest.mark.parametrize("backend", BACK_ENDS)
@settings(max_examples=settings().max_examples // 2)
@given(seeds)
def test_random_pieces_of_networks(backend, seed):
    is_sound(network_piece(seed), backend)


def sums(shape, axis, then=None, **attrs):
    b = Builder("k")
    x = b.input("x", shape)
    total = b.op("ReduceSum", x, axis=axis, keep_dims=True, name="total", **attrs)
    return b.build(then(b, x, total) if then else total)


def assigned(b, _x, total):
    return b.op("Assign", b.input("cleared", total.shape), total)


ONE_LAUNCH = {
    "rows": sums([300, 200], [1]),
    "columns": sums([3000, 100], [0]),
    "channels": sums([40, 3, 1001], [0, 2]),
    "everything": sums([1 << 19], [0]),
    "centred rows": sums([70, 1000], [1], lambda b, x, total: b.op("Sub", x, total)),
    "centred columns": sums([100, 520], [0], lambda b, x, total: b.op("Sub", x, total)),
    "a norm of column sums": sums(
        [2000, 64], [0], lambda b, _, total: b.op("ReduceMax", total, axis=[0, 1])
    ),
}


@pytest.mark.parametrize("backend", BACK_ENDS)
@pytest.mark.parametrize("name", ONE_LAUNCH)
def test_reductions_take_one_launch(name, backend):
    launches = is_sound(ONE_LAUNCH[name], backend).launches
    assert backend == "c" or len(launches) == 1


@pytest.mark.parametrize("backend", BACK_ENDS[1:])
def test_blocks_add_atomically_only_to_what_the_caller_clears(backend):
    kernel = replace(k := sums([3000, 100], [0], assigned, enable_atomic_add=True), outputs=())
    assert accumulators(k) == {"cleared"}
    promised, plain = is_sound(kernel, backend, {"cleared"}), is_sound(kernel, backend)
    source = cuda_source(promised, "k")
    assert (source.atomic, len(source.launches), nodes_of(promised, Last)) == (True, 1, [])
    assert nodes_of(plain, Last) and not cuda_source(plain, "k").atomic


@pytest.mark.parametrize("backend", BACK_ENDS[1:])
def test_a_scalar_is_updated_once_all_have_read_it(backend):
    b = Builder("k")
    step = b.input("step", [1])
    kernel = b.build(b.op("Mul", b.input("x", [9000]), step), b.assign(step, b.op("Neg", step)))
    schedule = is_sound(kernel, backend)
    assert (len(schedule.launches), len(nodes_of(schedule, Last))) == (1, 1)


@pytest.mark.parametrize("backend", BACK_ENDS)
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "float64"])
def test_transposes_go_through_a_tile(dtype, backend):
    b = Builder("k")
    schedule = is_sound(
        b.build(b.op("Transpose", b.input("x", [2, 169, 136], dtype), perm=[0, 2, 1])), backend
    )
    assert any(item.transfer for item in nodes_of(schedule, Item))


@pytest.mark.parametrize(("side", "size"), [(2, 8), (4, 8), (4, 4), (8, 4), (8, 2), (8, 1), (8, 8)])
def test_the_shuffles_transpose(side, size):
    block = rows = np.arange(side * side).reshape(side, side)
    for shuffles in transposition(side, size):
        rows = np.array([np.concatenate([rows[a], rows[b]])[picks] for a, b, picks in shuffles])
    assert (rows == block.T).all()


@pytest.mark.parametrize("backend", ["c", "cuda"])
def test_filters_that_read_one_input_read_it_once(backend):
    b = Builder("k")
    x = b.input("x", [64, 256])
    kernel = b.build(b.op("Neg", x), b.op("ReduceSum", x, axis=[1]), b.op("Abs", x))
    assert len(akgfix.analyze(kernel).filters) == 3
    loops = [loop for loop in nodes_of(mapped(kernel, backend), Loop) if loop.kind == "lanes"]
    readers = [{i.statement.name for i in loop.body if not i.transfer} for loop in loops]
    assert {len(names) for names in readers if names} == {3}


@pytest.mark.parametrize("backend", ["c", "cuda"])
def test_a_softmax_keeps_its_temporaries_out_of_memory(backend):
    (launch,) = mapped(fixture("softmax"), backend).launches
    assert schedule.global_tensors(launch.body).keys() == {"x", "y"}


def test_threads_follow_memory_where_the_plan_has_lanes_on_a_small_operand():
    b = Builder("k")
    x, scale, shift = (b.input("x", shape) for shape in ([9, 32, 49], [32, 1], [32, 1]))
    kernel = b.build(b.op("Add", b.op("Mul", x, scale), b.op("Mul", shift, b.input("z", [32, 1]))))
    widest = max(nodes_of(mapped(kernel, "cuda"), Item), key=lambda i: i.widths[-1])
    assert widest.widths[-1] == 4


@pytest.mark.parametrize("name", ["Exp", "Tanh"])
def test_our_own_functions_over_all_floats(name):
    bits = np.arange(0, 1 << 32, 8191, dtype=np.uint32)[: 1 << 19].view(np.float32)
    x = np.concatenate(
        [np.float32([np.inf, -np.inf, np.nan, -0.0, 88.72, 88.73, -103.9, 44.3] * 4), bits]
    )
    b = Builder("k", "cpu")
    kernel = b.build(b.op(name, b.input("x", x.shape), name="y"))
    with np.errstate(all="ignore"):
        exact = getattr(np, name.lower())(x.astype(np.float64))
        rounded, got = (
            exact.astype(np.float32),
            akgfix.run(kernel, {"x": x}, backend="c", target="avx2")["y"],
        )
        ulps = np.abs(got - exact) / np.spacing(np.abs(rounded))
    is_finite = np.isfinite(rounded)
    assert np.array_equal(got[~is_finite], rounded[~is_finite], equal_nan=True)
    assert (np.signbit(got) == np.signbit(rounded))[is_finite].all()
    assert ulps[is_finite].max() < 2


@pytest.mark.parametrize("backend", BACK_ENDS)
def test_equal_terms_do_not_drift(backend):
    """In float32 from first to last, this sum would be off by a thousandth."""
    kernel, x = sums([1 << 20], [0]), np.full(1 << 20, 0.1, "f")
    runner = runner_of(mapped(kernel, backend), "k", "cpu" if backend == "c" else "gpu")
    (total,) = runner.run({"x": x}, kernel.outputs)[0].values()
    assert total == pytest.approx(x.sum(dtype="d"), rel=1e-6)


# What goes wrong without the last block, or without a barrier, must show


def _with_last(change):
    original = mapped(sums([1 << 15], [0]), "cuda")
    (launch,) = original.launches
    *ranges, last = launch.body
    return replace(original, launches=(replace(launch, body=change(tuple(ranges), last)),))


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda ranges, last: (*ranges, last), "proved"),
        (lambda ranges, last: (*ranges, replace(last, size=last.size - 1)), "refuted"),
        (lambda ranges, last: (*ranges, replace(last, first=1, size=last.size - 1)), "refuted"),
        (lambda ranges, last: (*ranges, replace(last, group=Var("_c", 2), size=1)), "refuted"),
    ],
)
def test_the_last_block_sees_only_its_group(change, status):
    changed = _with_last(change)
    assert prove(changed.program, changed, Subject.CUDA).status == status
    if status == "refuted":
        with pytest.raises(FaultError, match="race"):
            mismatch(sums([1 << 15], [0]), changed, "cuda")


def test_work_after_a_last_block_is_not_proved():
    changed = _with_last(lambda ranges, last: (last, *ranges))
    assert prove(changed.program, changed, Subject.CUDA).status != "proved"


def test_the_emulator_finds_a_lost_barrier():
    kernel = ONE_LAUNCH["rows"]
    runner = runner_of(schedule := mapped(kernel, "cuda"), "k", "gpu")
    assert nodes_of(schedule, Barrier)
    head, _, tail = runner.source.text.rpartition("__syncthreads();")
    broken = replace(runner, source=replace(runner.source, text=head + tail))
    with pytest.raises(FaultError, match="race"):
        broken.run(sample(kernel, 0)[0], ())
