"""The prover takes its specification from the kernel, and judges the marks of the passes."""

from dataclasses import replace

import pytest

import akgfix
from akgfix import Builder, UnsupportedError
from akgfix.codegen.c import c_source
from akgfix.ir.expr import Const
from akgfix.ir.index import Var
from akgfix.mapping.edits import in_each_launch, transformed, with_items
from akgfix.mapping.schedule import If, Item, Last, Loop
from akgfix.passes.pipeline import mapped_for
from akgfix.poly import late_inline
from akgfix.testing.proofs import prove_code
from tests.support import fixture, own_plan


def with_a_temporary():
    """A MatMul keeps the other operators from being inlined, so that the planner does it."""
    b = Builder("k")
    x = b.op("MatMul", b.input("a", [8, 8]), b.input("b", [8, 8]))
    return b.build(b.op("Neg", b.op("Add", b.op("Abs", x), b.input("w", [8]))))


def shifted(value_at):
    def wrong(producer, load):
        return value_at(producer, replace(load, point=load.point[::-1]))

    return wrong


@pytest.mark.cc
@pytest.mark.parametrize(
    ("inliner", "proof", "run"),
    [
        (lambda real: real, "proved", "match"),
        (lambda _: lambda _, load: Const(0.0, load.dtype), "unknown", "mismatch"),
        (shifted, "unknown", "mismatch"),
    ],
)
def test_a_wrong_inlining_is_not_proved(inliner, proof, run, monkeypatch):
    monkeypatch.setattr(late_inline, "_value_at", inliner(late_inline._value_at))
    verdict = akgfix.verify(with_a_temporary())
    assert verdict.analysis.plan.inlined
    assert (verdict.proof.status, verdict.execution.status) == (proof, run)
    assert proof == "proved" or "departs from the kernel" in verdict.proof.reason


def test_nor_is_code_that_leaves_a_statement_out():
    plan = own_plan(fixture("sibling_filter_with_wider_dtype"))
    first, second = plan.program.statements
    stages = tuple(s for s in plan.stages if second not in s.nest.statements)
    lazy = replace(plan, stages=stages, program=replace(plan.program, statements=(first,)))
    assert "S1 is left out" in prove_code(plan, mapped_for(lazy)).reason


def recurrence():
    source = (
        "def f(p):\n for i in range(6):\n  p[i + 1] = p[i] + 1\n  p[i] = p[i + 2] * 3\n return p"
    )
    b = Builder("k")
    return b.build(*b.ops("Custom", b.input("p", [8], "int32"), func_source_str=source))


@pytest.mark.parametrize(
    ("kernel", "kind", "marks", "reason"),
    [
        (recurrence(), Item, {"forwarded": frozenset([0])}, "takes a value of"),
        (recurrence(), Item, {"waits": True}, "while a store to it waits"),
        (fixture("pad_by_two"), Item, {"waits": True}, "waits for nothing"),
        (recurrence(), Loop, {"exits": True}, "may end while it has work left"),
        (fixture("pad_by_two"), Loop, {"shuffles": True}, "is no transposition"),
        (fixture("pad_by_two"), Loop, {"register": 3}, "cannot hold the lanes"),
    ],
)
def test_a_wrong_mark_is_not_proved(kernel, kind, marks, reason):
    plan = own_plan(kernel, "c")

    def marked(node):
        return (replace(node, **marks) if isinstance(node, kind) else node,)

    mapped = mapped_for(plan)
    assert prove_code(plan, mapped).status == "proved"
    wrong = in_each_launch(mapped, lambda body: transformed(body, marked))
    assert reason in prove_code(plan, wrong).reason


def test_nor_are_indices_that_are_too_narrow():
    plan = own_plan(fixture("more_than_int32_elements"))
    assert "32 bits" in prove_code(plan, replace(mapped_for(plan), index_bits=32)).reason


def after(change, kernel, backend="c", target=None):
    """The proof of our own schedule, with each node changed."""
    plan = own_plan(kernel, backend, target)
    return prove_code(plan, in_each_launch(mapped_for(plan), lambda b: transformed(b, change)))


def test_nor_is_a_loop_that_hides_another():
    """Each term would be added several times."""

    def twice(node):
        is_sum = isinstance(node, Loop) and node.kind == "serial"
        return (replace(node, body=(node,)) if is_sum else node,)

    assert "two nested loops are named" in after(twice, fixture("row_sum")).reason


def test_nor_is_a_last_block_that_asks_which_block_it_is():
    def only_if_first(node):
        if not isinstance(node, Last):
            return (node,)
        is_first = node.group.index * node.size + node.first - Var("_b0", node.end).index
        return (replace(node, body=(If(((is_first,),), node.body),)),)

    b = Builder("k")
    kernel = b.build(b.op("ReduceSum", b.input("x", [1 << 16]), axis=[0]))
    assert "which block" in after(only_if_first, kernel, "cuda").reason


def test_nor_are_shuffles_whose_vectors_nothing_has_checked():
    def by_elements(node):
        if not isinstance(node, Loop) or not node.shuffles:
            return (node,)
        return (replace(node, body=with_items(node.body, lambda i: replace(i, widths=(1, 1)))),)

    b = Builder("k")
    kernel = b.build(b.op("Transpose", b.input("x", [8, 8]), perm=[1, 0]))
    assert "is no transposition" in after(by_elements, kernel, target="avx2").reason


def test_items_that_are_proved_to_run_in_turn_are_not_printed_as_vectors():
    """Each lane would read p[i] before the one before it has written that."""

    def at_once(node):
        return (replace(node, kind="lanes") if isinstance(node, Loop) else node,)

    mapped = mapped_for(own_plan(recurrence(), "c"))
    with pytest.raises(UnsupportedError, match="cannot be printed"):
        c_source(in_each_launch(mapped, lambda body: transformed(body, at_once)), "k")
