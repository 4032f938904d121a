"""Read tuning attrs as AKG reads them, and say what it rejects, ignores or silently changes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.tuning.repository import ENTRY_ATTRS, Attrs, is_attr
from akgfix.ir.findings import Finding, finding
from akgfix.support.errors import brief, suggestion

UNTILED = 65535
_KNOWN = (*ENTRY_ATTRS, "vector_length", "enable_vectorization")
_MOST_BANDS = 16


@dataclass(frozen=True, slots=True)
class Entry:
    band: int
    axis: int
    tile: int  # c1, of one block
    vector: int  # c0
    block: str = "-"
    thread: str = "-"


@dataclass(frozen=True, slots=True)
class Setting:
    entries: tuple[Entry, ...]
    named: bool  # entries have six fields
    grid: tuple[int, ...]
    block: tuple[int, ...]
    vector_bits: int  # 0 if vectors are off
    findings: tuple[Finding, ...]
    unmodelled: tuple[str, ...]  # attrs that may change AKG's mapping in ways that are not known

    @property
    def dimensions(self) -> Dimensions:
        return Dimensions((*self.grid, 1, 1, 1)[:3], (*self.block, 1, 1, 1)[:3])


def rejected(why: str) -> Finding:
    return finding("setting-rejected", None, f"AKG rejects it: {why}")


def warning(what: str, message: str, remedy: str = "") -> Finding:
    return finding(f"setting-{what}", None, message, remedy)


def _number(word: str) -> int:
    """Like C's strtol, with anything but a positive number as 0."""
    digits = re.match(r"\+?([0-9]{1,18})", word)
    return int(digits[1]) if digits else 0


def _bind(attrs: Attrs, name: str, findings: list[Finding]) -> tuple[int, ...]:
    words = str(attrs.get(name) or "").split()
    if len(words) > 3:
        findings.append(rejected(f"{name} has {len(words)} numbers, and 3 is the most"))
    if not all(map(_number, words)):
        findings.append(
            warning("changed", f"{name} {brief(attrs[name])}: what is not positive becomes 1")
        )
    return tuple(_number(word) or 1 for word in words[:3])


def _entries(words: list[str], size: int, findings: list[Finding]) -> Iterator[Entry]:
    for start in range(0, len(words), size):
        band, axis, tile, vector, *names = words[start : start + size]
        for word in (tile, vector):
            if not _number(word):
                findings.append(
                    warning("changed", f"the tile {brief(word)} in dim becomes {UNTILED}")
                )
        for name, kind in zip(names, "bt", strict=False):
            if not re.fullmatch(f"-|{kind}[012]", name):
                findings.append(
                    rejected(f"{brief(name)} in dim should be {kind}0, {kind}1, {kind}2 or -")
                )
        if _number(band) >= _MOST_BANDS:
            findings.append(
                rejected(f"dim names band {brief(band)}, and {_MOST_BANDS - 1} is the last")
            )
        yield Entry(
            _number(band),
            _number(axis),
            _number(tile) or UNTILED,
            _number(vector) or UNTILED,
            *names,
        )


def read_setting(attrs: Attrs, element_bytes: int) -> Setting:
    """`element_bytes` is the size of the kernel's widest element."""
    findings: list[Finding] = []
    for name in attrs:
        if name not in _KNOWN:
            message = (
                f"attr {brief(name)} is not checked, and AKG ignores it if it is unknown there"
            )
            findings.append(warning("ignored", message + suggestion(name, _KNOWN)))
    grid, block = _bind(attrs, "bind_block", findings), _bind(attrs, "bind_thread", findings)
    words = str(attrs.get("dim") or "").split()
    named = any(re.fullmatch(r"[bt][012]", word) for word in words)
    size, entries = 6 if named else 4, []
    if len(words) % size:
        findings.append(rejected(f"dim has {len(words)} fields, which is no multiple of {size}"))
    elif words and not (grid and block):
        findings.append(rejected("dim needs both bind_block and bind_thread"))
    else:
        entries = list(_entries(words, size, findings))
    if not words and (grid or block):
        message = (
            "without dim, AKG keeps its own tiles, which can leave all work to block 0, and it "
        )
        findings.append(
            warning("ignored", message + "drops the binds if it restarts", "give dim too")
        )
    for entry in entries:
        for name, counts, attr in (
            (entry.block, grid, "bind_block"),
            (entry.thread, block, "bind_thread"),
        ):
            if re.fullmatch(r"[bt][012]", name) and int(name[1]) >= len(counts):
                findings.append(rejected(f"dim names {name}, which {attr} does not bind"))

    bits = attrs.get("vector_length") or 128
    if type(bits) is not int or bits < 8 * element_bytes:
        findings.append(
            rejected(f"vector_length {brief(bits)} is no number of bits that holds an element")
        )
    elif bits > 128:
        findings.append(
            rejected(f"vector_length {bits} is more than CUDA's widest vector, 128 bits")
        )
    usable = type(bits) is int and attrs.get("enable_vectorization", True)
    unmodelled = tuple(name for name in attrs if name not in _KNOWN and is_attr(name))
    remarks = tuple(dict.fromkeys(findings))
    return Setting(tuple(entries), named, grid, block, bits if usable else 0, remarks, unmodelled)
