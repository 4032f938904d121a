"""`akgfix exec` and `watch` with the real MindSpore, against the same script without fusion."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import akgfix
from akgfix.akg.tuning.repository import key_of, save_entries
from tests.support import ROOT

pytestmark = pytest.mark.mindspore
EXEC = (sys.executable, "-m", "akgfix", "exec", "--")


def run(script, *args, folder, under=(), flags=""):
    command = [*under, os.environ["AKGFIX_MINDSPORE"], ROOT / "tests" / script, *args]
    env = os.environ | {"MS_DEV_GRAPH_KERNEL_FLAGS": flags}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert ("by akgfix" in done.stderr) == bool(under)
    return done.stdout


@pytest.mark.parametrize(
    "network", ["cnn adam float32", "transformer momentum float32", "embedding adam float16"]
)
def test_a_network_trains_to_the_unfused_losses(network, tmp_path):
    def losses(under):
        printed = run("networks.py", *network.split(), folder=tmp_path, under=under)
        return json.loads(printed.splitlines()[-1])

    assert losses(EXEC) == pytest.approx(losses(()), abs=1e-3)
    assert not list(tmp_path.iterdir())


def test_a_flag_keeps_an_operator_out_of_fusion(tmp_path):
    def fused(flags):
        under = (*EXEC[:-1], "--log", "log", "--")
        run("networks.py", "cnn", "adam", "float32", folder=tmp_path, under=under, flags=flags)
        names = (json.loads(line)["kernel"] for line in (tmp_path / "log").read_text().splitlines())
        return {operator for name in names for operator in name.split("_")}

    assert {"Mul", "Add"} <= fused("")
    assert {"Mul", "Add"} & fused("--disable_cluster_ops=Mul") == {"Add"}


@pytest.mark.parametrize("shapes", [(), ("dynamic",)])
def test_no_expansion_changes_a_value(shapes, tmp_path):
    def results(under=(), flags=""):
        run("live/expanded.py", "out.npz", *shapes, folder=tmp_path, under=under, flags=flags)
        return dict(np.load(tmp_path / "out.npz"))

    def differing(fused):
        def agrees(name, right):
            # Of the largest value in a row, or of a tenth: unfused, Tanh is an approximation.
            scale = np.abs(np.nan_to_num(right, posinf=0, neginf=0)).max(1, keepdims=True)
            share = 1e-2 if name.endswith("16") else 1e-3
            allowed = share * np.maximum(scale, 0.1)
            return np.isclose(fused[name], right, share, allowed, equal_nan=True).all()

        return {name for name, right in unfused.items() if not agrees(name, right)}

    unfused = results()
    del unfused["rows"]
    assert differing(results(EXEC)) == set()
    if not shapes:
        assert "Softmax.Float32" in differing(results(EXEC, "--enable_expand_ops=Softmax"))


def test_watch_names_the_wrong_kernel_and_its_flag_mends_the_network(tmp_path):
    network = ("networks.py", "transformer", "momentum", "float32")
    command = [*EXEC[:-2], "watch", "--log", "log", "--", os.environ["AKGFIX_MINDSPORE"]]
    command += [ROOT / "tests" / network[0], *network[1:], "fused"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=600).returncode == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log", "log.kernels"]
    log = list(map(json.loads, (tmp_path / "log").read_text().splitlines()))
    assert sum(bool(entry["where"]) for entry in log) >= 0.8 * len(log)
    (wrong,) = (entry for entry in log if entry["execution"] == "mismatch")
    flags = wrong["findings"][0]["remedy"].split("'")[1]
    right, mended = (
        run(*network, folder=tmp_path),
        run(*network, "fused", folder=tmp_path, flags=flags),
    )
    assert list(tmp_path.glob("akg_kernel_meta/*.so"))
    losses = [json.loads(printed.splitlines()[-1]) for printed in (right, mended)]
    assert losses[1] == pytest.approx(losses[0], abs=1e-3)

    small = akgfix.reduce(
        wrong["file"],
        mismatch=True,
        inputs=wrong["inputs"],
        akg=os.environ["AKGFIX_MINDSPORE"],
        output=tmp_path / "small.json",
    )
    assert small.kernel.inputs[0].size < small.original.inputs[0].size
    again = akgfix.audit(
        tmp_path / "small.json",
        akg=os.environ["AKGFIX_MINDSPORE"],
        inputs=tmp_path / "small.json.npz",
    )
    assert again.execution.status == "mismatch"


def test_watch_compiles_with_the_scripts_repository(tmp_path):
    """The setting in it takes AKG around the fault that the test above finds."""

    def watched(flags):
        command = [*EXEC[:-2], "watch", "--log", "log", "--", os.environ["AKGFIX_MINDSPORE"]]
        command += [ROOT / "tests" / "networks.py", "transformer", "momentum", "float32", "fused"]
        env = os.environ | {"MS_DEV_GRAPH_KERNEL_FLAGS": flags}
        subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, timeout=600)
        log = list(map(json.loads, (tmp_path / "log").read_text().splitlines()))
        assert len(log) > 30
        return [tmp_path / entry["file"] for entry in log if entry["execution"] == "mismatch"]

    (wrong,) = watched("")
    (tmp_path / "tuned").mkdir()
    entry = (key_of(akgfix.load(wrong)), {"pragma_enable_transpose": False})
    save_entries(tmp_path / "tuned" / "repo_op_tiling.json", [entry])
    assert watched("--repository_path=tuned") == []
