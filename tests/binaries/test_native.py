"""No library reaches MindSpore that is not proved, or that runs to other values."""

import os
from dataclasses import replace

import pytest

from akgfix import Builder, UnsupportedError
from akgfix.binaries import own
from akgfix.binaries.native import from_akg, native_binary

pytestmark = pytest.mark.cc
SHAPES = pytest.mark.parametrize("shape", [(32, 100), ("rows", "columns")])


def centred(shape):
    b = Builder("k", "cpu")
    x = b.input("x", shape)
    return b.build(b.op("Sub", x, b.op("ReduceMax", x, axis=[1], keep_dims=True)))


@SHAPES
def test_there_is_none_of_wrong_loops(shape, monkeypatch):
    real = own.mapped_for
    monkeypatch.setattr(own, "mapped_for", lambda plan: replace(real(plan), launches=()))
    with pytest.raises(UnsupportedError, match="its proof is refuted"):
        native_binary(centred(shape))


@SHAPES
def test_nor_of_wrong_arithmetic(shape, monkeypatch):
    monkeypatch.setattr("akgfix.codegen.scalars.ARITHMETIC", {"add": "+", "sub": "+", "mul": "*"})
    with pytest.raises(UnsupportedError, match="when it runs"):
        native_binary(centred(shape))


@pytest.mark.mindspore
def test_akgs_code_is_taken_only_if_it_is_right():
    def compiled(operator):
        b = Builder("k", "cpu")
        kernel = b.build(b.op(operator, b.input("x", [8, 64])))
        return from_akg(kernel, os.environ["AKGFIX_MINDSPORE"], 60)

    assert compiled("Neg").startswith(b"\x7fELF")
    with pytest.raises(UnsupportedError, match="when it runs"):
        compiled("Log")  # which AKG gets wrong at 0
