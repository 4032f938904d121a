"""Find the reads that cross a sweep: they are contiguous along another loop than its writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index
from akgfix.mapping.fused.items import Homes, cell
from akgfix.mapping.fused.sweeps import At, Dim, Sweep, binding_at
from akgfix.mapping.nest import Supply
from akgfix.mapping.schedule import Item, transfer
from akgfix.poly.program import Access, Statement

_MOST_CROSSED = 4  # each takes a tile of fast memory
_Reads = tuple[tuple[Statement, Access], ...]  # of the same elements


@dataclass(frozen=True, slots=True)
class Crossing:
    along: Dim  # the writes are contiguous along this
    across: Dim  # and the crossed reads along this
    reads: tuple[_Reads, ...]

    @property
    def element_size(self) -> int:
        return max(reads[0][1].tensor.dtype.size for reads in self.reads)

    def tiles(self, supply: Supply, size: int) -> Tiles:
        dtypes = {reads: reads[0][1].tensor.dtype for reads in self.reads}
        return Tiles({supply.stand_in("tile", size, d): reads for reads, d in dtypes.items()})


@dataclass(frozen=True, slots=True)
class Tiles:
    """A stand-in for each crossed read."""

    reads: Mapping[Tensor, _Reads]

    def filled(self, at: At, place: Index) -> list[Item]:
        found = []
        for tile, ((statement, read), *_) in self.reads.items():
            binding = binding_at(statement, at)
            item = transfer(statement, binding.own, [read], cell(tile, place))
            found.append(replace(item, then=(binding.merged,)))
        return found

    def homes(self, place: Index) -> Homes:
        return {read: cell(tile, place) for tile, reads in self.reads.items() for read in reads}


def crossing_of(sweep: Sweep) -> Crossing | None:
    if len(sweep.dims) < 2:
        return None
    written, along = {statement.write.tensor for statement in sweep.statements}, sweep.dims[-1]
    found: dict[Dim, dict[tuple[Tensor, Index], _Reads]] = {}
    for statement in sweep.statements:
        binding = binding_at(statement, sweep.anywhere)
        for read in statement.accesses:
            address = binding.placed(read.address)
            steps = sweep.steps(address)
            is_plain = not read.guard and all(steps.values()) and read.tensor not in written
            across = next((dim for dim, step in steps.items() if step == 1), along)
            if is_plain and across != along:
                alike = found.setdefault(across, {})
                alike[read.tensor, address] = (
                    *alike.get((read.tensor, address), ()),
                    (statement, read),
                )
    if not found:
        return None
    across = max(found, key=lambda dim: len(found[dim]))
    return Crossing(along, across, tuple(found[across].values())[:_MOST_CROSSED])
