"""The manual's commands and programs run, and its lists are complete."""

import os
import re
import shlex
import subprocess
import sys

import pytest

import akgfix
from akgfix.formats.onnx.walk import TRANSLATIONS
from akgfix.ir.findings import CODES
from akgfix.ops import OPERATORS
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [
    pytest.param(language, body, id=f"{page.stem}-{n}")
    for page in PAGES
    for n, (language, body) in enumerate(
        re.findall(r"```(sh|python|console)\n(.*?)```", page.read_text(), re.S)
    )
    if "pip install" not in body
]


@pytest.mark.cc
@pytest.mark.parametrize(("language", "body"), BLOCKS)
def test_examples(language, body, tmp_path):
    for folder in ("fixtures", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    env = {**os.environ, "PYTHONPATH": str(ROOT), "AKGFIX_AKG": ""}

    def run(program, *args):
        prefix = [sys.executable, *(["-m", "akgfix"] if program == "akgfix" else [])]
        return subprocess.run(
            [*prefix, *args], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    if language == "python":
        assert run("python", "-c", body).stderr == ""
    for line in body.splitlines() if language == "sh" else ():
        done = run(*shlex.split(line, comments=True))
        assert done.returncode == line.endswith("exits 1"), done.stderr
    for session in body.split("$ ")[1:] if language == "console" else ():
        command, *shown = session.strip().splitlines()
        printed = run(*shlex.split(command)).stdout
        assert all(line.removesuffix("...") in printed for line in shown)


def test_everything_is_listed():
    def words(page):
        return set(re.findall(r"[\w-]+", (ROOT / "docs" / page).read_text()))

    assert {*OPERATORS} <= words("operators.md") and {*TRANSLATIONS} <= words("onnx.md")
    assert set(akgfix.__all__) - {"Finding"} <= words("library.md")


def test_each_finding_is_listed_with_its_severity():
    rows = re.findall(r"^\| (`.*?`) \| (\w+)", (ROOT / "docs/findings.md").read_text(), re.M)
    listed = {code: severity for codes, severity in rows for code in re.findall("[a-z-]+", codes)}
    assert listed == CODES


def test_every_link_has_its_page_and_its_heading():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        for file, anchor in re.findall(r"\]\((?!https:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page_and_every_command_has_one():
    linked = set(re.findall(r"docs/(\w+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in PAGES[1:]}
    jobs = ("exec", "watch", "audit", "apply", "fix", "tune", "reduce", "diff", "report")
    assert {f"{job}.md" for job in jobs} <= linked
