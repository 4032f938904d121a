"""From a kernel to a proved and tested binary, with no cache anywhere."""

from dataclasses import replace

import pytest

from akgfix import Builder, UnsupportedError
from akgfix.binaries import own
from akgfix.binaries.checked import checked_binary
from akgfix.runtime.cached import Binary
from akgfix.runtime.ptx import Ptx

pytestmark = pytest.mark.cc


def centred(process):
    b = Builder("k", process)
    x = b.input("x", [32, 100])
    return b.build(b.op("Sub", x, b.op("ReduceMax", x, axis=[1], keep_dims=True)))


@pytest.mark.parametrize(
    ("process", "kind"), [("cpu", Binary), pytest.param("cuda", Ptx, marks=pytest.mark.nvcc)]
)
def test_it_is_proved_and_matches(process, kind):
    checked = checked_binary(centred(process))
    assert isinstance(checked.code, kind) and checked.execution.status == "match"


def test_there_is_none_of_wrong_loops(monkeypatch):
    real = own.mapped_for
    monkeypatch.setattr(own, "mapped_for", lambda plan: replace(real(plan), launches=()))
    with pytest.raises(UnsupportedError, match="its proof is refuted"):
        checked_binary(centred("cpu"))


def test_nor_of_wrong_arithmetic(monkeypatch):
    monkeypatch.setattr("akgfix.codegen.scalars.ARITHMETIC", {"add": "+", "sub": "+", "mul": "*"})
    with pytest.raises(UnsupportedError, match="when it runs"):
        checked_binary(centred("cpu"))
