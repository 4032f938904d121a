import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import partial

import pytest

from akgfix.network import workers
from akgfix.network.workers import ordered_map
from tests.support import FIXTURES, ROOT, cli, document, fixture_path, json_lines


def test_standard_input_and_the_json_fields():
    done = cli("analyze", "-", "--format", "json", stdin=fixture_path("pr778").read_bytes())
    (record,) = json_lines(done)
    assert done.returncode == 0
    head = {"schema": 1, "file": "-", "kernel": "pr778", "status": "ok", "target": "cuda"}
    assert record.items() >= head.items()
    statement = record["filters"][0]["statements"][1]
    assert (statement["axis"], statement["lanes"]) == (None, 1)
    assert statement["rejected"][0]["reason"] == "i0 carries S1 -> S2 through output_0_2"


def test_a_folder_with_bad_and_foreign_files(tmp_path):
    shutil.copy(fixture_path("row_sum"), tmp_path / "a 内核.TXT")
    (tmp_path / "b.info").write_text('{"op_desc": [')
    (tmp_path / "c.json").write_text('{"blockIdx.x": 4}')
    (tmp_path / "d.so").write_bytes(bytes(range(256)))
    (tmp_path / "e.jsonl").write_text((json.dumps(document("pr778")) + "\n") * 2)
    done = cli("analyze", tmp_path, "--format", "json")
    assert [record["status"] for record in json_lines(done)] == ["ok", "invalid", "ok", "ok"]
    assert done.returncode == 2
    assert "b.info: line 1, column 14: the JSON is cut off" in done.stderr
    assert "4 kernels: 3 ok, 1 invalid" in done.stderr
    assert "passed over 2 other files" in done.stderr


def test_jobs_keep_the_order():
    one, two = (cli("analyze", "fixtures", "--format", "json", "-j", n) for n in (1, 2))
    assert one.stdout == two.stdout
    assert len(json_lines(two)) == len(FIXTURES)


@pytest.mark.parametrize(
    "args",
    [["analyze", "missing.json"], ["analyze", "docs"], ["analyze"], ["emit", "x", "--lang=isl"]],
)
def test_bad_usage_exits_2(args):
    done = cli(*args)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr


def test_names_cannot_drive_the_terminal():
    text = fixture_path("row_sum").read_text().replace('"y"', '"y\\u001b[2J\\ud800"')
    done = cli("analyze", "-v", "-", stdin=text.encode())
    assert done.returncode == 0
    assert "y\\x1b[2J" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("args", "heavy"),
    [
        (["--help"], "islpy numpy networkx rich"),
        (["analyze", "fixtures/pr778.json"], "numpy networkx rich"),
    ],
)
def test_heavy_libraries_load_only_when_needed(args, heavy):
    done = cli(*args, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint(heavy.split())


def start_long_batch():
    command = [sys.executable, "-m", "akgfix", "analyze", "-j2", "--format=json"]
    command += ["fixtures"] * 200
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell starts its background jobs with Ctrl-C ignored, and the command would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(command, cwd=ROOT, start_new_session=True, preexec_fn=heed, **pipes)
    process.stdout.readline()
    return process


@pytest.mark.parametrize(("how", "status"), [("ctrl-c", 130), ("pipe", 141), ("kill", -9)])
def test_an_abrupt_end_is_quiet_and_leaves_no_worker(how, status):
    process = start_long_batch()
    if how == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    elif how == "kill":
        process.kill()
    else:
        process.stdout.close()
    # The pipes close only when the last worker has gone.
    _, errors = process.communicate(timeout=30)
    assert process.returncode == status
    assert b"Traceback" not in errors


def square_or_die(number):
    if number == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return number * number


@pytest.mark.parametrize("jobs", [1, 2])
def test_workers_retire_without_losing_an_item(jobs, monkeypatch):
    monkeypatch.setattr(workers, "_LIFETIME", 10)
    results = list(ordered_map(lambda n: (n, os.getpid()), range(95), jobs, None))
    assert [n for n, _ in results] == list(range(95))
    assert len({process for _, process in results}) >= 10


def test_a_killed_worker_loses_only_its_item():
    results = ordered_map(square_or_die, range(60), 2, lambda item, code: code)
    assert list(results) == [0, 1, 4, -9, *(n * n for n in range(4, 60))]


def test_a_killed_command_takes_its_children_along(tmp_path):
    os.mkfifo(tmp_path / "alive")
    test = f"sleep 100 > {tmp_path / 'alive'} # {{}}"
    arguments = ["reduce", "fixtures/row_sum.json", "--test", test, "-o", tmp_path / "out.json"]
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with (
        subprocess.Popen(
            [sys.executable, "-m", "akgfix", *arguments], cwd=ROOT, env=env
        ) as process,
        open(tmp_path / "alive") as alive,
    ):
        process.kill()
        assert select.select([alive], [], [], 20)[0], "sleep still holds the pipe"


def leave_a_file_and_die(_):
    path = tempfile.mkstemp()[1]
    os.symlink(path, os.path.join(os.environ["AKGFIX_CACHE"], f"left-{os.getppid()}"))
    os.kill(os.getpid(), signal.SIGKILL)


def test_the_scratch_files_of_a_killed_worker_are_removed():
    assert list(ordered_map(leave_a_file_and_die, [0], 2, lambda item, code: code)) == [-9]
    link = os.path.join(os.environ["AKGFIX_CACHE"], f"left-{os.getpid()}")
    assert os.path.islink(link) and not os.path.exists(link)


def test_a_refusal_after_reading_names_the_file():
    done = cli("emit", "fixtures/row_sum.json", "--lang=cuda", "--target=avx2")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("akgfix: fixtures/row_sum.json: CUDA needs a plan for cuda")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("analyze fixtures/row_sum.json >&-", 0, ""),
        ("analyze fixtures 2>/dev/full", 0, ""),
        ("analyze missing.json 2>&-", 2, ""),
        ("analyze - <&-", 2, "akgfix: -: standard input is closed"),
        ("analyze fixtures/row_sum.json >/dev/full", 2, "akgfix: standard output: No space"),
        ("fix fixtures/row_sum.json -o -", 2, "an output needs a file's name"),
    ],
)
def test_closed_and_full_streams(line, status, message):
    command = f"{shlex.quote(sys.executable)} -m akgfix {line}"
    done = subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, "akgfix:" in done.stdout) == (status, False)
    assert message in done.stderr and len(done.stderr.splitlines()) == bool(message)
