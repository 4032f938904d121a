"""Helpers that several test files use."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import akgfix
from akgfix.ops import observable
from akgfix.testing.compare import Reference
from akgfix.testing.tolerance import Rounding

ROOT = Path(__file__).parent.parent
DUMPS = ROOT / "tests" / "dumps"
FIXTURES = sorted(path.stem for path in (ROOT / "fixtures").glob("*.json"))


def fixture_path(name):
    return ROOT / "fixtures" / f"{name}.json"


def fixture(name):
    return akgfix.load(fixture_path(name))


def document(name):
    return json.loads(fixture_path(name).read_text())


def cli(*args, stdin=b"", **options):
    command = [sys.executable, "-m", "akgfix", *map(str, args)]
    done = subprocess.run(
        command, input=stdin, capture_output=True, cwd=ROOT, timeout=120, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def instances(statement):
    """Every instance of a statement, as {loop: value}, in the order of its loops."""
    names = [loop.name for loop in statement.loops]
    for values in itertools.product(*(range(loop.extent) for loop in statement.loops)):
        point = dict(zip(names, values, strict=True))
        if all(index.at(point) >= 0 for index in statement.where):
            yield point


def address(access, point):
    """The element that an access touches, from its subscripts; None outside its guard."""
    if any(index.at(point) < 0 for index in access.guard):
        return None
    offset = 0
    for index, extent in zip(access.point, access.tensor.shape, strict=True):
        offset = offset * extent + index.at(point)
    return offset


def along(statement, axis, point):
    """The position of an instance on a collapsed axis."""
    position = 0
    for name in axis:
        position = position * statement.extents[name] + point[name]
    return position


def compare(kernel, inputs, expected, actual, exact=False, rounding=Rounding.OURS):
    """The first element that lies outside its tolerance."""
    reference = Reference(kernel, inputs, expected, rounding, exact)
    found = (reference.mismatch(tensor, actual[tensor.name]) for tensor in observable(kernel))
    return next(filter(None, found), None)
