"""An analysis in the few words that the text, the graphs and the report all use."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from akgfix.ir.index import Var, format_guard
from akgfix.mapping.ascend import Tiling
from akgfix.mapping.cost.model import Estimate
from akgfix.poly.program import Access, Statement
from akgfix.prove.verdict import Proof, Subject
from akgfix.render.words import count, listed
from akgfix.support.units import amount, duration
from akgfix.testing.verdict import Execution
from akgfix.vectorize.analysis import Analysis, Filter
from akgfix.vectorize.plan import Choice, Decision

_SUBJECTS = {
    Subject.PLAN: "the plan",
    Subject.C: "the plan and its loops in C",
    Subject.CUDA: "the plan and its launches in CUDA",
    Subject.GROUPS: "the kernel's groups, run in any order",
    Subject.AKG_SOURCE: "AKG's source",
    Subject.AKG_TREE: "AKG's schedule tree",
    Subject.AKG_SETTING: "the mapping that the setting asks for",
    Subject.AKG_BAND: "any tiling of the band; AKG picks the tiles",
}


@dataclass(frozen=True, slots=True)
class Row:
    """Statements of one filter that got the same decision for the same reason."""

    statements: tuple[str, ...]
    writes: str
    loops: str
    vector: str
    why: str


def headline(analysis: Analysis) -> list[str]:
    target, parts = analysis.target, len(analysis.filters)
    machine = f"{target.name}, {target.vector_bytes}-byte vectors"
    size = [
        count(len(analysis.kernel.ops), "op"),
        count(len(analysis.schedule.program.statements), "statement"),
        f"set of {parts} filters" if parts > 1 else "1 filter",
    ]
    return [machine + ", global policy" * (analysis.policy == "global"), ", ".join(size)]


def loops(statement: Statement) -> str:
    return " x ".join(str(loop.extent) for loop in statement.loops) or "-"


def vector(statement: Statement, decision: Decision) -> str:
    if not decision.axis:
        return "none"
    pairs = zip(statement.accesses[::-1], decision.widths[::-1], strict=True)
    widest, _ = max(pairs, key=lambda pair: pair[1])
    return f"{decision.lanes} x {widest.tensor.dtype}"


def loop_kinds(choice: Choice) -> str:
    kinds: dict[str, list[str]] = {}
    for name, kind in choice.loops:
        kinds.setdefault(kind, []).append(name)
    return "; ".join(f"{', '.join(names)} {kind}" for kind, names in kinds.items())


def reference(access: Access) -> str:
    guard = format_guard(access.guard, lambda atom: atom.name if isinstance(atom, Var) else "?")
    return str(access) + (f" if {' and '.join(guard)}" if guard else "")


def rows(choices: Mapping[str, Choice], filter: Filter) -> list[Row]:
    units: dict[tuple[str, ...], list[Statement]] = {}
    for statement in filter.statements:
        units.setdefault(choices[statement.name].unit, []).append(statement)
    alike: dict[tuple[str, str, str], list[Statement]] = {}
    for statements in units.values():
        lead = max(statements, key=lambda s: (choices[s.name].decision.lanes, s.box_size))
        choice = choices[lead.name]
        tail = choice.decision.tail(lead)
        why = choice.reason + (f"; tail of {tail}" if tail else "")
        if choice.decision.axis and any(kind == "sequential" for _, kind in choice.loops):
            why += f"; {loop_kinds(choice)}"
        alike.setdefault((loops(lead), vector(lead, choice.decision), why), []).extend(statements)
    found = []
    for key, statements in alike.items():
        written = list(dict.fromkeys(statement.write.tensor.name for statement in statements))
        found.append(Row(tuple(s.name for s in statements), listed(written), *key))
    return found


def proof(result: Proof) -> str:
    subject = _SUBJECTS[result.about]
    if result.status == "unknown":
        return f"unknown, because {result.reason} (the question is {subject})"
    return f"{result.status} for {subject}"


def execution(result: Execution) -> str:
    text: str = result.status
    if result.shrunk:
        name, shape = max(result.shrunk.items(), key=lambda item: math.prod(item[1]))
        text += f" on a shrunk shape with the same remainders ({name} as {list(shape)})"
    if result.blocks and result.blocks[0] < result.blocks[1]:
        ran, blocks = result.blocks
        text += f" on a sample of {ran:,} of the {blocks:,} blocks ({100 * ran / blocks:.2g}%)"
    if result.finite < 0.5:
        text += f", but only {result.finite:.0%} of one result is finite on these inputs"
    return f"{text}: {result.reason}" if result.reason else text


def estimate(time: Estimate) -> str:
    text = f"about {duration(time.seconds)} on {time.card.title}"
    if caveat := time.work.demand.caveat:
        return f"{text}, but only roughly: {caveat}"
    return f"{text}; its {amount(time.work.demand.bytes)} need {duration(time.limit_seconds)}"


def change(times: Sequence[Estimate]) -> str:
    """From the first time to the last."""
    first, last = (estimate(time) for time in (times[0], times[-1]))
    return first if len(times) == 1 else f"from about {duration(times[0].seconds)} to {last}"


def tiling(tiled: Tiling) -> list[str]:
    lines = [f"{tiled.op} {tiled.output}: {tiled.strategy}, because {tiled.why}"]
    if tiled.tiling_key is not None:
        memory = f"; {tiled.ub_bytes:,} bytes of UB" if tiled.ub_bytes is not None else ""
        lines.append(
            f"  {count(tiled.cores, 'core')}: {tiled.split}{memory}; TilingKey {tiled.tiling_key}"
        )
    return lines
