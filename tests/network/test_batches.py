"""Many kernels at once: the ranking, `diff`, `fix` of a folder, `batch`, and locks."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading

import pytest

import akgfix
from akgfix import Builder, InvalidError
from akgfix.akg.tuning import repository
from akgfix.network.ranking import standing_of
from akgfix.render.digest import digest_lines
from akgfix.render.ranking import ranking
from akgfix.repair import advice
from tests.support import DUMPS, ROOT, cli, document, fixture, fixture_path, json_lines

NAMES = ["akg_scalar_race", "akg_small_lead", "pr778", "row_sum"]


@pytest.fixture
def network(tmp_path):
    for name in NAMES:
        folder = tmp_path / "net" / ("below" if name == "pr778" else "")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(fixture_path(name), folder)
    return tmp_path / "net"


def places(text, names):
    return [text.index(name) for name in names]


def test_a_folder_opens_with_the_wrong_kernels_and_then_the_costly_ones(network):
    opening, table, *_ = cli("analyze", network, "-j2").stdout.split("\n\n")
    assert opening.startswith("4 kernels: 1 predicted wrong, 2 slow.\nOne launch of each takes")
    assert "akgfix fix would win back" in opening
    order = places(table, ["scalar_race", "pr778", "small_lead"])
    assert order == sorted(order)
    assert "row_sum" not in table


def test_tune_is_not_said_to_win_nothing_where_fix_made_it_needless(network):
    opening, table, *_ = cli("analyze", network, "-j1").stdout.split("\n\n")
    assert "it was tried on 2 kernels.\nakgfix tune was not tried.\n" in opening
    assert (table.count("not tried"), table.count("nothing")) == (4, 0)


@pytest.mark.parametrize(
    ("limits", "tried", "cells"),
    [
        ({"_MOST_OPS": 1}, [], ["not tried", "not tried"]),
        ({"_saved": lambda *_: 0}, ["fix", "tune"], ["nothing", "nothing"]),
    ],
)
def test_only_a_command_that_was_tried_wins_nothing(monkeypatch, limits, tried, cells):
    for name, value in limits.items():
        monkeypatch.setattr(advice, name, value)
    result = akgfix.analyze(fixture("akg_small_lead"))
    assert akgfix.to_json(result)["estimate"]["tried"] == tried
    standing = standing_of("k", result.findings, result.estimate, result.kernel.where)
    lines = digest_lines(ranking([standing]))
    assert re.findall("not tried|nothing", lines[-2]) == cells
    assert re.findall("not tried|nothing", " ".join(lines[2:4])) == cells


def test_the_report_has_the_same_order(network, tmp_path):
    cli("report", network, "-o", tmp_path / "r.html", "-j1")
    index = (tmp_path / "r.html").read_text().split('<div id="index">')[1]
    order = places(index, ["would win back", "scalar_race", "pr778", "small_lead", "row_sum"])
    assert order == sorted(order)


def test_fix_of_a_folder_and_its_diff(network, tmp_path):
    (network / "broken.json").write_text('{"op_desc": [')
    done, out = cli("fix", network, "-o", tmp_path / "out", "--format=json"), tmp_path / "out"
    assert (done.returncode, "broken.json" in done.stderr) == (2, True)
    assert (out / "row_sum.json").read_bytes() == fixture_path("row_sum").read_bytes()
    assert akgfix.load(out / "below" / "pr778.json").segments
    (network / "broken.json").unlink()
    forward, back = cli("diff", network, out, "--format=json"), cli("diff", out, network)
    changes = {record["kernel"]: record["change"] for record in json_lines(forward)}
    assert changes == dict(zip(NAMES, ["better"] * 3 + ["same"], strict=True))
    assert (forward.returncode, back.returncode, back.stdout.count("worse ")) == (0, 1, 3)


def test_fix_passes_over_its_own_output_and_refuses_a_file_for_it(network):
    for _ in range(2):
        done = cli("fix", network / "below", "-o", network / "below" / "out", "--format=json")
        assert len(json_lines(done)) == 1
    done = cli("fix", network, "-o", network / "row_sum.json")
    assert (done.returncode, "need a folder" in done.stderr) == (2, True)


def test_fix_reads_a_pipe_once(tmp_path):
    data = fixture_path("row_sum").read_bytes()
    cli("fix", "/dev/stdin", "-o", tmp_path / "out", stdin=data)
    assert (tmp_path / "out").read_bytes() == data


def test_fix_analyses_a_sound_kernel_once(monkeypatch):
    from akgfix.repair.fix import proposal

    seen, analyze = [], proposal.analyze
    monkeypatch.setattr(proposal, "analyze", lambda k: seen.append(k) or analyze(k))
    akgfix.fix(fixture("row_sum"))
    assert len(seen) == 1


def saved(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_pr778_is_worse_on_the_older_akg(tmp_path):
    new, old = (akgfix.to_json(akgfix.audit(DUMPS / f"pr778-{v}")) for v in ("2.9.0", "1.8.0"))
    other = akgfix.to_json(akgfix.audit(DUMPS / "column-sum"))
    done = cli("diff", saved(tmp_path / "a", new, other), saved(tmp_path / "b", other, old))
    assert done.returncode == 1
    assert done.stdout.startswith("2 kernels: 1 worse, 1 same.\n\nworse  pr778\n    AKG aborts")


def audited(seconds=10e-6, **fields):
    time = {"seconds": seconds, "limit_seconds": 5e-6, "gpu": "h200"}
    launch = {"status": "ok", "blocks": 64, "threads": 256, "vector_bytes": 16}
    base = {"schema": 1, "kernel": "k", "status": "ok", "filters": [], "findings": []}
    return base | {"akg": launch, "estimate": time, "code_proof": "proved"} | fields


RACE = {"findings": [{"code": "race", "severity": "error"}], "code_proof": "refuted"}
SCALAR = {"akg": audited()["akg"] | {"vector_bytes": 0}}


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (audited(), audited(), "same"),
        (audited(), audited(10.5e-6), "changed"),
        (audited(), audited(20e-6), "worse"),
        (audited(), audited(6e-6, **SCALAR), "better"),
        (audited(), audited(6e-6, **RACE), "worse"),
        (audited(6e-6, **RACE), audited(), "better"),
        (audited(**RACE), audited(code_proof="unknown"), "changed"),
        (audited(estimate=None), audited(estimate=None, **SCALAR), "worse"),
        (audited(), {"schema": 1, "kernel": "k", "status": "invalid", "error": "no"}, "worse"),
    ],
)
def test_what_counts_as_worse(old, new, change):
    assert [difference.change for difference in akgfix.diff(old, new)] == [change]


def test_kernels_are_paired_by_name_and_then_by_file():
    old = [audited(file="a/x"), audited(20e-6, file="a/y"), audited(kernel="gone")]
    new = [audited(20e-6, file="b/y"), audited(file="b/x"), audited(kernel="fresh")]
    assert [d.change for d in akgfix.diff(old, new)] == ["same", "same", "added", "removed"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_results_as_users_save_them(encoding, tmp_path):
    records = [audited(), audited(kernel="other")]
    clean = saved(tmp_path / "clean", *records)
    for text in (json.dumps(records, indent=2), clean.read_text() + "2 kernels: 2 ok\n"):
        (tmp_path / "saved").write_text(text, encoding, newline="\r\n")
        assert [d.change for d in akgfix.diff(clean, tmp_path / "saved")] == ["same", "same"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it holds no result"),
        ("{}", "line 1: it is no result of akgfix"),
        (json.dumps(audited())[:-9], "cut off"),
        (json.dumps(audited())[1:], "lost its start"),
        (json.dumps(audited(schema=2)), "its schema is 2"),
        (json.dumps(audited("fast")), "its field seconds cannot be 'fast'"),
        (json.dumps(audited(estimate={"gpu": "a100"})), "estimates for the h200"),
        (json.dumps(akgfix.to_json(akgfix.analyze(fixture("row_sum")))), "results of analyze"),
    ],
    ids=range(8),
)
def test_what_cannot_be_compared_gets_one_message(text, cause, tmp_path):
    (tmp_path / "new").write_text(text)
    with pytest.raises(akgfix.AkgfixError, match=cause) as caught:
        akgfix.diff(saved(tmp_path / "old", audited()), tmp_path / "new")
    assert str(tmp_path / "new") in str(caught.value)


def lanes(kernel):
    return [part.lanes for part in akgfix.analyze(kernel).filters]


@pytest.mark.parametrize("jobs", [1, 2])
def test_batch_gives_a_result_or_an_error_for_each_kernel(network, jobs):
    (network / "broken.json").write_text('{"op_desc": [')
    items = list(akgfix.batch(lanes, [network, document("pr778")], jobs=jobs))
    assert [item.name for item in items] == [*NAMES[:2], None, "row_sum", "pr778", "pr778"]
    assert (type(items[2].error), items[2].path) == (InvalidError, str(network / "broken.json"))
    assert items[-1].result == items[-2].result == [1, 4, 4]


@pytest.mark.parametrize("jobs", [1, 2])
def test_batch_of_the_librarys_own_functions(network, jobs):
    items = list(akgfix.batch(akgfix.analyze, network, jobs=jobs, gpu="a100"))
    assert [akgfix.to_json(item.result)["estimate"]["gpu"] for item in items] == ["a100"] * 4
    dumps = [DUMPS / "column-sum", DUMPS / "pr778-1.8.0"]
    audits = akgfix.batch(akgfix.audit, dumps, jobs=jobs)
    assert [item.result.status for item in audits] == ["ok", "aborted"]


def test_a_kernel_may_be_a_dict():
    assert akgfix.dumps(document("pr778")) == akgfix.dumps(fixture_path("pr778"))
    with pytest.raises(InvalidError, match="the dict is no JSON"):
        akgfix.analyze(document("pr778") | {"id": {1}})


def exp_of(size):
    b = Builder(f"exp_{size}")
    return b.build(b.op("Exp", b.input("x", [size])))


def test_four_commands_write_one_repository(tmp_path):
    kernels, path = [exp_of(n << 19) for n in range(3, 7)], tmp_path / "r.json"
    command = [sys.executable, "-m", "akgfix", "tune", "-", "-o", path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    env = {**os.environ, "AKGFIX_AKG": ""}
    running = [subprocess.Popen(command, cwd=ROOT, env=env, **pipes) for _ in kernels]
    for process, kernel in zip(running, kernels, strict=True):
        process.stdin.write(akgfix.dumps(kernel).encode())
        process.stdin.close()
    assert [process.wait(60) for process in running] == [0] * 4
    assert all(repository.lookup(json.loads(path.read_text()), kernel) for kernel in kernels)


def test_a_second_writer_waits_for_the_first(tmp_path):
    path = tmp_path / "r.json"
    second = threading.Thread(target=repository.save_entries, args=(path, [(("b",) * 3, {"n": 2})]))

    def entries():
        second.start()
        second.join(0.3)
        yield ("a",) * 3, {"n": 1}

    repository.save_entries(path, entries())
    second.join()
    assert json.loads(path.read_text()).keys() == {"a", "b"}


def test_fix_in_place_spares_a_log(network, tmp_path):
    log = f"step 1\nkernel: {json.dumps(document('pr778'))}\nstep 2\n"
    (network / "train.log").write_text(log)
    done = cli("fix", network, "-o", network)
    assert ((network / "train.log").read_text(), done.returncode) == (log, 2)
    assert akgfix.load(network / "akg_small_lead.json").segments
    cli("fix", network / "train.log", "-o", f"{tmp_path}/out/")
    assert akgfix.load(tmp_path / "out" / "train.log.json").segments


def test_kernels_of_one_name_in_one_file_keep_their_order(tmp_path):
    kernels = [json.loads(akgfix.dumps(exp_of(n << 20))) | {"op": "k"} for n in range(1, 12)]
    (tmp_path / "in").mkdir()
    cli("fix", saved(tmp_path / "in" / "all.json", *kernels), "-o", tmp_path / "out")
    assert [d.change for d in akgfix.diff(tmp_path / "in", tmp_path / "out")] == ["same"] * 11


def test_kernels_of_one_name_are_told_apart_by_their_folders():
    old = [audited(file="old/a/k.json"), audited(20e-6, file="old/b/k.json")]
    found = akgfix.diff(old, audited(20e-6, file="new/b/k.json"))
    assert [(d.change, d.old.file) for d in found] == [
        ("same", "old/b/k.json"),
        ("removed", "old/a/k.json"),
    ]


def test_a_result_from_before_estimates_is_no_better_or_worse():
    slow = {"findings": [{"code": "slow", "severity": "warning"}]}
    assert [d.change for d in akgfix.diff(audited(estimate=None), audited(**slow))] == ["same"]


def test_folders_that_diff_cannot_compare(tmp_path):
    (tmp_path / "results").mkdir()
    saved(tmp_path / "results" / "r.jsonl", akgfix.to_json(akgfix.analyze(fixture("pr778"))))
    with pytest.raises(InvalidError, match=r"no kernel was found|results are given as a file"):
        akgfix.diff(tmp_path / "results", tmp_path / "results")
    cli("fix", DUMPS / "pr778-2.9.0", "-o", tmp_path / "fixed")
    with pytest.raises(InvalidError, match=r"results of audit, and .* results of analyze"):
        akgfix.diff(DUMPS / "pr778-2.9.0", tmp_path / "fixed")


def test_diff_of_lists_of_paths_and_of_an_unsupported_kernel(tmp_path):
    other = document("row_sum")
    other["op_desc"][0]["name"] = "Foo"
    (found,) = akgfix.diff([fixture_path("row_sum")], [saved(tmp_path / "k.json", other)])
    assert (found.change, "Foo" in found.why[0]) == ("worse", True)
    with pytest.raises(InvalidError, match="int is no result"):
        akgfix.diff([1], [2])
