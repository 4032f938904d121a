"""An analysis in the few words that the text, the graphs and the report all use."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from akgfix.ir.index import Var, format_guard
from akgfix.ir.sizes import Size, enclosed, is_multiple, is_symbolic, known, unbound
from akgfix.mapping.ascend import Tiling
from akgfix.mapping.cost.model import Estimate
from akgfix.plan.stages import Override
from akgfix.poly.program import Access, Statement
from akgfix.prove.verdict import Proof, Subject
from akgfix.render.words import listed, short_name
from akgfix.support.units import amount, counted, duration
from akgfix.testing.verdict import Execution
from akgfix.vectorize.analysis import Analysis, Filter
from akgfix.vectorize.decision import Choice, Decision

if TYPE_CHECKING:  # `analyze` should not wait for the audit to load
    from akgfix.akg.audit.result import Pace

_MOST_SHAPES = 6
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
        counted(len(analysis.kernel.ops), "op"),
        counted(len(analysis.schedule.program.statements), "statement"),
        f"set of {parts} filters" if parts > 1 else "1 filter",
    ]
    if analysis.policy == "global":
        machine += ", global policy"
    return [machine, ", ".join(size)]


def loops(statement: Statement) -> str:
    return " x ".join(str(loop.extent) for loop in statement.loops) or "-"


def tail(statement: Statement, decision: Decision) -> int | str:
    """With symbols it is a formula, unless the decision's conditions leave none."""
    count, extent = decision.tail(statement), decision.extent(statement) - decision.start
    if not isinstance(count, Size):
        return count
    multiples = [(c.size, known(c.other)) for c in decision.conditions if c.relation == "%"]
    if is_multiple(extent, decision.lanes, multiples):
        return decision.start
    rest = f"{enclosed(extent)} % {decision.lanes}"
    return f"{decision.start} + {rest}" if decision.start else rest


def otherwise(filter: Filter, choices: Mapping[str, Choice]) -> str | None:
    """What happens where its conditions fail."""
    if not filter.conditions:
        return None
    vectors = [s for s in filter.statements if choices[s.name].decision.axis]
    bound = {
        n for s in vectors if choices[s.name].decision.conditions for n in choices[s.name].unit
    }
    names = list(dict.fromkeys(s.write.tensor.name for s in vectors if s.name in bound))
    is_all = not bound or all(s.name in bound for s in vectors)
    return "scalar" if is_all else f"scalar for {listed(names)}"


def conditions(filter: Filter, choices: Mapping[str, Choice]) -> str:
    tests = " and ".join(map(str, filter.conditions))
    return f"{filter.lanes} lanes if {tests}; otherwise {otherwise(filter, choices)}"


def symbols(analysis: Analysis) -> list[tuple[str, str]]:
    """Labelled lines about a kernel with symbols."""
    kernel = analysis.kernel
    if not (names := analysis.schedule.program.symbols):
        return []
    shapes = [f"{short_name(t.name)}{list(t.shape)}" for t in kernel.inputs if is_symbolic(t.shape)]
    equal = [f"{name} = {size}" for name, size in kernel.aliases.items()]
    lines = [("symbols", "; ".join(filter(None, [", ".join(names), ", ".join(equal)])))]
    if shapes:
        more = f" and {len(shapes) - _MOST_SHAPES} more" if shapes[_MOST_SHAPES:] else ""
        lines.append(("inputs", ", ".join(shapes[:_MOST_SHAPES]) + more))
    if kernel.process == analysis.target.name == "cuda":
        lines.append(("time", str(unbound("the estimate needs sizes", names))))
    return lines


def vector(statement: Statement, decision: Decision) -> str:
    if not decision.axis:
        return "none"
    pairs = zip(statement.accesses[::-1], decision.widths[::-1], strict=True)
    widest, _ = max(pairs, key=lambda pair: pair[1])
    return f"{decision.lanes} x {widest.tensor.dtype}"


def overrides(found: Mapping[str, Override], choices: Mapping[str, Choice]) -> list[str]:
    """Where the code departs from the decisions. Statements that fare alike share a line."""

    def vectors(lanes: int, axis: str | None) -> str:
        return f"{lanes} lanes along {axis}" if axis else "no vectors"

    alike: dict[str, list[str]] = {}
    for name, made in found.items():
        own = choices[name].decision
        change = (
            f"{vectors(made.lanes, made.axis_name)} in place of {vectors(own.lanes, own.axis_name)}"
        )
        alike.setdefault(f"{change}: {made.why}", []).append(name)
    return [
        f"{listed(names)} {'get' if names[1:] else 'gets'} {text}" for text, names in alike.items()
    ]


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
        lead = max(statements, key=lambda s: (choices[s.name].decision.lanes, s.weight))
        choice = choices[lead.name]
        rest = tail(lead, choice.decision)
        why = choice.reason + (f"; tail of {rest}" if rest else "")
        if choice.decision.axis and any(kind == "sequential" for _, kind in choice.loops):
            why += f"; {loop_kinds(choice)}"
        alike.setdefault((loops(lead), vector(lead, choice.decision), why), []).extend(statements)
    found = []
    for key, statements in alike.items():
        written = list(dict.fromkeys(statement.write.tensor.name for statement in statements))
        found.append(Row(tuple(s.name for s in statements), listed(written), *key))
    return found


def proof(result: Proof, has_symbols: bool = False) -> str:
    subject = _SUBJECTS[result.about]
    if has_symbols and not result.witnesses:
        subject += ", at all sizes"
    if result.status == "unknown":
        return f"unknown, because {result.reason} (asked of {subject})"
    text = f"{result.status} for {subject}"
    if result.status != "proved" or result.about != Subject.AKG_SOURCE:
        return text
    rewrites = ", ".join(result.rewrites)
    return f"{text}: the same {f'but for rounding ({rewrites})' if rewrites else 'bit for bit'}"


def execution(result: Execution) -> str:
    text: str = result.status
    if result.shrunk:
        name, shape = max(result.shrunk.items(), key=lambda item: math.prod(item[1]))
        text += f" on a shrunk shape with the same remainders ({name} as {list(shape)})"
    if result.not_run:
        text += f", where these did not run: {', '.join(result.not_run)}"
    if result.blocks and result.blocks[0] < result.blocks[1]:
        ran, blocks = result.blocks
        text += f" on a sample of {ran:,} of the {blocks:,} blocks ({100 * ran / blocks:.2g}%)"
    if result.sizes and result.status == "match":
        runs = ("(" + ", ".join(map(str, sizes.values())) + ")" for sizes in result.sizes)
        text += f" with ({', '.join(result.sizes[0])}) = {', '.join(runs)}"
    if result.only_special:
        text += " at special values"
    if result.finite_only and result.status == "match":
        text += " on finite values"
    if result.finite < 0.5:
        text += f", but only {result.finite:.0%} of one result is finite"
        if result.sets > 1:
            text += " on the first set of inputs"
    if result.unwritten and result.status == "match" and not result.place:
        names = listed(list(result.unwritten))
        text += f", but it leaves {names} unwritten, which the network may read"
    return f"{text}: {result.reason}" if result.reason else text


def estimate(time: Estimate) -> str:
    text = f"about {duration(time.seconds)} on {time.card.title}"
    if caveat := time.work.demand.caveat:
        return f"{text}, but only roughly: {caveat}"
    return f"{text}; its {amount(time.work.demand.bytes)} need {duration(time.limit_seconds)}"


def pace(time: Pace) -> str:
    limit = duration(time.limit_seconds)
    return f"a call takes {duration(time.seconds)} here, and its bytes need {limit}"


def change(times: Sequence[Estimate]) -> str:
    """From the first time to the last."""
    first, last = (estimate(time) for time in (times[0], times[-1]))
    return first if len(times) == 1 else f"from about {duration(times[0].seconds)} to {last}"


def tiling(tiled: Tiling) -> list[str]:
    lines = [f"{tiled.op} {tiled.output}: {tiled.strategy}, because {tiled.why}"]
    if tiled.tiling_key is not None:
        memory = f"; {tiled.ub_bytes:,} bytes of UB" if tiled.ub_bytes is not None else ""
        lines.append(
            f"  {counted(tiled.cores, 'core')}: {tiled.split}{memory}; TilingKey {tiled.tiling_key}"
        )
    return lines
