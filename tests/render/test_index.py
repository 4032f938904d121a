"""The report's index, its addresses and its pictures, in a real browser where that matters."""

import re
import shutil

import pytest

import akgfix
from akgfix.render.words import short_name
from akgfix.repair.apply import cpu
from tests.akg.test_cache import store
from tests.support import DUMPS, cli, fixture, fixture_path
from tests.targets import on_cpu

LONG = "Fused_" + "Mul_Add_" * 9 + "fusion_1234567890"


def opened(page, report, link=""):
    page.goto("about:blank")
    page.goto(report.as_uri() + link)


def table(page):
    """The visible rows, each by the titles of its columns."""
    titles = page.locator("#index th").all_text_contents()
    rows = page.locator("#index tbody tr:visible").all()
    texts = ([text.strip() for text in row.locator("td").all_text_contents()] for row in rows)
    return [dict(zip(titles, row, strict=True)) for row in texts]


def fits(page):
    wide = (
        "[...document.querySelectorAll('html, .scroll')].some(e => e.scrollWidth > e.clientWidth)"
    )
    return not page.evaluate(wide)


def negation(name, size):
    b = on_cpu(name)
    return b.build(b.op("Neg", b.input("x", [size])))


@pytest.mark.cc
def test_a_cache_after_apply(page, cache, monkeypatch):
    times = {"a_wrong": [4e-6, 3e-6], "b_slow": [9e-6, 2e-6], "c_fast": [1e-6, 1e-6]}
    monkeypatch.setattr(cpu, "best_times", lambda kernel, *_: times[kernel.name])
    for name in times:
        store(cache, name, "if (i == 77) z[i] = 0" if name == "a_wrong" else "")
    akgfix.apply(cache)
    report = cache.parent / "report.html"
    assert cli("report", cache, DUMPS, fixture_path("pr778"), "-o", report).returncode == 1
    opened(page, report)
    assert fits(page)  # with nearly every column that there is

    assert cli("report", cache, "-o", report).returncode == 0
    opened(page, report)
    answer = page.inner_text("#answer")
    assert "replaced 2 kernels, of which 1 had been wrong. Time won: 8 µs" in answer
    assert "estimate" not in answer
    assert page.locator("#mended a").all_inner_texts() == ["a_wrong"]
    assert [
        (row["kernel"].split("/")[0], row["apply"], row["time won"]) for row in table(page)
    ] == [
        ("b_slow", "replaced", "7 µs"),
        ("a_wrong", "replaced, was wrong", "1 µs"),
        ("c_fast", "kept", ""),
    ]


@pytest.mark.cc
def test_a_kernel_without_its_binary_gets_what_audit_says(page, cache):
    store(cache, "intact"), store(cache, "damaged").with_suffix(".so").unlink()
    audited = cli("audit", cache)
    done = cli("report", cache, "-o", report := cache.parent / "report.html")
    assert (done.returncode, done.stderr) == (audited.returncode, audited.stderr)
    opened(page, report)
    damaged, intact = table(page)
    assert done.returncode == 2 and "its .so file is missing" in damaged["kernel"]
    assert (damaged["state"], damaged["AKG's code"], intact["AKG's code"]) == (
        "not judged",
        "",
        "unknown",
    )
    assert "proved" not in page.inner_text("#index")


def test_each_column_judges_one_thing(page, tmp_path):
    report = tmp_path / "report.html"
    akgfix.report(fixture_path("akg_scalar_race"), DUMPS / "row-sum-split", output=report)
    opened(page, report)
    verdicts = [(row["akgfix's plan"], row["AKG's tree"], row["AKG's code"]) for row in table(page)]
    assert verdicts == [("", "refuted", "unknown"), ("proved", "", "")]


def test_a_link_never_opens_a_namesake(page, tmp_path, monkeypatch):
    for folder, size in (("old", 11), ("new", 22), ("other/new", 33)):
        (tmp_path / folder).mkdir(parents=True)
        akgfix.save(negation("twin", size), tmp_path / folder / "k.json")
    report = tmp_path / "report.html"

    def rebuilt(folder, *files):
        monkeypatch.chdir(tmp_path / folder)
        akgfix.report(*files, fixture("row_sum"), output=report)

    def size_at(link):
        opened(page, report, link)
        found = re.search(r"\b(11|22|33)\b", " ".join(page.locator(".head").all_inner_texts()))
        return found and int(found[1])

    rebuilt(".", "old/k.json", "new/k.json")
    opened(page, report)
    links = [a.get_attribute("href") for a in page.locator("a:text('twin')").all()]
    sizes = list(map(size_at, links))
    assert sorted(sizes) == [11, 22]
    rebuilt("new", "k.json", "../old/k.json")
    assert list(map(size_at, links)) == sizes
    assert page.title() == "twin · akgfix" and page.inner_text(".file").endswith("k.json")
    page.click("#back a")
    page.wait_for_selector("#index")
    assert page.title() == "3 kernels · akgfix"

    old, new = links if sizes[0] == 11 else reversed(links)
    rebuilt(".", "old/k.json")
    assert (size_at(old), size_at(new)) == (11, None)
    rebuilt(".", "old/k.json", "new/k.json", "other/new/k.json")
    assert (size_at(old), size_at(new)) == (11, None)
    assert "cannot tell which" in page.inner_text("#missing") and len(table(page)) == 3


def test_the_search_takes_a_shortened_name_and_outlasts_back(page, tmp_path):
    report = tmp_path / "report.html"
    akgfix.report(negation(LONG, 8), negation(LONG + "1", 8), fixture("row_sum"), output=report)
    opened(page, report)
    page.fill("#search", short_name(LONG + "1"))
    assert len(table(page)) == 1
    page.fill("#search", "row_sum")
    shutil.copy(report, other := tmp_path / "other.html")
    for leave in (lambda: page.click("a:text('row_sum')"), lambda: page.goto(other.as_uri())):
        leave()
        page.go_back()
        page.wait_for_selector("#shown:text('1 shown')")
        assert (page.input_value("#search"), len(table(page))) == ("row_sum", 1)


def test_time_that_is_lost_has_its_cause_and_untried_is_not_nothing(page, tmp_path):
    report = tmp_path / "report.html"
    akgfix.report(fixture("more_than_int32_elements"), fixture("softmax"), output=report)
    opened(page, report)
    slow, not_slow = table(page)
    assert (slow["fix wins"], not_slow["fix wins"], not_slow["state"]) == (
        "nothing",
        "not tried",
        "",
    )
    styles = [
        page.eval_on_selector(f"td:text-is('{text}')", "e => getComputedStyle(e).fontStyle")
        for text in ("nothing", "not tried")
    ]
    assert styles == ["normal", "italic"] and "most time goes to" in not_slow["kernel"]
    opened(page, report, "#softmax")
    assert "most time goes to" in page.inner_text(".cause")


def test_a_statement_with_no_axis_has_one_lane(page, tmp_path):
    akgfix.report(fixture("pr778"), output=(report := tmp_path / "report.html"))
    opened(page, report)
    lanes = {
        name: {svg.locator("circle").count() for svg in page.locator(f".s-{name} .lanes").all()}
        for name in ("S2", "S3")
    }
    assert lanes == {"S2": {1}, "S3": {4}}


def test_alignment_is_to_a_power_of_two():
    b = akgfix.Builder("rows_of_3")
    rows = b.build(b.op("ReduceSum", b.input("x", [64, 3]), axis=[1], keep_dims=True))
    html = akgfix.report(fixture("nms"), fixture("odd_row_pitch"), rows)
    assert {*re.findall(r"off a multiple of (\d+)", html)} <= {"2", "4", "8", "16"}
    assert "off a multiple of" in html


def test_the_old_rule_is_shown_only_where_it_is_unsafe():
    shown = {name: "1.8.0" in akgfix.report(fixture(name)) for name in ("pr778", "pad_by_two")}
    assert shown == {"pr778": True, "pad_by_two": False}
