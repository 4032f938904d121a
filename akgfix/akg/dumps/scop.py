"""One scheduled part of a dump: its trees, scop.log and tiling.log."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import islpy as isl

from akgfix.akg.dumps.files import read_text
from akgfix.ir.graph import StaticShape
from akgfix.poly.relations import each
from akgfix.support.deadlines import within
from akgfix.support.errors import InvalidError, located, require

Parsed = TypeVar("Parsed")
SECONDS = 20.0


@dataclass(frozen=True, slots=True, eq=False)
class Reference:
    statement: str
    tensor: str
    is_write: bool
    relation: isl.Map  # { S_n[...] -> tensor[...] }
    tag: str  # AKG's name for it


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Scop:
    folder: Path
    passes: Mapping[str, tuple[Path, ...]]  # by name; a restart repeats some
    texts: Mapping[str, str]  # of the statements
    references: tuple[Reference, ...]
    shapes: Mapping[str, StaticShape]  # of arguments and of their copies in registers
    buffers: Mapping[str, str]  # an in-place result lies in the buffer of its destination
    dtypes: Mapping[str, str]  # of computed tensors
    promoted: Mapping[str, frozenset[str]]  # the tags of the references that each copy serves
    dim: str  # the attr, if one was given
    lead: int | None  # the band whose needs set the launch, by tiling.log
    lead_template: str = ""  # AKG's own name for that band's kind
    tiles: Mapping[int, StaticShape] = field(default_factory=dict)  # of each band, by its number
    arguments: frozenset[str] = frozenset()  # on Ascend, `buffers` has the temporaries too
    scatters: bool = False  # then its relations have a stand-in for the element that is written

    @property
    def restarted(self) -> bool:
        return len(self.passes.get("AnalyzeSchedule", ())) > 1

    def tree(self, name: str) -> isl.Schedule:
        """The tree after a pass. Call it within `parsed`."""
        path = self.passes[name][-1]
        # Long strings are cut into adjacent quoted pieces, which isl does not read.
        text = re.sub(r'"\n\s*"', " ", read_text(path))
        try:
            return isl.Schedule(text)
        except isl.Error:
            raise InvalidError(
                f"{path}: the schedule tree is damaged; isl cannot read it"
            ) from None


def parsed(path: Path, what: str, read: Callable[[], Parsed]) -> Parsed:
    """What `read` makes of a file with isl's help, in a child process that has a deadline."""

    def checked() -> Parsed:
        try:
            return read()
        except isl.Error:
            raise InvalidError(f"{path}: the {what} is damaged; isl cannot read it") from None

    return within(SECONDS, checked)


def read_scop(folder: Path) -> Scop:
    poly = folder / "poly"
    numbered = [(m, p) for p in poly.iterdir() if (m := re.fullmatch(r"(\d+)_(\w+)\.cc", p.name))]
    passes: dict[str, tuple[Path, ...]] = {}
    for match, path in sorted(numbered, key=lambda pair: int(pair[0][1])):
        passes[match[2]] = (*passes.get(match[2], ()), path)
    require("InitSchedule" in passes, f"{poly}: InitSchedule is missing")

    log = poly / "scop.log"
    pieces = re.split(r"^>{10} (.*) <{10}$", read_text(log), flags=re.MULTILINE)
    sections = dict(zip(pieces[1::2], pieces[2::2], strict=True))
    with located(str(log)):
        for name in ("statements", "reads", "writes", "binds", "binds_orig", "schedule attrs"):
            require(
                name in sections, f"the section {name} is missing; the file is cut off or damaged"
            )
    references = parsed(log, "list of reads or writes", lambda: list(_references(sections)))

    pattern = r"Tensor\(shape=\[([\d, ]*)\], op\.name=(.*?)\) : buffer\((.*?),"
    bound = re.findall(pattern, sections["binds"] + sections["binds_orig"])
    own = re.findall(pattern, sections["binds_orig"])
    # Before it schedules for Ascend, AKG adds temporaries. The last pass that does is SinkIfStmt.
    loops = next(folder.glob("*_SinkIfStmt.cc"), None) or next(
        folder.glob("*_ScheduleOps.cc"), None
    )
    tiling = read_text(poly / "tiling.log") if (poly / "tiling.log").is_file() else ""
    lead = re.search(r"^-+Band (\d{1,6}): (\w*)", tiling, re.MULTILINE)
    dim = re.search(r"^dim :(.*)", sections["schedule attrs"], re.MULTILINE)
    return Scop(
        folder=folder,
        passes=passes,
        texts=dict(re.findall(r"^(S_\d+) : (.*)", sections["statements"], re.MULTILINE)),
        references=tuple(references),
        shapes={name: tuple(map(int, re.findall(r"\d{1,18}", shape))) for shape, name, _ in bound},
        buffers={name: buffer for _, name, buffer in bound},
        dtypes=dict(re.findall(r"realize (\S+?)<(\w+)>", read_text(loops))) if loops else {},
        promoted=_promoted(sections.get("active_buffer_footprints", "")),
        dim=dim[1].strip() if dim else "",
        lead=int(lead[1]) if lead else None,
        lead_template=lead[2] if lead else "",
        tiles=_tiles(sections.get("dim_infos", "")),
        arguments=frozenset(name for _, name, _ in (own if "SinkLastAxis" in passes else bound)),
        scatters="atomic_tot" in sections["statements"],
    )


def _tiles(dim_infos: str) -> dict[int, StaticShape]:
    tiles: dict[int, StaticShape] = {}
    for band, size in re.findall(r"index=(\d{1,6}) .*? c1_tiling_size=(\d{1,18})", dim_infos):
        tiles[int(band)] = (*tiles.get(int(band), ()), int(size))
    return tiles


def _promoted(footprints: str) -> dict[str, frozenset[str]]:
    found: dict[str, frozenset[str]] = {}
    pieces = re.split(r"^cluster_id : (\S+)$", footprints, flags=re.MULTILINE)
    for name, text in zip(pieces[1::2], pieces[2::2], strict=True):
        found[name] = found.get(name, frozenset()).union(re.findall(r"footprint_id: (\w+)", text))
    return found


def _references(sections: Mapping[str, str]) -> Iterator[Reference]:
    for mode in ("reads", "writes"):
        for relation in sorted(each(isl.UnionMap(sections[mode]).get_map_list()), key=_tag):
            plain = relation.domain_factor_domain()
            ends = (plain.get_tuple_name(end) for end in (isl.dim_type.in_, isl.dim_type.out))
            yield Reference(next(ends), next(ends), mode == "writes", plain, _tag(relation)[1])


def _tag(relation: isl.Map) -> tuple[int, str]:
    name = str(relation.get_space().domain().unwrap().get_tuple_name(isl.dim_type.out))
    return len(name), name
