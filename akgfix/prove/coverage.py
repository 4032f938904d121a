"""Coverage: every instance runs, nothing else does, and an update runs only once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

from akgfix.ir.findings import Witness
from akgfix.ir.index import inside
from akgfix.poly.program import Statement
from akgfix.prove.events import Event, Site, as_written, is_run_by, same_element, same_instance
from akgfix.prove.formula import Formula, differ, disjunction, equal, formula
from akgfix.prove.witness import about_one, element, example


def every_instance_runs(statement: Statement, sites: Sequence[Site]) -> Witness | None:
    wanted, write = Event(as_written(statement), "x"), statement.write
    missed = wanted.happens
    for run in (Event(site, "y") for site in sites):
        missed -= is_run_by(wanted, run, run.happens, run.position)
    if not missed:
        return None
    at = example(missed & wanted.touches(write) or missed, wanted, here=wanted.say(write.address))
    problem = f"never runs, so {element(write.tensor, at['here'])} misses it"
    return about_one("coverage", wanted, write, at, problem)


def only_instances_run(site: Site) -> Witness | None:
    """With the statement's own bounds, this keeps every access inside its tensor."""
    statement, x = site.statement, Event(site, "x")
    point = [site.placed(loop.index) for loop in statement.loops]
    limits = inside(point, [loop.extent for loop in statement.loops])
    limits += tuple(map(site.placed, statement.where))
    stray = limits and x.happens & formula(disjunction(f"{x.say_placed(i)} < 0" for i in limits))
    if not stray:
        return None
    write = statement.write
    at = example(stray & x.touches(write) or stray, x, here=x.say(write.address))
    problem = f"runs, but is no instance; it would write {element(write.tensor, at['here'])}"
    return about_one("bounds", x, write, at, problem)


@dataclass(frozen=True, slots=True)
class Repeat:
    """Two runs of one instance."""

    x: Event
    y: Event
    pairs: Formula
    by: str  # "blocks", "threads" or "steps"


def repeats(sites: Sequence[Site]) -> Iterator[Repeat]:
    for ours, theirs in combinations_with_replacement(sites, 2):
        if ours.excludes(theirs):
            continue
        x, y = Event(ours, "x"), Event(theirs, "y")
        pairs = x.happens & y.happens & same_instance(x, y)
        if ours is theirs:
            pairs &= formula(differ(zip(x.position, y.position, strict=True)))
        if not pairs:
            continue
        if ours.number == theirs.number:
            for by, a, b in (("blocks", x.blocks, y.blocks), ("threads", x.threads, y.threads)):
                if apart := pairs & formula(differ(zip(a, b, strict=True))):
                    yield Repeat(x, y, apart, by)
                pairs &= formula(*equal(zip(a, b, strict=True)))
        if pairs:
            yield Repeat(x, y, pairs, "steps")


def updates_run_once(repeat: Repeat) -> Witness | None:
    """An instance may run again only if it computes the same again."""
    x, y = repeat.x, repeat.y
    write = x.item.write
    for read in y.item.accesses[:-1]:
        if read.tensor.name == write.tensor.name:
            twice = repeat.pairs & x.touches(write) & y.touches(read)
            if twice := twice & formula(*same_element(x, write, y, read)):
                at = example(twice, x, here=x.say(write.address))
                problem = f"updates {element(write.tensor, at['here'])} from its old value, and "
                if repeat.by == "steps":
                    return about_one("coverage", x, write, at, problem + "runs more than once")
                return about_one("race", x, write, at, problem + f"several {repeat.by} each run it")
    return None
