"""What the commands print about a folder."""

import json
import re
import shlex
import shutil
from dataclasses import replace

import pytest

import akgfix
from akgfix.api.caches import apply
from akgfix.formats.shortened import expanded
from akgfix.render.digest import COLUMNS, LINES, Digest, Row, digest_lines
from akgfix.render.words import short_name
from akgfix.repair.apply import cpu
from akgfix.support.errors import InvalidError
from tests.akg.test_cache import store
from tests.support import DUMPS, ROOT, cli, fixture, fixture_path, json_lines
from tests.targets import transposed

LONG = "Fused_" + "Mul_Add_" * 9 + "fusion_%d"
COUNT = 24  # with two lines or more for each, they cannot all be listed


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Kernels that AKG gets wrong, and one that needs nothing."""
    folder = tmp_path_factory.mktemp("net")
    for n in range(COUNT):
        kernel = replace(fixture("akg_scalar_race"), name=LONG % n)
        akgfix.save(kernel, folder / f"{kernel.name}.info")
    shutil.copy(fixture_path("in_place_with_tail"), folder / "fine.json")
    return folder


def next_command(done):
    (line,) = (line for line in done.stdout.splitlines()[:8] if line.startswith("next: "))
    return shlex.split(line)[2:]


def test_each_command_opens_with_its_answer_and_fits_a_screen(network, tmp_path):
    answers = {
        ("analyze", network): "24 predicted wrong",
        ("fix", network, "-o", tmp_path / "fixed"): "24 rewritten",
        ("diff", network, tmp_path / "fixed"): "24 better",
        ("report", network, "-o", tmp_path / "report.html"): "24 predicted wrong",
    }
    for command, answer in answers.items():
        done = cli(*command)
        lines = done.stdout.splitlines()
        assert lines[0].startswith("25 kernels: ") and answer in lines[0] and next_command(done)
        assert len(lines) <= LINES and re.fullmatch(r"and \d+ more, which -v lists", lines[-1])
        assert "fine.json" not in done.stdout and done.stderr == ""


@pytest.mark.parametrize("command", [["verify", "--backend=none"], ["tune"]])
def test_kernels_that_need_nothing_are_only_counted(command, tmp_path):
    for name in ("a.json", "b.json"):
        shutil.copy(fixture_path("in_place_with_tail"), tmp_path / name)
    answer, *_, step = cli(*command, tmp_path).stdout.splitlines()
    assert answer.startswith("2 kernels: 2 ") and step.startswith("next: akgfix ")


def test_dumps_fit_a_screen_too():
    done = cli("audit", DUMPS)
    assert len(done.stdout.splitlines()) <= LINES and "5 wrong" in done.stdout.splitlines()[0]
    assert cli(*next_command(done)).returncode == 1


def test_verbose_and_json_have_the_rest(network):
    assert cli("analyze", network, "-v").stdout.count("predicted wrong  ") == COUNT
    assert len(json_lines(cli("analyze", network, "--format=json"))) == COUNT + 1


def test_a_cause_is_said_once_and_the_next_command_runs(network):
    done = cli("analyze", network)
    assert done.stdout.count("which is a race") == 1
    step = next_command(done)
    assert "..." in step[1] and "which is a race" in cli(*step).stdout


def test_many_errors_leave_room_for_the_answer(tmp_path):
    for n in range(50):
        (tmp_path / f"broken{n}.info").write_text("{" + " " * (n // 2 if n < 40 else 99) + "]")
    shutil.copy(fixture_path("row_sum"), tmp_path)
    done = cli("analyze", tmp_path)
    assert len((done.stdout + done.stderr).splitlines()) <= LINES and done.returncode == 2
    assert "50 more could not be judged" in done.stdout and "30 more such" in done.stderr
    assert cli("audit", ROOT / "fixtures").stderr.count("needs AKG") == 1


def test_a_reason_is_cut_and_a_name_never_is():
    rows = [Row({"kernel": "k" * 200}, "word " * 200)] * 30
    lines = digest_lines(Digest(["An answer. " * 30], "akgfix x", rows))
    assert len(lines) <= LINES and {len(x) for x in lines if len(x) > COLUMNS} == {200}


# Shortened names


def test_a_shortened_name_finds_its_file(network, tmp_path, monkeypatch):
    file = network / f"{LONG % 7}.info"
    monkeypatch.chdir(network.parent)
    for given in (network / short_name(file.name), network / short_name(file.stem)):
        assert expanded(str(given)) == str(file)
    akgfix.save(akgfix.load(file), tmp_path / "renamed.json")
    monkeypatch.chdir(tmp_path)
    assert expanded(short_name(file.stem)) == "renamed.json"


def test_it_never_guesses(network, tmp_path):
    with pytest.raises(InvalidError, match=r"it may be .* and 22 more; give one of those"):
        expanded(str(network / "Fused_Mul...info"))
    (real := tmp_path / "a...b.json").touch(), (tmp_path / "axb.json").touch()
    assert expanded(str(real)) == str(real)
    done = cli("analyze", tmp_path / "no...such.json")
    assert done.returncode == 2 and "no...such.json" in done.stderr


# Notes


def test_the_old_rule_is_named_only_where_it_matters():
    def names_it(kernel, **options):
        return "1.8.0" in json.dumps(akgfix.to_json(akgfix.analyze(kernel, **options)))

    assert names_it(fixture("pr778")) and names_it(fixture("pad_by_two"), policy="global")
    assert not names_it(fixture("pad_by_two"))
    assert not names_it(replace(fixture("pr778"), process="cpu"))


# apply


@pytest.mark.cc
def test_apply_lists_only_what_it_changes_and_gives_the_time_won(cache, monkeypatch, capsys):
    times = {"wrong": [4e-6, 3e-6], "slow": [9e-6, 2e-6], "fast": [1e-6, 1e-6]}
    monkeypatch.setattr(cpu, "best_times", lambda kernel, *_: times[kernel.name])
    for name in times:
        store(cache, name, "if (i == 77) z[i] = 0" if name == "wrong" else "")
    switches = dict.fromkeys(("all", "dry_run", "undo", "finite_only"), False)
    apply(str(cache), "text", False, akg=None, memory=256, timeout=60, gpu="h200", **switches)
    printed, errors = capsys.readouterr()
    assert not errors, errors
    assert printed.startswith(
        "3 kernels: 1 kept, 2 replaced; 1 of the replaced had been wrong.\nTime won: 8 µs"
    )
    assert re.findall(r"/(\w+)\.info", printed) == ["wrong", "slow"]


@pytest.mark.cc
@pytest.mark.parametrize(
    ("new", "reason"),
    [(89e-9, "saves less than 0.1 µs"), (119e-9, "does not save 10%"), (200e-9, "slower")],
)
def test_a_reason_agrees_with_its_numbers(cache, monkeypatch, new, reason):
    monkeypatch.setattr(cpu, "best_times", lambda *_: [120e-9, new])
    store(cache, "k")
    (result,) = akgfix.apply(cache)
    assert result.action == "kept" and reason in result.why


def test_tune_refuses_a_file_that_akg_would_take_for_empty(tmp_path):
    done = cli("tune", fixture_path("heavy_math"), "-o", tmp_path / "repository.txt")
    assert done.returncode == 2 and ".json" in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.cc
def test_the_next_command_runs_after_fix_of_a_cache(cache):
    store(cache, "plain"), store(cache, "risky", kernel=transposed([32, 48], "float16"))
    assert cli(*next_command(cli("fix", cache, "-o", cache.parent / "out"))).returncode == 0


def test_a_replaced_kernel_is_better_than_a_refuted_one():
    old = akgfix.to_json(akgfix.audit(DUMPS / "cpu-half-transpose"))
    new = old | {"findings": [], "code_proof": "unknown", "replaced": {"by": "akgfix", "why": ""}}
    new["akg"] = old["akg"] | {"vector_bytes": 0}
    assert [one.change for one in akgfix.diff([old], [new])] == ["better"]
