"""On a shrunk shape the code keeps the plan's choices, and the verdict names what it lost."""

import pytest

import akgfix
from akgfix import Builder
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.saved import transplanted
from akgfix.testing.shrink import shrunk
from akgfix.testing.traits import traits_of
from tests.support import fixture, own_plan

pytestmark = pytest.mark.cc


def test_streaming_stores_and_threads_run_on_a_small_shape():
    b = Builder("k")
    kernel = b.build(b.op("Neg", b.input("x", [4096, 4096]), name="y"))
    small = transplanted(own_plan(kernel, target="avx2"), shrunk(kernel, 1 << 20, 8))
    assert {"streaming stores to y", "threads"} <= set(traits_of(mapped_for(small)))
    run = akgfix.verify(kernel, target="avx2", memory=4).execution
    assert (run.status, bool(run.shrunk), run.not_run) == ("match", True, ())


def test_what_a_small_shape_cannot_have_is_named():
    verdict = akgfix.verify(fixture("more_than_int32_elements"), backend="cuda", memory=8)
    assert akgfix.to_json(verdict)["not_run"] == ["64-bit indices"]
    assert "where these did not run: 64-bit indices" in akgfix.to_text(verdict)
