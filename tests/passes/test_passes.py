"""What each pass marks, and what it leaves."""

import pytest

from akgfix import Builder
from akgfix.mapping.schedule import Item, Loop, allocated
from tests.support import fixture, nodes_of, own_mapped


def total(shape, axis, name="ReduceSum"):
    b = Builder("k")
    return b.build(b.op(name, b.input("x", shape), axis=axis))


def accumulators(kernel):
    mapped = own_mapped(kernel, target="avx2")
    tensors = (tensor for launch in mapped.launches for tensor in allocated(launch.body))
    return {(tensor.name.partition("_")[0], tensor.dtype.name) for tensor in tensors}


@pytest.mark.parametrize(
    ("kernel", "short", "long"),
    [
        (total([64, 128], [1]), "float32", "float32"),
        (total([64, 8192], [1]), "float32", "float64"),
        (total([4096, 16], [0]), "float32", "float64"),
        (total([64, "n"], [1]), "float32", "float64"),
        (total([64, 128], [1], "ReduceProd"), "float64", "float64"),
    ],
)
def test_an_accumulator_is_narrow_only_where_few_additions_pass_it(kernel, short, long):
    assert accumulators(kernel) == {("sum", short), ("total", long)}


def negated_twice(shape, dtype="float32"):
    b = Builder("k")
    y = b.op("Neg", b.input("x", shape, dtype), name="y")
    return b.build(y, b.op("Exp", y, name="z"))


def test_a_value_that_was_just_stored_is_forwarded():
    first, second = nodes_of(own_mapped(negated_twice([64]), target="avx2"), Item)
    assert (first.waits, first.forwarded, second.waits, second.forwarded) == (
        True,
        set(),
        False,
        {0},
    )


@pytest.mark.parametrize(("size", "streamed"), [(1 << 16, set()), (1 << 22, {"y", "z"})])
def test_only_large_results_are_streamed(size, streamed):
    found = nodes_of(own_mapped(negated_twice([size]), target="avx2"), Item)
    assert {item.write.tensor.name for item in found if item.streams} == streamed


def test_halves_keep_their_lanes_in_registers_of_floats():
    mapped = own_mapped(negated_twice([1024], "float16"), target="avx2")
    (loop,) = (loop for loop in nodes_of(mapped, Loop) if loop.kind == "lanes")
    assert (loop.register, {(item.lanes, *item.widths) for item in loop.body}) == (8, {(16,) * 3})


def test_the_rounds_of_nms_end_early_and_those_of_a_recurrence_do_not():
    assert any(loop.exits for loop in nodes_of(own_mapped(fixture("nms"), "c"), Loop))
    loops = nodes_of(own_mapped(fixture("triangular_solve"), "c"), Loop)
    assert any(loop.in_order for loop in loops) and not any(loop.exits for loop in loops)
