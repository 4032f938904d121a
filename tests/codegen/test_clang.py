"""The C back end under Clang. `CC=clang python -m pytest -m cc` runs all the rest that way too."""

import shutil

import pytest

import akgfix
from tests.operator_cases import CASES
from tests.support import fixture

KERNELS = {name: fixture(name) for name in ("softmax", "transpose_serves_one_side", "nms", "pr778")}
KERNELS |= dict(list(CASES.items())[::8])


@pytest.fixture(autouse=True)
def clang(monkeypatch):
    if not shutil.which("clang"):
        pytest.skip("clang is not on the PATH")
    monkeypatch.setenv("CC", "clang")


@pytest.mark.parametrize("name", KERNELS)
def test_the_code_matches(name):
    backend, target = [("c", "avx2"), ("c", "avx512"), ("cuda", "cuda")][len(name) % 3]
    assert (
        akgfix.verify(KERNELS[name], backend=backend, target=target, memory=16).execution.status
        == "match"
    )
