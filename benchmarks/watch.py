"""What `akgfix watch` costs a step, how its times compare with MindSpore's profiler, and `where`.

    python benchmarks/watch.py PYTHON SCRIPT 'MODEL ARGUMENTS'...

`PYTHON SCRIPT MODEL ARGUMENTS --fused` runs a model with fusion. It leaves the seconds of each step
after the first in its global list `times`, and its function `step` makes one more. A step's time is
the mean of all but the first two, so that it includes the sampled checks.
"""

import argparse
import csv
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

PROFILED = 5  # steps
DRIVER = f"""
import json, runpy, sys
is_profiled, sys.argv = sys.argv[1] == "profiled", sys.argv[2:]
script = runpy.run_path(sys.argv[0], run_name="__main__")
if is_profiled:
    import mindspore
    profiler = mindspore.Profiler(output_path="profile")
    for _ in range({PROFILED}):
        script["step"]()
    profiler.analyse()
print("TIMES", json.dumps(script["times"]))
"""


def steps(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    return done.returncode, json.loads(re.search("TIMES (.*)", done.stdout)[1])


def by_profiler(folder):
    """Seconds a step, for the kernels with each name but for its hash."""
    seconds = Counter()
    for file in Path(folder).rglob("cpu_op_detail_info_*.csv"):
        for row in csv.DictReader(file.open()):
            if name := re.fullmatch(r"GraphKernel_(\w+)-op\d+", row["full_op_name"].split("/")[-1]):
                seconds[name[1]] += float(row["op_total_time(ms)"]) / 1e3 / PROFILED
    return seconds


def row(python, script, model):
    def driven(how):
        return [python, "-c", DRIVER, how, script, *model.split(), "--fused"]

    with tempfile.TemporaryDirectory() as folder:
        _, plain = steps(driven("profiled"), folder)
        watch = [sys.executable, "-m", "akgfix", "watch", "--log", "log", "--"]
        status, watched = steps([*watch, *driven("plain")], folder)
        log = list(map(json.loads, Path(folder, "log").read_text().splitlines()))
        theirs = by_profiler(folder)
    ours = Counter()
    for kernel in log:
        name = kernel["kernel"].removeprefix("Fused_").rpartition("_")[0]
        ours[name] += kernel["seconds"] / (len(watched) + 1)
    ((largest, seconds),) = theirs.most_common(1)
    calls, checked = (sum(kernel[key] for kernel in log) for key in ("calls", "checked_calls"))
    placed = [kernel for kernel in log if kernel["where"]]
    own = sum(not kernel["where_by_neighbours"] for kernel in placed)
    return (
        model,
        status,
        f"{statistics.mean(watched[2:]) / statistics.mean(plain[2:]):.2f}",
        f"{checked} of {calls:,}",
        f"{ours.total() / theirs.total():.2f} ({ours[largest] / seconds:.2f})",
        f"{len(placed)} of {len(log)} ({own})",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=os.path.abspath)
    parser.add_argument("script", type=os.path.abspath)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    print("| Model | Status | A step, watched / not | Calls checked ", end="")
    print("| Our time / the profiler's (the largest kind) | With a cell (their own) |")
    for model in args.models:
        print("|", " | ".join(map(str, row(args.python, args.script, model))), "|", flush=True)


if __name__ == "__main__":
    main()
