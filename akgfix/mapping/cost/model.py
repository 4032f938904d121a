"""From counts to time.

A launch costs a fixed time, and one trip to memory. Then come six terms, each the time that one
part of the GPU would need by itself. They overlap, so the largest counts most.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from akgfix.ir.gpus import Card
from akgfix.mapping.cost.columns import WARP
from akgfix.mapping.cost.counts import Counts
from akgfix.mapping.cost.demand import Demand

# Of every card's SM
_SCHEDULERS, _RESIDENT_WARPS, _RESIDENT_BLOCKS = 4, 64, 32
# Read from the measurements
_STREAMING = 0.875  # of the data sheet's bandwidth: 4.2 of the H200's 4.8 TB/s
_CACHED_BYTES = 550_000  # a smaller kernel finds its arguments in the L2 cache
# Assumed, since no measured kernel is bound by it
_COLLISION = 2  # cycles between atomic updates of one cell


@dataclass(frozen=True, slots=True)
class Constants:
    """Fitted to times on an H200 by benchmarks/estimate.py. They are cycles, unless they say."""

    launch: float = 0.9e-6  # seconds, inside a CUDA graph
    cold_start: float = 0.61e-6  # seconds more, if its arguments are not in the L2 cache
    overlap: float = 3.2  # the terms add up as a norm of this order, so 1 would be no overlap
    dispatch: float = 1.09  # to start one block, anywhere on the GPU
    # A warp holds one of its SM's schedulers for
    access: float = 6.1  # a load or a store, with its address
    division: float = 3.6  # a division in an address, by other than a power of two
    slow_function: float = 13.7  # a float division, a root, an exp and the like
    warp_reduction: float = 35.0  # a call of AKG's reduction library
    warp_barrier: float = 13.0  # a barrier, and the step of a reduction before it
    # The SM's cache is busy for
    cache_pass: float = 1.22  # each line that a warp touches, bank conflict, and written sector
    # A thread waits for
    load: float = 1250.0  # busy memory; and half as long for the L2 cache
    further_load: float = 0.08  # this share of that, for each load that overlaps the first
    parted_load: float = 0.16  # and this share more, if a branch keeps it from starting early
    staged_load: float = 0.4  # and this share more, for the first load after a barrier
    barrier: float = 44.0
    # An SM's tensor cores need, for a multiplication of a MatMul or a Conv2D
    product: float = 1 / 400


FITTED = Constants()


@dataclass(frozen=True, slots=True)
class Work:
    """A kernel in one launch."""

    demand: Demand
    kinds: Sequence[Counts]
    threads: int  # in a block

    @property
    def blocks(self) -> int:
        return sum(kind.blocks for kind in self.kinds)

    @property
    def busiest(self) -> Counts:
        """The blocks that would take longest by themselves, on a GPU of about 128 SMs."""
        return max(self.kinds, key=lambda kind: kind.passes * -(-kind.blocks // 128))

    @property
    def vector_bytes(self) -> int:
        return max((kind.vector_bytes for kind in self.kinds), default=0)


@dataclass(frozen=True, slots=True)
class Estimate:
    seconds: float
    limit_seconds: float  # of a kernel that only streams the same bytes
    card: Card
    terms: Mapping[str, float]  # in seconds
    work: Work
    # What `fix` and `tune` would win back. It is 0 also for a command that was not tried.
    fix_saves: float = 0.0
    tune_saves: float = 0.0
    tried: tuple[str, ...] = ()  # of "fix" and "tune"

    @property
    def lost(self) -> float:
        """Nothing is called lost where the estimate is only rough."""
        return 0.0 if self.work.demand.caveat else self.seconds - self.limit_seconds

    @property
    def saves(self) -> float:
        return max(self.fix_saves, self.tune_saves)

    @property
    def costliest(self) -> str:
        """The term with most time that could be saved."""
        needed = self.work.demand.bytes / (self.card.bandwidth * _STREAMING)
        return max(self.terms, key=lambda name: self.terms[name] - needed * (name == "bytes"))


def estimate(work: Work, card: Card, c: Constants = FITTED) -> Estimate:
    demand, kinds = work.demand, work.kinds
    warps, sms = -(-work.threads // WARP), card.multiprocessors
    resident = max(min(_RESIDENT_BLOCKS, _RESIDENT_WARPS // warps), 1)
    is_cold = demand.bytes >= _CACHED_BYTES
    wait = c.load if is_cold else c.load / 2
    # The arithmetic is taken to lie where the accesses do.
    accesses = sum(kind.blocks * kind.accesses for kind in kinds) or 1
    quick, slow = (count / WARP / accesses for count in (demand.quick, demand.slow))

    def instructions(k: Counts) -> float:
        each = c.access + quick + slow * c.slow_function
        others = k.divisions * c.division + k.warp_reductions * c.warp_reduction
        others += warps * k.barriers * c.warp_barrier
        return (k.accesses * each + others) / _SCHEDULERS

    def sectors(k: Counts) -> float:
        return (k.passes + k.written_sectors) * c.cache_pass

    def waits(k: Counts) -> float:
        trips = min(k.loads, 1) + max(k.loads - 1, 0) * c.further_load
        # A test in a loop is a branch, and a slow function has one.
        trips += (k.guarded_loads + min(k.loads, k.accesses / warps * slow)) * c.parted_load
        trips += max(k.stages - 1, 0) * c.staged_load
        return trips * wait + k.barriers * c.barrier + k.steps

    def shared_out(cycles: Callable[[Counts], float], places: int) -> float:
        """Blocks fill the places in waves, and a last wave takes as long as a full one."""
        evenly = sum(kind.blocks * cycles(kind) for kind in kinds) / places
        return max([evenly, *(-(-kind.blocks // places) * cycles(kind) for kind in kinds)])

    cycles = {
        "instructions": shared_out(instructions, sms) + demand.products * c.product / sms,
        "sectors": shared_out(sectors, sms),
        # The first trip to memory is counted with the launch.
        "waits": max(shared_out(waits, sms * resident) - wait, 0),
        "blocks": work.blocks * c.dispatch,
        "atomics": sum(kind.blocks * kind.collisions for kind in kinds) * _COLLISION,
    }
    streaming = card.bandwidth * _STREAMING
    # Groups run one after the other, so only the L2 cache can keep an input for the next.
    terms = {"bytes": (demand.bytes + demand.repeated * (demand.bytes > card.cache)) / streaming}
    terms |= {name: count / card.hertz for name, count in cycles.items()}
    fixed = c.launch + c.cold_start * is_cold
    together = sum(term**c.overlap for term in terms.values()) ** (1 / c.overlap)
    return Estimate(fixed + together, fixed + demand.bytes / streaming, card, terms, work)
