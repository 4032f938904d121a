"""Apply a setting to a band as AKG does, and let the prover judge the result."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import islpy as isl

from akgfix.akg.audit.part import SHARED_BLOCK_NAME, witness_finding
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.settings import Entry, Setting, warning
from akgfix.ir.findings import Finding, Witness
from akgfix.ir.index import Var
from akgfix.poly.program import Access
from akgfix.poly.relations import access_text, conjunction, domain_text
from akgfix.prove.mapping import Touch, prove_mapping
from akgfix.prove.witness import Instance, find


@dataclass(frozen=True, slots=True)
class Mapped:
    """One member under a setting."""

    loop: Var
    tile: int
    vector: int
    block: str
    thread: str

    @property
    def tiles(self) -> int:
        return -(-self.loop.extent // self.tile)

    @property
    def groups(self) -> int:
        return -(-self.tile // self.vector)


def lanes_of(bands: Sequence[TunableBand], bits: int) -> int:
    sizes = (a.tensor.dtype.size for band in bands for s in band.statements for a in s.accesses)
    return bits // 8 // max(sizes)


def entries_for(setting: Setting, number: int) -> list[Entry]:
    """In written order: `axis` does not reorder them. Later bands reuse band 0's."""
    number = number if any(entry.band >= number for entry in setting.entries) else 0
    return [entry for entry in setting.entries if entry.band == number]


def mapped(band: TunableBand, setting: Setting, number: int, vectors: bool) -> list[Mapped]:
    entries, members = entries_for(setting, number), []
    for position, loop in enumerate(band.loops):
        own = (
            entries[position]
            if position < len(entries)
            else Entry(number, position, loop.extent, 1)
        )
        if setting.named:
            naming = next((entry for entry in entries if entry.axis == position), Entry(0, 0, 1, 1))
            names = [naming.block, naming.thread]
        else:  # x serves the innermost coincident member, and y the next
            axis = sum(band.coincident[position + 1 :])
            pairs = (("b", setting.grid), ("t", setting.block))
            names = [
                f"{k}{axis}" if band.coincident[position] and axis < len(n) else "-"
                for k, n in pairs
            ]
        tile = min(own.tile, loop.extent)
        members.append(Mapped(loop, tile, min(own.vector, tile) if vectors else 1, *names))
    return members


def _ownership(members: Sequence[Mapped], setting: Setting) -> Iterator[str]:
    """Which instances a block and a thread run. A name on several members is split among them."""
    for kind, counts in (("b", setting.grid), ("t", setting.block)):
        if not any(name[0] == kind for m in members for name in (m.block, m.thread)):
            # Each of them does everything. With no block named, AKG also lets only thread 0 work.
            yield from ["t0 = 0"] * (kind == "b")
            continue
        for axis, count in enumerate(counts):
            name, used = f"{kind}{axis}", 1
            sharing = [m for m in reversed(members) if name in (m.block, m.thread)]
            if not sharing:
                yield f"{name} = 0"
            for m in sharing:
                own = f"floor(({m.loop.name} mod {m.tile})/{m.vector})"
                own, need = (
                    (f"floor({m.loop.name}/{m.tile})", m.tiles) if kind == "b" else (own, m.groups)
                )
                share = count // used if m is sharing[-1] else min(need, count // used)
                yield f"{own} mod {share} = floor({name}/{used}) mod {share}"
                used *= share


def _mapping_findings(
    band: TunableBand, members: Sequence[Mapped], setting: Setting
) -> Iterator[Finding]:
    counts = {
        f"{k}{n}": c
        for k, own in (("b", setting.grid), ("t", setting.block))
        for n, c in enumerate(own)
    }
    names, loops = f"[{', '.join(counts)}]", ", ".join(loop.name for loop in band.loops)
    instances = [f"{statement.name}[{loops}]" for statement in band.statements]
    domains = "; ".join(map(domain_text, band.statements))
    members_text = ", ".join(
        "{ " + "; ".join(f"{x} -> [({v.name})]" for x in instances) + " }" for v in band.loops
    )
    order = ", ".join(f'{{ filter: "{{ {x} }}" }}' for x in instances)
    body = f'{{ schedule: "[{members_text}]", child: {{ sequence: [ {order} ] }} }}'
    owned = "; ".join(f"{x} : {conjunction(list(_ownership(members, setting)))}" for x in instances)
    context = conjunction([f"0 <= {name} < {count}" for name, count in counts.items()])
    filtered = f'{{ filter: "{names} -> {{ {owned} }}", child: {body} }}'
    body_mapped = f'{{ context: "{names} -> {{ [] : {context} }}", child: {filtered} }}'
    source, tree = (
        isl.Schedule(f'{{ domain: "{{ {domains} }}", child: {b} }}') for b in (body, body_mapped)
    )
    touches = [
        Touch(s.name, a.tensor.name, a.is_write, isl.Map(f"{{ {access_text(s, a)} }}"))
        for s in band.statements
        for a in s.accesses
    ]
    reductions = {s.name: s.write.tensor.name for s in band.statements if s.combine}
    report = prove_mapping(source, tree, touches, reductions, ())
    yield from (witness_finding(witness, band.filter) for witness in report.witnesses)
    for who in set(report.repeated.values()) if not report.witnesses else ():
        message = f"several {who} write the same elements"
        yield Finding(
            "repeated-work",
            "warning",
            band.filter,
            message,
            "name each bind once, or bind a multiple of a row's need",
        )
    for doubt in report.doubts:
        if "budget" in doubt:
            yield Finding("setting-unjudged", "warning", band.filter, f"unknown, because {doubt}")


def is_vector(access: Access, last: Mapped, lanes: int, rank: int) -> bool:
    """AKG moves it as a vector: along the last member, in rows that the lanes divide."""
    along = access.address.step(last.loop.name) == 1 and access.tensor.dtype.size > 1
    flat = rank == 1 or access.address.loops == {last.loop.name}
    return along and last.vector == lanes > 1 and (flat or last.loop.extent % lanes == 0)


def misalignment(band: TunableBand, last: Mapped, lanes: int) -> Witness | None:
    """The first vector that starts off a multiple of its width. A short last one is narrower."""
    for statement in band.statements:
        x = Instance(statement, "")
        for access in statement.accesses:
            if not is_vector(access, last, lanes, len(band.loops)):
                continue
            i, here = last.loop.name, x.address(access)
            length = f"min({lanes}, {last.tile} - ({i} mod {last.tile}), {last.loop.extent} - {i})"
            for width in (1 << n for n in range(lanes.bit_length() - 1, 0, -1)):
                start = [f"({i} mod {last.tile}) mod {lanes} = 0", f"{length} = {width}"]
                if at := find(
                    x.variables, [*x.exists(), *start, f"{here} mod {width} != 0"], here=here
                ):
                    name, offset = access.tensor.name, at["here"]
                    message = f"{x.text(at)} {access.mode}s {width} elements of {name} "
                    message += f"from offset {offset}, which is no multiple of {width}"
                    return Witness(
                        "aligned", message, statement.name, x.iteration(at), name, offset
                    )
    return None


def remarks(bands: Sequence[TunableBand], setting: Setting) -> Iterator[Finding]:
    """What AKG ignores or changes, and what is slow."""
    lanes = lanes_of(bands, setting.vector_bits)
    if any(entry.band >= len(bands) for entry in setting.entries):
        yield warning("ignored", f"dim names a band past the last one, {len(bands) - 1}")
    for number, band in enumerate(bands):
        entries, rank = entries_for(setting, number), len(band.loops)
        members = mapped(band, setting, number, vectors=True)
        if entries and entries[0].band != number:
            yield warning(
                "changed", f"dim does not name band {number}, which reuses band 0's entries"
            )
        if len(entries) > rank:
            yield warning(
                "ignored",
                f"band {number} has {rank} merged axes, and dim has {len(entries)} entries",
            )
        if len(entries) < rank:
            yield warning(
                "changed", f"axis {len(entries)} of band {number} has no entry, and stays untiled"
            )
        product = math.prod(member.vector for member in members)
        if band.eligible and lanes > 1 and product != lanes:
            message = f"band {number}'s vector tiles multiply to {product}, not {lanes}"
            yield warning("slow", f"{message}, so AKG restarts, and the kernel gets no vectors")
        elif band.eligible and lanes > 1 and members[-1].vector != lanes:
            yield warning(
                "slow",
                f"band {number} has its vector tile on an outer axis: strided, scalar access",
            )
        elif product > 1 and not (band.eligible and lanes > 1):
            yield warning(
                "ignored", f"AKG does not vectorize band {number}, so its vector tile has no effect"
            )
        working = busy_blocks(members, setting)
        if 2 * working <= math.prod(setting.grid) and working < math.prod(m.tiles for m in members):
            message = (
                f"only {working:,} of {math.prod(setting.grid):,} blocks get work in band {number}"
            )
            yield warning(
                "slow", message, "with four-field dim, the first bind serves the innermost axis"
            )


def busy_blocks(members: Sequence[Mapped], setting: Setting) -> int:
    needs = (
        math.prod(m.tiles for m in members if m.block == f"b{n}") for n in range(len(setting.grid))
    )
    return math.prod(map(min, needs, setting.grid))


def faults(bands: Sequence[TunableBand], setting: Setting) -> Iterator[Finding]:
    lanes = lanes_of(bands, setting.vector_bits)
    tiled = [mapped(band, setting, number, vectors=True) for number, band in enumerate(bands)]
    restarts = any(
        b.eligible and math.prod(m.vector for m in own) != lanes
        for b, own in zip(bands, tiled, strict=True)
    )
    for number, band in enumerate(bands):
        members = mapped(band, setting, number, band.eligible and not restarts)
        yield from _mapping_findings(band, members, setting)
        blocks = [member.block for member in members if member.block != "-"]
        if len(set(blocks)) < len(blocks):
            message = f"unknown, because {SHARED_BLOCK_NAME}"
            yield Finding("setting-unjudged", "warning", band.filter, message, "use b0 and b1")
        if witness := misalignment(band, members[-1], lanes):
            yield witness_finding(witness, band.filter)
