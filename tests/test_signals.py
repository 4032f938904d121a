"""Ctrl-C and SIGTERM end a command and all that it started; isl cannot hold one up."""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import islpy as isl
import numpy as np
import pytest

import akgfix
from akgfix import Builder, UnsupportedError
from akgfix.poly.relations import bounded
from akgfix.support.deadlines import DeadlineError, within
from tests.support import ROOT, cli, fixture_path, json_lines

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

PATIENCE = 10  # seconds; left alone, what these tests interrupt takes far longer
CTRL_C, TERMINATE = (os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)
RUNAWAY = """def f(p, q):
    for i in range(10):
        for j in range(14):
            p[13 - i, j] = q[1, j // 2] + 3
            p[i + 3, j] = p[i % 3, j] - q[i + 2, j // 2]
            if j % 2 == 1:
                q[13 - i, j + 1] = q[i // 2, j // 2] * 2
    return p
"""
# The command line, with one function that says when it is entered, and then does `instead`.
PATCHED = """
import os, sys, time, akgfix.cli, {module} as module
real = module.{name}
def announced(*args, **options):
    open(os.environ["BEGUN"], "a").write(".")
    return {instead}
module.{name} = announced
akgfix.cli.main()
"""


def patched(module, name, instead="real(*args, **options)"):
    return ["-c", PATCHED.format(module=module, name=name, instead=instead)]


def wait_until(condition):
    deadline = time.monotonic() + 3 * PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def members(session):
    """The living processes of a session, each with the processor time that it has used."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if int(fields[3]) == session and fields[0] != "Z":
                found[int(path.parent.name)] = int(fields[11]) / os.sysconf("SC_CLK_TCK")
    return found


@contextmanager
def started(folder, *args, program=("-m", "akgfix"), begun=1, **environment):
    """A command in a session of its own, once `begun` characters are in the file $BEGUN."""
    (folder / "tmp").mkdir()
    (folder / "out").mkdir()
    marks = folder / "begun"
    marks.touch()
    with subprocess.Popen(
        [sys.executable, *program, *map(str, args)],
        cwd=ROOT,
        env={**os.environ, "TMPDIR": str(folder / "tmp"), "BEGUN": str(marks), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: marks.stat().st_size >= begun or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            for survivor in members(process.pid):
                with suppress(ProcessLookupError):
                    os.kill(survivor, signal.SIGKILL)


def wait_for_work(process, seconds=0.2):
    """Until some process of the command has computed for that much longer."""
    before = members(process.pid)
    wait_until(lambda: any(t > before.get(p, 0) + seconds for p, t in members(process.pid).items()))


def assert_stops_cleanly(process, folder, send, number):
    send(process.pid, number)
    assert process.wait(PATIENCE) == 128 + number
    wait_until(lambda: not members(process.pid))
    assert process.stderr.read() == (b"akgfix: interrupted\n" if number == signal.SIGINT else b"")
    assert [*(folder / "tmp").iterdir(), *(folder / "out").iterdir()] == []


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def matmul(tmp_path):
    """A kernel and its inputs. NumPy multiplies integers in one call, and without BLAS."""
    b, shape = Builder("product"), [4096, 4096]
    product = b.op("MatMul", b.input("a", shape, "int8"), b.input("b", shape, "int8"))
    akgfix.save(b.build(product), tmp_path / "kernel.json")
    np.savez(tmp_path / "in.npz", a=np.ones(shape, "int8"), b=np.ones(shape, "int8"))
    return tmp_path / "kernel.json", tmp_path / "in.npz"


@pytest.fixture
def runaway(tmp_path):
    b = Builder("runaway", "cpu")
    operands = b.input("p", [24, 24], "int32"), b.input("q", [24, 24], "int32")
    akgfix.save(b.build(b.op("Custom", *operands, func_source_str=RUNAWAY)), tmp_path / "k.json")
    return tmp_path / "k.json"


def test_a_long_numpy_call_is_cut_off(matmul, tmp_path):
    arguments = ["run", matmul[0], "--inputs", matmul[1], "-o", tmp_path / "out/o.npz"]
    with started(tmp_path, *arguments, program=patched("akgfix.ops.meaning", "evaluate")) as run:
        wait_for_work(run)
        assert_stops_cleanly(run, tmp_path, *CTRL_C)


@pytest.mark.parametrize("how", [CTRL_C, (os.killpg, signal.SIGTERM)], ids=["ctrl-c", "terminate"])
def test_workers_that_never_reach_a_handler_are_killed(how, tmp_path):
    program = patched("akgfix.api", "analyze", "sum(range(10**12))")  # it keeps Python's lock
    arguments = ["report", "fixtures", "-j2", "-o", tmp_path / "out/r.html"]
    with started(tmp_path, *arguments, program=program, begun=2) as report:
        assert_stops_cleanly(report, tmp_path, *how)


def test_the_scheduler_is_stopped(runaway, tmp_path):
    program = patched("akgfix.poly.scheduler", "_answer")  # entered again in the child
    with started(tmp_path, "analyze", runaway, program=program, begun=2) as analyze:
        assert_stops_cleanly(analyze, tmp_path, *TERMINATE)


def test_a_half_written_output_is_removed(tmp_path):
    # A write that no signal interrupts, as on a slow disk.
    stuck = "real(args[0], b'{'), __import__('hashlib').pbkdf2_hmac('sha1', b'', b'', 10**9)"
    program = patched("pathlib", "Path.write_bytes", stuck)
    arguments = ["fix", fixture_path("row_sum"), "-o", tmp_path / "out/k.json"]
    with started(tmp_path, *arguments, program=program) as fix:
        wait_for_work(fix)
        assert len(list((tmp_path / "out").iterdir())) == 1
        assert_stops_cleanly(fix, tmp_path, *TERMINATE)


def test_the_compiler_goes_with_its_temporary_files(tmp_path):
    cc = script(tmp_path / "cc", 'mktemp; printf . >> "$BEGUN"; sleep 100')
    with started(tmp_path, "verify", "fixtures", "-j2", begun=2, CC=shlex.quote(cc)) as verify:
        assert_stops_cleanly(verify, tmp_path, os.kill, signal.SIGINT)


def test_akg_is_stopped_in_a_compile(tmp_path):
    akg = script(tmp_path / "python", 'echo ready; read _; printf . >> "$BEGUN"; sleep 100')
    with started(tmp_path, "audit", fixture_path("row_sum"), "--akg", akg) as audit:
        assert_stops_cleanly(audit, tmp_path, *CTRL_C)


def test_a_users_test_that_ignores_signals_is_stopped(tmp_path):
    test = 'trap "" INT TERM; sleep 100 & printf . >> "$BEGUN"; wait # {}'
    arguments = ["reduce", fixture_path("row_sum"), "--test", test, "-o", tmp_path / "out/k.json"]
    with started(tmp_path, *arguments) as reduce:
        assert_stops_cleanly(reduce, tmp_path, *TERMINATE)


def test_a_reader_that_does_not_read_holds_nothing_up(tmp_path):
    program = patched("akgfix.api", "emit", "'line\\n' * 10**6")
    with started(tmp_path, "emit", "k.json", "--lang=c", program=program) as emit:
        assert emit.stdout.read(5) == b"line\n"
        assert_stops_cleanly(emit, tmp_path, *CTRL_C)


def test_a_deadline_child_dies_with_a_killed_parent(tmp_path):
    code = """import os, time; from akgfix.support.deadlines import within
within(100, lambda: (open(os.environ["BEGUN"], "w").write("."), time.sleep(100)))"""
    with started(tmp_path, program=["-c", code]) as parent:
        assert len(members(parent.pid)) == 2
        parent.kill()
        wait_until(lambda: not members(parent.pid))


@pytest.mark.cc
def test_a_nest_on_which_the_scheduler_runs_away_is_proved_and_matches(runaway):
    done = cli("verify", runaway, "--format", "json")
    (record,) = json_lines(done)
    assert done.returncode == 0
    assert "simpler-schedule" in [finding["code"] for finding in record["findings"]]
    assert (record["proof"], record["execution"]) == ("proved", "match")


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("work", "error", "message"),
    [
        (lambda: sum(range(10**12)), DeadlineError, "past its deadline"),
        (lambda: fail(EOFError("the work's")), EOFError, "the work's"),
        (lambda: fail(KeyError(lambda: 0)), RuntimeError, "KeyError"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), UnsupportedError, "status -9"),
    ],
    ids=["late", "error", "unpicklable error", "killed"],
)
def test_how_a_deadline_child_ends_is_reported(work, error, message):
    with pytest.raises(error, match=message):
        within(0.3, work)


def test_a_question_inside_a_question_leaves_the_limit_on():
    def outer():
        bounded(lambda: None)
        return isl.DEFAULT_CONTEXT.get_max_operations()

    assert bounded(outer) > 0
