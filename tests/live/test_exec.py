"""`akgfix exec`, around a host that asks for kernels as MindSpore does."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import akgfix
from akgfix import Builder
from tests.support import ROOT, cli

pytestmark = pytest.mark.cc
HOST = Path(__file__).with_name("host.py")
EXEC = [sys.executable, "-m", "akgfix", "exec", "--"]
CELL = "head-Dense/norm-LayerNorm"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AKGFIX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "exec"


def centred(folder, name="Fused_Sub_1", shape=(2, 3), process="cpu", operator="Sub"):
    b = Builder(name, process)
    x = b.input("x", shape)
    kernel = b.build(b.op("Sub", x, b.op("ReduceMax", x, axis=[1], keep_dims=True)))
    document = json.loads(akgfix.dumps(kernel))
    document["op_desc"][-1] |= {"name": operator, "ptr_address": f"Default/{CELL}/Sub-op0_7"}
    (folder / f"{name}.json").write_text(json.dumps(document))
    return folder / f"{name}.json"


def expected(shape):
    x = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    return (x - x.max(1, keepdims=True)).tolist()


def host(*files, way="akg_v2", version="2.10.0"):
    return [sys.executable, HOST, way, version, *files]


def test_a_first_run_compiles_and_a_second_does_not(tmp_path, cache):
    log, file = tmp_path / "log", centred(tmp_path)
    first = cli("exec", "--log", log, "--", *host(file))
    assert (first.returncode, json.loads(first.stdout)) == (0, [expected((2, 3))])
    assert "1 fused kernel: 1 compiled" in first.stderr
    entry = json.loads(log.read_text())
    assert (entry["kernel"], entry["by"], entry["where"]) == ("Fused_Sub_1", "akgfix", [CELL])
    assert "proved" in entry["why"] and akgfix.load(entry["file"]).name == "Fused_Sub_1"

    second = cli("exec", "--log", log, "--", *host(file))
    assert second.stdout == first.stdout and "1 fused kernel: 1 from the cache" in second.stderr
    assert json.loads(log.read_text()) == entry

    (binary,) = cache.glob("*/*/*.so")
    binary.write_bytes(binary.read_bytes()[:100])
    third = cli("exec", "--", *host(file, way="akg"))
    assert third.stdout == first.stdout and "1 compiled" in third.stderr
    assert not list(cache.glob("run-*"))


def test_one_binary_serves_all_sizes(tmp_path, monkeypatch):
    file = centred(tmp_path, shape=("rows", "columns"))
    for number, shape in enumerate([[3, 5], [0, 4], [300, 257]]):
        monkeypatch.setenv("SHAPE", json.dumps(shape))
        done = cli("exec", "--", *host(file))
        assert json.loads(done.stdout) == [expected(shape)]
        assert ("1 compiled" in done.stderr) == (number == 0)


def test_two_runs_at_once_share_the_cache(tmp_path, cache):
    command = [*EXEC, *host(centred(tmp_path))]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) for _ in range(2)]
    assert [json.loads(run.communicate(timeout=120)[0]) for run in runs] == [[expected((2, 3))]] * 2
    assert len(list(cache.glob("*/*/*.so"))) == 1


def test_a_kernel_that_nobody_can_compile_stops_the_command(tmp_path):
    done = cli("exec", "--", *host(centred(tmp_path, operator="Unheard")))
    assert (done.returncode, done.stdout) == (2, "")
    message = done.stderr.splitlines()[-1]
    assert f"Fused_Sub_1, from {CELL}" in message and "--disable_cluster_ops=Unheard" in message


def test_a_full_disk_stops_the_command_and_leaves_the_cache_sound(tmp_path, cache):
    assert cli("exec", "--", *host(centred(tmp_path))).returncode == 0
    other = host(centred(tmp_path, "Fused_Sub_2", (3, 4)))
    # No file can then grow past 4 kB, which a kernel's JSON fits in, and no library.
    limited = ["sh", "-c", 'ulimit -f 8; trap "" XFSZ; exec "$@"', "sh", *EXEC, *other]
    done = subprocess.run(limited, capture_output=True, text=True, cwd=ROOT, timeout=120)
    assert (done.returncode, done.stdout) == (2, "")
    assert "File too large" in done.stderr.splitlines()[-1]
    assert [entry.name for entry in cache.glob("*/*")] == ["Fused_Sub_1"]
    assert json.loads(cli("exec", "--", *other).stdout) == [expected((3, 4))]


@pytest.mark.parametrize(
    ("process", "version", "cause"),
    [("cuda", "2.10.0", "runs on a GPU"), ("cpu", "2.2.14", "MindSpore '2.2.14'")],
)
def test_a_run_that_does_not_fit_is_stopped(tmp_path, process, version, cause):
    done = cli("exec", "--", *host(centred(tmp_path, process=process), version=version))
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_arguments_streams_and_the_status_pass_through(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = 'cat; echo "$1" "$TMPDIR"; echo oops >&2; exit 7'
    done = cli("exec", "--", "sh", "-c", script, "sh", "--log", stdin=b"in\n")
    assert (done.returncode, done.stdout) == (7, f"in\n--log {tmp_path}\n")
    assert done.stderr.startswith("oops\nakgfix: the command never reached the compiler")


def test_a_command_that_is_not_there():
    done = cli("exec", "--", "no-such-python")
    assert done.returncode == 2 and "no-such-python: No such file" in done.stderr


def test_the_log_never_replaces_the_script(tmp_path):
    (script := tmp_path / "train.py").write_text("pass")
    assert cli("exec", "--log", script, "--", sys.executable, script).returncode == 2
    assert script.read_text() == "pass"


def started(script):
    run = subprocess.Popen([*EXEC, sys.executable, "-c", script], stdout=subprocess.PIPE, cwd=ROOT)
    assert run.stdout.readline() == b"ready\n"
    return run


@pytest.mark.parametrize(
    ("handler", "status"), [("lambda *_: sys.exit(9)", 9), ("signal.SIG_DFL", 143)]
)
def test_a_signal_reaches_the_command(handler, status):
    script = f"import signal, sys, time; signal.signal(15, {handler}); print('ready', flush=True)"
    with started(script + "; time.sleep(60)") as run:
        run.terminate()
        assert run.wait(30) == status


def test_a_command_does_not_wait_for_an_exec_that_was_killed(cache):
    script = """
import os, akg_v2
open(os.environ["AKGFIX_RUN"] + "/akg_kernel_meta/k.info", "w").close()
print("ready", flush=True)
try:
    akg_v2.AkgV2Driver
except SystemExit:
    print("gave up")
"""
    with started(script) as run:
        os.kill(run.pid, signal.SIGKILL)
        assert run.stdout.read() == b"gave up\n"
    assert list(cache.glob("run-*"))
    cli("exec", "--", "true")
    assert not list(cache.glob("run-*"))
