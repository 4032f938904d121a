"""After apply, the networks of edges.py give their unfused results in the real MindSpore."""

import os
import shutil

import numpy as np
import pytest

import akgfix
from akgfix.support.processes import run_child
from tests.support import ROOT

pytestmark = [pytest.mark.mindspore, pytest.mark.filterwarnings("ignore:.*fork")]
WRONG = ["log_odds", "growth", "weeks", "kept_columns", "running_total"]
RIGHT = ["clamped_ratio", "unscaled", "wrapped"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def results(mode, names, seconds=300):
        """None if MindSpore fails or hangs."""
        (path := tmp_path / "out.npz").unlink(missing_ok=True)
        command = [os.environ["AKGFIX_MINDSPORE"], ROOT / "tests" / "edges.py", path, mode, *names]
        run_child(list(map(str, command)), seconds)
        return dict(np.load(path)) if path.exists() else None

    return results


def differing(plain, fused):
    return [n for n in plain if not np.allclose(fused[n], plain[n], 1e-3, 0, equal_nan=True)]


def test_wrong_networks_become_right_and_right_ones_stay_so(run, tmp_path, monkeypatch):
    names = WRONG + RIGHT
    plain = run("plain", names)
    assert differing(plain, run("fused", names)) == WRONG
    compilers = [name for name in ("gcc", "clang") if shutil.which(name)]
    for compiler, everything in [("cc", False), *((name, True) for name in compilers)]:
        monkeypatch.setenv("CC", compiler)
        results = akgfix.apply(tmp_path, all=everything)
        assert not any(result.is_wrong or result.error for result in results)
        assert differing(plain, run("fused", names)) == []
        akgfix.apply(tmp_path, undo=True)


@pytest.mark.parametrize("name", ["clamped_surprise", "half_layer"])
def test_a_network_that_akg_cannot_compile_runs_after_apply(run, tmp_path, name):
    plain = run("plain", [name])
    assert run("fused", [name], seconds=40) is None
    assert "replaced" in [result.action for result in akgfix.apply(tmp_path)]
    assert differing(plain, run("fused", [name])) == []


def test_the_remedy_for_a_changed_meaning_works(run, tmp_path, monkeypatch):
    plain = run("plain", ["is_above"])
    assert differing(plain, run("fused", ["is_above"])) == ["is_above"]
    (result,) = akgfix.apply(tmp_path)
    monkeypatch.setenv(*result.warning.rpartition("set ")[2].split("=", 1))
    assert differing(plain, run("fused", ["is_above"])) == []
