"""The time of a training step after `apply`, over its time before, on one core and on two.

    python benchmarks/network.py COMMAND...

COMMAND trains a fused network in the current folder, as `tests/networks.py ... fused timed` does.
For each line on its standard input, it prints "step" and the time of one. A machine's speed can
drift by half within seconds, so a process on each cache stays alive, and the two take short turns.
"""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import akgfix

PAIRS, TURNS = 3, 25  # of processes, and of each pair


def started(folder, cores):
    return subprocess.Popen(
        [os.path.abspath(word) if os.path.isfile(word) else word for word in sys.argv[1:]],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )


def step_time(process):
    """It is stopped between its turns, since MindSpore's idle threads spin."""
    process.send_signal(signal.SIGCONT)
    print(file=process.stdin, flush=True)
    line = next(line for line in process.stdout if line.startswith("step"))
    process.send_signal(signal.SIGSTOP)
    return float(line.split()[1])


def step_ratio(before, after, cores):
    with started(before, cores) as old, started(after, cores) as new:
        try:
            return statistics.median(step_time(new) / step_time(old) for _ in range(TURNS))
        finally:
            old.kill(), new.kill()


def main():
    cores = sorted(os.sched_getaffinity(0))[:2]
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before"), Path(folder, "after")
        before.mkdir()
        with started(before, cores) as first:
            first.communicate("")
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
            least, median, most = sorted(
                step_ratio(before, after, cores[:count]) for _ in range(PAIRS)
            )
            print(
                f"on {count}: a step takes {median:.2f} of its time ({least:.2f} to {most:.2f}); "
                f"the {len(raced)} kernels that raced are "
                f"{sum(t[0] for t in raced) / sum(won):.2f}x as fast"
            )


if __name__ == "__main__":
    main()
