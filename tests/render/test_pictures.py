"""Graphs and the HTML report."""

import os
import re
from xml.etree import ElementTree

import networkx as nx
import pygraphviz
import pytest

import akgfix
from akgfix import Builder
from akgfix.render import drawing
from tests.support import DUMPS, FIXTURES, ROOT, cli, fixture, fixture_path

NAMES = ['<b>x</b> "q" \\N &amp; \\', "</script><img src=x onerror=alert(1)>", "张量'", "<html>"]


def awkward():
    b = Builder(NAMES[1])
    scalar = b.op("Neg", b.input(NAMES[3], [1]), name=NAMES[0])
    return b.build(scalar, b.op("Mul", b.input("x\x01", [64]), scalar, name=NAMES[2]))


def test_the_blocking_edge_of_pr778():
    graph = akgfix.graph(fixture("pr778"))
    edge = {"kind": "flow", "tensor": "output_0_2", "distance": "(0..12287)", "blocks": "i0"}
    assert list(graph.edges(data=True)) == [("S1", "S2", edge)]
    assert dict(graph.nodes(data="decision")) == {
        "S0": "vector",
        "S1": "blocked",
        "S2": "blocked",
        "S3": "vector",
    }


def test_the_other_views():
    assert nx.is_arborescence(akgfix.graph(fixture("softmax"), view="tree"))
    operators = akgfix.graph(fixture("pr778"), view="ops")
    assert (len(operators), nx.is_directed_acyclic_graph(operators)) == (5 + 9, True)


@pytest.mark.parametrize("view", ["dependences", "tree", "ops"])
def test_names_stay_text_in_every_format(view, tmp_path):
    for suffix in ("svg", "png", "dot", "graphml"):
        akgfix.graph(awkward(), tmp_path / f"g.{suffix}", view=view)
    drawn = "".join(ElementTree.parse(tmp_path / "g.svg").getroot().itertext()).replace("\xa0", " ")
    labels = str(
        [
            data["label"].split("\n")
            for _, data in nx.read_graphml(tmp_path / "g.graphml").nodes(data=True)
        ]
    )
    assert all(name in drawn for name in NAMES[:3])
    assert NAMES[2] in labels
    assert len(pygraphviz.AGraph(str(tmp_path / "g.dot"))) == len(
        akgfix.graph(awkward(), view=view)
    )
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")


def test_the_graph_command(tmp_path):
    assert cli("graph", fixture_path("pr778"), "-o", tmp_path / "g.SVG").returncode == 0
    assert (tmp_path / "g.SVG").read_text().count('class="cluster"') == 3
    assert cli("graph", fixture_path("pr778"), "-o", tmp_path / "g.gif").returncode == 2
    assert not (tmp_path / "g.gif").exists()


def test_an_analysis_shows_itself_in_a_notebook():
    assert "BLOCKS lanes along i0" in akgfix.analyze(fixture("pr778"))._repr_svg_()


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("broadcast_along_vector_axis", ["broadcast", "contiguous", "contiguous"]),
        ("transpose_serves_one_side", ["strided", "contiguous"]),
        ("odd_row_pitch", ["misaligned", "contiguous"]),
        ("pad_by_two", ["guarded", "contiguous"]),
    ],
)
def test_each_access_has_its_picture(name, kinds):
    assert re.findall(r'class="lanes (\w+)"', akgfix.report(fixture(name))) == kinds


def test_clicking_through_a_report(page, tmp_path):
    akgfix.save(awkward(), tmp_path / "awkward.json")
    (tmp_path / "broken.info").write_text('{"op_desc": [')
    report, dump = tmp_path / "report.html", ROOT / "tests" / "dumps" / "pr778-2.9.0"
    assert cli("report", "fixtures", tmp_path, dump, "-o", report).returncode == 2
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())

    rows = page.locator("#index tbody tr:visible")
    assert rows.count() == len(FIXTURES) + 3
    states = [
        int(cell.get_attribute("data-number"))
        for cell in page.locator("#index td:nth-child(2)").all()
    ]
    assert states[0] == 1 and states == sorted(states, reverse=True)  # the unreadable one is first
    page.click("th:has-text('filters')")
    assert "pr778" in rows.first.inner_text()

    page.fill("#search", "fixtures pr778")
    assert rows.count() == 1
    rows.locator("a").click()
    page.click(".dependences .s-S2")
    chosen = [
        page.locator(f"{where} .chosen.s-S2").count()
        for where in (".tree", ".dependences", ".accesses")
    ]
    assert (chosen, page.locator(".chosen.s-S1").count()) == ([1, 1, 1], 0)
    page.click(".code summary")
    assert "akgfix_kernel" in page.inner_text("pre")
    assert "proved" in page.inner_text(".proof")

    for words, expected in (("2.9.0", "AKG beside akgfix"), ("awkward", NAMES[0])):
        page.click("#back a")
        page.fill("#search", words)
        rows.locator("a").click()
        page.wait_for_selector("main h1")
        assert expected in page.inner_text("main")
    assert page.inner_text("main h1") == NAMES[1]
    assert (problems, requests, page.locator("img").count()) == ([], [report.as_uri()], 0)


def test_a_link_outlasts_the_ranking_and_a_namesake(page, tmp_path):
    names, report = ["row_sum", "softmax"], tmp_path / "report.html"
    akgfix.report(*map(fixture, names), awkward(), output=report)
    page.goto(report.as_uri())
    links = {a.inner_text(): a.get_attribute("href") for a in page.locator("#index a").all()}
    assert links["softmax"] == "#softmax"
    akgfix.report(*map(fixture, ["pr778", "softmax", "softmax"]), awkward(), output=report)
    for name, link in links.items():
        page.goto("about:blank"), page.goto(report.as_uri() + link)
        if name == "row_sum":
            assert "no kernel named row_sum" in page.inner_text("#missing")
        else:
            assert page.inner_text("main h1") == name


def contrast(page, selector, style, behind="body"):
    def luminance(of, name):
        text = page.eval_on_selector(of, "(e, name) => getComputedStyle(e)[name]", name)
        red, green, blue = ((int(n) / 255) ** 2.2 for n in re.findall(r"\d+", text)[:3])
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    pair = luminance(selector, style), luminance(behind, "backgroundColor")
    return max(pair) / min(pair), pair[1] < 0.5


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_large_kernel_by_keyboard(browser, scheme, tmp_path):
    akgfix.report(fixture("nms"), fixture("row_sum"), output=tmp_path / "report.html")
    page = browser.new_page(offline=True, color_scheme=scheme)
    page.goto((tmp_path / "report.html").as_uri())

    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("s => document.activeElement.matches(s)", selector):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    tab_to("a[href='#nms']"), page.keyboard.press("Enter")
    page.wait_for_selector("main h1:focus")
    assert page.locator(".accesses:visible").count() == 0 and page.is_visible(".key")
    tab_to(".outline .s-S3 button"), page.keyboard.press("Enter")
    assert page.is_visible(".accesses .chosen.s-S3") and page.is_visible(
        ".dependences .chosen.s-S3"
    )
    tab_to("div.graph")
    widths = []
    for key in "0++-":
        page.keyboard.press(key)
        widths.append(page.locator("div.graph:focus svg").bounding_box()["width"])
    assert widths[0] < widths[1] < widths[2] > widths[3]
    for svg in page.locator("div.graph svg:visible").all():
        assert svg.bounding_box()["width"] < page.viewport_size["width"]
    for seen in (
        (".graph text", "fill"),
        (".quiet", "color"),
        (".head.vector", "color", ".head.vector"),
    ):
        ratio, is_dark = contrast(page, *seen)
        assert ratio > 4.5 and is_dark == (scheme == "dark")


def test_a_dump_shows_whose_tree_and_lanes_are_whose(tmp_path):
    html = akgfix.report(DUMPS / "pr778-2.9.0")
    theirs, ours = re.split("AKG&#39;s tree and lanes|akgfix&#39;s tree and lanes", html)[2::2]
    assert "scalar" in theirs and "float32" not in theirs and "4 x float32 along" in ours
    assert "Time lost: 11." in html
    assert re.search("For AKG's own code, it is <b>unknown, because", html)
    assert "its filter: 8 lanes, 96 tasks" in akgfix.report(DUMPS / "cpu-scalar-and-reader")


def test_every_dump_has_a_page(tmp_path):
    done = cli("report", DUMPS, "-o", tmp_path / "report.html", "--jobs=1")
    pages = (tmp_path / "report.html").read_text()
    assert done.returncode == 1 and pages.count("<article>") == len(os.listdir(DUMPS))
    assert re.search(r'<td class="akg"><svg class="lanes contiguous"', pages)


def test_a_large_picture_is_drawn_apart_within_a_limit(tmp_path, monkeypatch):
    b = Builder("wide")
    analysis = akgfix.analyze(b.build(*(b.op("Neg", b.input("x", [8])) for _ in range(101))))
    akgfix.graph(analysis, tmp_path / "a.svg")
    assert "filter 100" in (tmp_path / "a.svg").read_text()
    monkeypatch.setattr(drawing, "_SECONDS", 0.001)
    with pytest.raises(akgfix.UnsupportedError, match="did not lay out 101 nodes"):
        akgfix.graph(analysis, tmp_path / "b.svg")
    assert not (tmp_path / "b.svg").exists()
    assert "did not lay out" in analysis._repr_svg_()
