"""The peak memory of an execution, as a share of its budget.

    python benchmarks/memory.py FOLDER [COUNT] [MEGABYTES] [BACKEND]

It runs a seeded random sample of FOLDER twice: as it is, and with one element of each result
spoiled, which makes the comparison work its whole tolerance out. Python and NumPy are traced. The
mapped file of buffers and the emulator's tables are not, so they are added to the run's peak.
"""

import random
import statistics
import sys
import tracemalloc
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np

import akgfix
from akgfix.formats.files import Refusal, kernels_in, sources
from akgfix.ir.targets import target_for
from akgfix.ops import observable
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.kernels import machine_for, plan_for
from akgfix.runtime.backends import Runner
from akgfix.runtime.host import file_size
from akgfix.testing.execute import execute


def chosen(folder, count):
    found = list(sources([folder]))
    picked = random.Random(0).sample(found, min(count, len(found)))
    return [(s.path, k) for s in picked for k in kernels_in(s) if not isinstance(k, Refusal)]


def spoil(array):
    """Flip a bit of the last element's exponent, or a high bit of an integer."""
    array.reshape(-1).view(np.uint8)[-1:] ^= 0x20


def measured(kernel, plan, megabytes, spoiled=False, **options):
    """The execution, and its peak in bytes."""
    peaks, load = [], Runner.loaded

    @contextmanager
    def traced(runner):
        buffers, is_emulated = runner.source.buffers, runner.place and not runner.place.device
        tables = sum(
            12 * t.size for t in buffers if is_emulated and t.name in runner.source.written
        )
        results = {tensor.name for tensor in observable(kernel)}
        with load(runner) as loaded:

            def call(condition):
                called = loaded.call(condition)
                for tensor in (t for t in buffers if spoiled and t.name in results):
                    spoil(loaded.buffers.view(tensor))
                return called

            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.reset_peak()
            yield replace(loaded, call=call)
            peaks.append(tracemalloc.get_traced_memory()[1] + tables + file_size(buffers))

    tracemalloc.start()
    try:
        with mock.patch.object(Runner, "loaded", traced):
            execution = execute(kernel, plan, mapped_for(plan), 0, megabytes, **options)
        return execution, max([*peaks, tracemalloc.get_traced_memory()[1]])
    finally:
        tracemalloc.stop()


def main(folder, count=200, megabytes=16, backend="c"):
    outcomes, shares, budget = Counter(), [], int(megabytes) << 20
    for number, (path, kernel) in enumerate(chosen(folder, int(count))):
        target = target_for(kernel, "cuda" if backend == "cuda" else None)
        plan = plan_for(kernel, target, machine=machine_for(target, backend))
        if not number:  # the first run imports modules, which belong to the interpreter
            execute(kernel, plan, mapped_for(plan), 0, int(megabytes))
        execution, peak = measured(kernel, plan, int(megabytes))
        peak = max(peak, measured(kernel, plan, int(megabytes), spoiled=True)[1])
        outcomes[execution.status + (" on a shrunk shape" if execution.shrunk else "")] += 1
        shares.append((peak / budget, bool(execution.shrunk)))
        if execution.status != "match" or peak > budget:
            print(f"{path}: {peak / budget:.2f}, {execution.status} {execution.reason}", flush=True)
    print(f"akgfix {akgfix.__version__}, {megabytes} MB, {backend}:", dict(outcomes))
    print(f"peak / budget: at most {max(shares)[0]:.2f}")
    if shrunk := [share for share, is_shrunk in shares if is_shrunk]:
        print(f"on a shrunk shape: median {statistics.median(shrunk):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
