"""Helpers that several test files use."""

import itertools
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import akgfix
from akgfix.ir.targets import target_for
from akgfix.mapping import schedule
from akgfix.ops import observable
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.kernels import machine_for, plan_for
from akgfix.plan.pins import differences
from akgfix.plan.planner import plan_of
from akgfix.plan.stages import Convention
from akgfix.testing.compare import Reference
from akgfix.testing.execute import execute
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


def own_plan(kernel, backend="none", target=None, zeroed=()):
    target = target_for(kernel, target or ("cuda" if backend == "cuda" else None))
    return plan_for(kernel, target, Convention(frozenset(zeroed)), machine_for(target, backend))


def own_mapped(kernel, backend="none", target=None):
    return mapped_for(own_plan(kernel, backend, target))


def nodes_of(mapped, kind):
    return [n for x in mapped.launches for n in schedule.nodes(x.body) if isinstance(n, kind)]


def with_decision(vectorization, name, **change):
    decisions = vectorization.decisions
    return replace(vectorization, decisions={**decisions, name: replace(decisions[name], **change)})


def edited_plan(kernel, backend, statement=-1, **change):
    """The plan that follows another decision for one statement."""
    own = akgfix.analyze(kernel).vectorization
    edited = with_decision(own, own.program.statements[statement].name, **change)
    return plan_of(edited, machine_for(own.target, backend), differences(own, edited))


def run_plan(kernel, plan, memory=32, **options):
    return execute(kernel, plan, mapped_for(plan), 0, memory, **options)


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
