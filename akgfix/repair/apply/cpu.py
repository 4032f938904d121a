"""Candidates for a cached CPU kernel, and their race with it."""

from __future__ import annotations

from functools import partial

from akgfix.akg.audit.execution import execute_binary
from akgfix.akg.audit.kernel import dump_of
from akgfix.akg.audit.timing import STALLED, best_times
from akgfix.akg.compiler.runner import Compiled
from akgfix.akg.cpu.proof import prove_dump
from akgfix.akg.dumps.cache import binary_of, needed_file
from akgfix.akg.dumps.files import meta_file
from akgfix.akg.dumps.records import Times
from akgfix.binaries.checked import built, tested
from akgfix.ir.graph import Kernel
from akgfix.prove.verdict import Proof
from akgfix.repair.apply.candidates import (
    Cached,
    Maker,
    Race,
    Replacement,
    evidence_of,
    meta_file_for,
)
from akgfix.repair.apply.options import Options
from akgfix.runtime.cached import Binary, cores
from akgfix.support.errors import UnsupportedError
from akgfix.support.units import counted, duration

_ROUNDS = 5
_GAIN, _LEAST_SAVED = 0.9, 1e-7  # of the time, and seconds, under one condition at least
_NOISE = 1.02  # two timings of one binary differ by this much
_WORTH_TUNING = 1e-4  # seconds. A search takes AKG several compiles


def own(cached: Cached, options: Options) -> Replacement:
    made = built(cached.kernel)
    binary = made.code

    def checked() -> str:
        return f"is proved and {evidence_of(tested(made, options.full_run), cached)}"

    files = {".so": binary.data, ".json": meta_file_for(cached.meta, binary.data)}
    return Replacement("akgfix", files, binary, checked)


def from_akg(
    cached: Cached, options: Options, by: Maker, compiled: Compiled, kernel: Kernel
) -> Replacement:
    made = dump_of(compiled)
    binary = binary_of(made, kernel)
    suffixes = [
        ".so",
        ".json",
        *([".o"] if meta_file(cached.entry, ".o") and not cached.audit.error else []),
    ]
    files = {suffix: needed_file(made, suffix).read_bytes() for suffix in suffixes}
    if (proof := prove_dump(kernel, made)).witnesses:
        raise UnsupportedError(f"its loops are refuted: {proof.witnesses[0].message}")
    checked = partial(_akgs_checked, cached, options, by, binary, proof)
    return Replacement(by, files, binary, checked)


def _akgs_checked(cached: Cached, options: Options, by: Maker, binary: Binary, proof: Proof) -> str:
    evidence = evidence_of(execute_binary(cached.kernel, binary, options.full_run), cached)
    if by == "fix":
        evidence += ", and the rewrite is proved"
    return f"{evidence}; its loops are {'not proved' if proof.doubts else 'proved'}"


def is_worth_tuning(cached: Cached) -> bool:
    binary = cached.audit.binary
    return bool(binary and best_times(cached.kernel, [binary], 1, 1)[0] >= _WORTH_TUNING)


def race(cached: Cached, candidate: Replacement) -> Race:
    """It must be no slower on one thread or on all, and clearly faster on either, twice over."""
    old, new, run = cached.audit.binary, candidate.code, cached.audit.execution
    assert old and run and isinstance(new, Binary)
    if (run.status == "skipped" and not run.agreed) or (
        run.status == "mismatch" and not run.mismatch
    ):
        raise UnsupportedError("the cached kernel does not run to its end")
    for _ in range(2):
        times = {}
        for count in sorted({1, cores()}):
            before, after = best_times(cached.kernel, [old, new], count, _ROUNDS)
            times[f"on {counted(count, 'thread')}"] = before, after
        alone, *shared = times.values()
        if any(seconds > 2 * alone[0] + STALLED for seconds, _ in shared):
            return Race({"on 1 thread": alone}, "could not be timed on all threads", True)
        if lack := _lack(times):
            return Race(times, lack)
    return Race(times)


def _lack(times: Times) -> str:
    if slower := [how for how, (old, new) in times.items() if new > _NOISE * old]:
        return f"is slower {' and '.join(slower)}"
    saved = [old - new for old, new in times.values() if new < _GAIN * old]
    if not saved:
        return f"does not save {1 - _GAIN:.0%} of the time"
    return "" if max(saved) > _LEAST_SAVED else f"saves less than {duration(_LEAST_SAVED)}"
