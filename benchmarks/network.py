"""The time of a training step after `apply`, over its time before, on one core and on two.

    python benchmarks/network.py COMMAND...

COMMAND trains a fused network in the current folder. The last number that it prints is the time of
a step. Runs with the two caches take turns, and the fastest of each counts.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import akgfix

ROUNDS = 3


def step_time(folder, cores):
    done = subprocess.run(
        sys.argv[1:],
        cwd=folder,
        check=True,
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return float(re.findall(r"\d[\d.e-]*", done.stdout)[-1])


def main():
    cores = sorted(os.sched_getaffinity(0))[:2]
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before"), Path(folder, "after")
        before.mkdir()
        step_time(before, cores)
        shutil.copytree(before, after)
        start = time.perf_counter()
        results = akgfix.apply(after / "akg_kernel_meta")
        replaced, seconds = (
            sum(r.action == "replaced" for r in results),
            time.perf_counter() - start,
        )
        print(f"{replaced} of {len(results)} kernels replaced, in {seconds:.0f} s")
        for count in (1, 2):
            raced = [t for r in results for how, t in r.times.items() if f" {count} " in how]
            won = [
                new if r.action == "replaced" else old
                for r in results
                for how, (old, new) in r.times.items()
                if f" {count} " in how
            ]
            rounds = [[step_time(f, cores[:count]) for f in (before, after)] for _ in range(ROUNDS)]
            old, new = map(sorted, zip(*rounds, strict=True))
            print(
                f"on {count}: a step takes {new[0] / old[0]:.2f} of its time, where runs differ by "
                f"{old[-1] / old[0] - 1:.0%}; the {len(raced)} kernels that raced are "
                f"{sum(t[0] for t in raced) / sum(won):.2f}x as fast"
            )


if __name__ == "__main__":
    main()
