"""No input is lost: to an output, in a folder, or among workers. Long work shows its progress."""

import json
import multiprocessing
import os
import pty
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest

import akgfix
from akgfix.runtime import cache
from tests.support import DUMPS, ROOT, cli, document, fixture_path, json_lines


@pytest.fixture
def kernel(tmp_path):
    return shutil.copy(fixture_path("pr778"), tmp_path / "k.json")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "report k.json -o k.json",
        "report . -o k.json",
        "report k.json -o link.html",
        "report dump -o dump/akg_kernel_meta/pr778.info",
        "graph k.json -o link.svg",
        "analyze k.json --save-plan ./k.json",
        "run k.json --inputs in.npz -o k.json",
        "run k.json --inputs in.npz -o in.npz",
        "tune k.json -o k.json",
        "tune . -o k.json",
        "fix log.json -o log.json",
        "reduce log.json --test true -o log.json",
    ],
)
def test_no_output_replaces_an_input(arguments, kernel, tmp_path):
    shutil.copytree(DUMPS / "pr778-2.9.0", tmp_path / "dump")
    (tmp_path / "log.json").write_text(f"a log\n{json.dumps(document('pr778'))}\nof a run\n")
    np.savez(tmp_path / "in.npz", x=np.ones(3))
    for name in ("link.html", "link.svg"):
        (tmp_path / name).symlink_to(kernel)
    before, command = contents(tmp_path), [sys.executable, "-m", "akgfix", *arguments.split()]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and re.search("would be lost|no repository", done.stderr)
    assert contents(tmp_path) == before


def test_nor_in_the_library(kernel):
    for function in (akgfix.report, akgfix.graph, akgfix.tune):
        with pytest.raises(akgfix.InvalidError, match="would be lost"):
            function(kernel, output=kernel)


def test_a_fix_does_not_land_on_another_input(tmp_path):
    (tmp_path / "two").write_text(json.dumps([document("pr778")] * 2))
    os.mkdir(tmp_path / "sub")
    shutil.copy(fixture_path("softmax"), tmp_path / "sub" / "two.1.json")
    done = cli("fix", tmp_path / "two", tmp_path / "sub", "-o", tmp_path / "sub")
    assert done.returncode == 2 and akgfix.load(tmp_path / "sub" / "two.1.json").name == "softmax"


def test_what_may_be_rewritten(kernel, tmp_path):
    for _ in range(2):
        assert cli("report", tmp_path, "-o", tmp_path / "r.html").returncode == 0
    assert cli("fix", kernel, "-o", kernel).returncode == 0 and akgfix.load(kernel).segments
    assert cli("reduce", kernel, "--test", "grep -q RealDiv {}", "-o", kernel).returncode == 0
    assert len(akgfix.load(kernel).ops) == 1


def test_a_folder_with_a_dump_keeps_its_other_kernels(tmp_path):
    shutil.copytree(DUMPS / "pr778-2.9.0", folder := tmp_path / "mixed")
    for name in ("softmax", "row_sum"):
        shutil.copy(fixture_path(name), folder)
    done = cli("audit", folder, "--format=json")
    assert [(r["kernel"], r["status"]) for r in json_lines(done)] == [
        ("pr778", "ok"),
        ("row_sum", "invalid"),
        ("softmax", "invalid"),
    ]
    assert re.search("3 kernels: 1 ok, .*2 invalid", done.stderr) and "needs AKG" in done.stderr
    assert cli("report", folder, "-o", tmp_path / "r.html").stdout.startswith("3 kernels: ")
    assert [d.change for d in akgfix.diff(folder, folder)] == ["same"] * 3


def test_workers_share_the_kernels_of_one_file(tmp_path):
    lines = [json.dumps(document(name)) for name in ("softmax", "pr778", "row_sum")]
    (path := tmp_path / "all.jsonl").write_text("\n".join([lines[0], lines[1][:900], *lines[1:]]))
    both = multiprocessing.Barrier(2)

    def meet(_kernel):  # which one worker cannot do alone
        both.wait(30)
        return os.getpid()

    (two := tmp_path / "two.jsonl").write_text("\n".join(lines[:2]))
    assert len({item.result for item in akgfix.batch(meet, two, jobs=2)} - {None}) == 2
    for command in (["analyze", "--format=json"], ["fix", "-o", tmp_path / "out"]):
        one, two = (cli(*command, path, f"--jobs={jobs}") for jobs in (1, 2))
        assert (one.stdout, one.stderr) == (
            two.stdout,
            two.stderr,
        ) and "kernel 2: line 2" in two.stderr
    assert sorted(os.listdir(tmp_path / "out")) == [f"all.jsonl.{n}.json" for n in (1, 3, 4)]


def test_one_long_piece_of_work_shows_progress(kernel, tmp_path):
    command = ["reduce", kernel, "--test", "sleep 2; test -d {}", "-o", tmp_path / "small.json"]
    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-m", "akgfix", *command], stderr=terminal, cwd=ROOT, env=env
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while text := os.read(screen, 4096):
                shown += text
    os.close(screen)
    assert re.search(rb"reduce, \d+ s", shown)


def test_the_compile_cache_keeps_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("AKGFIX_CACHE_MB", "1")
    files = [tmp_path / f"{n:032x}.so" for n in range(5)]
    for age, path in enumerate([*files, tmp_path / "notes.txt"]):
        path.write_bytes(bytes(300_000))
        os.utime(path, (time.time() - 1000 * age,) * 2)
    assert cache.has(files[4])
    cache.added(files[0])
    assert sorted(tmp_path.iterdir()) == [files[0], files[1], files[4], tmp_path / "notes.txt"]


def test_fix_tells_its_earlier_results_from_other_kernels(tmp_path):
    (out := tmp_path / "in" / "out").mkdir(parents=True)
    shutil.copy(fixture_path("softmax"), out.parent / "a.json")
    for _ in range(2):
        assert len(json_lines(cli("fix", out.parent, "-o", out, "--format=json"))) == 1
    shutil.copy(fixture_path("row_sum"), out / "a.json")
    done = cli("fix", out.parent, "-o", out)
    assert done.returncode == 2 and "it is an input" in done.stderr
    assert [akgfix.load(p).name for p in (out / "a.json", out / "out/a.json")] == ["row_sum"] * 2


def test_two_results_never_share_a_file(tmp_path):
    (folder := tmp_path / "in").mkdir()
    shutil.copy(fixture_path("softmax"), folder / "k")
    shutil.copy(fixture_path("row_sum"), folder / "k.json")
    done = cli("fix", folder, "-o", tmp_path / "out")
    assert done.returncode == 2 and "would both be" in done.stderr
    assert akgfix.load(tmp_path / "out/k.json").name == "row_sum"


def test_standard_input_from_a_file_is_an_input(kernel):
    before = kernel.read_bytes()
    with kernel.open() as stdin:
        command = [sys.executable, "-m", "akgfix", "report", "-", "-o", kernel]
        done = subprocess.run(command, stdin=stdin, cwd=ROOT, capture_output=True, text=True)
    assert "it is an input" in done.stderr and kernel.read_bytes() == before
