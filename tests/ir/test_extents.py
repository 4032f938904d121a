"""An extent with symbols is no int, and no code takes it for one without saying so."""

import subprocess
import sys
from pathlib import Path

import pytest

from akgfix.ir.dtypes import FLOAT32
from akgfix.ir.graph import Tensor
from akgfix.ir.sizes import (
    UnboundError,
    always_equal,
    ceil_div,
    known,
    may_differ,
    product,
    substituted,
    symbol,
)
from tests.support import ROOT

S, T = symbol("s"), symbol("t")


def test_only_a_number_is_known() -> None:
    assert known(4) == known(S + 4 - S) == 4
    assert not isinstance(S, int)
    with pytest.raises(UnboundError, match="--shape s=N --shape t=N"):
        known(S * T)


def test_a_static_property_names_the_symbol_to_bind() -> None:
    assert Tensor("x", (2, 3), FLOAT32).static_nbytes == 24
    with pytest.raises(UnboundError, match="--shape s=N"):
        _ = Tensor("x", (S, 3), FLOAT32).static_shape


def test_products_and_quotients_agree_with_numbers() -> None:
    assert product([]) == 1
    for s in range(1, 20):
        assert substituted(ceil_div(product([S, 3]), 8), {"s": s}.get) == (3 * s + 7) // 8


def test_equal_means_equal_at_all_sizes() -> None:
    assert always_equal((S * T, 2), (T * S, 2))
    assert may_differ(S, 1) and may_differ(S, T)


def bare_comparisons(*arguments: str, folder: Path) -> list[str]:
    pytest.importorskip("mypy")
    command = [sys.executable, str(ROOT / "tests" / "bare_comparisons.py"), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.splitlines()


def test_no_extent_is_compared_with_a_bare_operator(tmp_path: Path) -> None:
    sample = tmp_path / "sample.py"
    sample.write_text(
        "from akgfix.ir.graph import Tensor\n"
        "def f(x: Tensor) -> list[bool]:\n"
        "    return [\n"
        "        x.size == 1,\n"
        "        x.shape != (1,),\n"
        "        0 in x.shape,\n"
        "        x.static_size == 1,\n"
        "    ]\n"
    )
    found = bare_comparisons("akgfix", str(sample), folder=ROOT)
    assert found == [f"{sample}:{line}" for line in (4, 5, 6)], "use always_equal or may_differ"
