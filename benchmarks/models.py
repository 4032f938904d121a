"""A step of whole models without fusion, under `akgfix exec`, and with AKG.

    python benchmarks/models.py PYTHON SCRIPT 'MODEL ARGUMENTS'... [--akg]

`PYTHON SCRIPT MODEL ARGUMENTS` runs a seeded model, and with `--fused` turns fusion on. Its last
line is JSON: `first` and `step`, the seconds of its first and of its best step, and `values`, its
results. `exec` uses the cache as it is, so a first run gives the times of an empty one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile

import numpy as np

EXEC = [sys.executable, "-m", "akgfix", "exec", "--"]
DEADLINE = ["timeout", "600"]


def measured(command, folder, **variables):
    """The script's answer, with the kilobytes of the largest process; or None if it failed."""
    pipe, quiet, env = subprocess.PIPE, subprocess.DEVNULL, os.environ | variables
    child = subprocess.Popen([*DEADLINE, *command], cwd=folder, env=env, stdout=pipe, stderr=quiet)
    printed = child.stdout.read()
    _, status, used = os.wait4(child.pid, 0)
    return None if status else json.loads(printed.splitlines()[-1]) | {"memory": used.ru_maxrss}


def difference(run, unfused):
    """The greatest, as a share of the value, or of a typical one where that is larger."""
    got, right = np.array(run["values"]), np.array(unfused["values"])
    return np.max(np.abs(got - right) / np.maximum(np.abs(right), np.abs(right).mean()))


def cell(run, unfused):
    if not run:
        return "failed"
    gain, memory = unfused["step"] / run["step"], run["memory"] / unfused["memory"]
    return f"{gain:.2f}x, {difference(run, unfused):.0e}, {run['first']:.0f} s, {memory:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=os.path.abspath)
    parser.add_argument("script", type=os.path.abspath)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--akg", action="store_true", help="also AKG, with both kinds of waits")
    args = parser.parse_args()
    print("A cell: unfused time / ours, the difference in values, the first step, memory / unfused")
    print("| Model | Unfused, s | exec |" + (" AKG | AKG, sleeping |" if args.akg else ""))
    gains = []
    for model in args.models:
        command = [args.python, args.script, *model.split()]
        with tempfile.TemporaryDirectory() as folder:
            if not (unfused := measured(command, folder)):
                print(f"| {model} | failed |")
                continue
            runs = [measured([*EXEC, *command], folder)]
            for waits in ({}, {"OMP_WAIT_POLICY": "passive"}) if args.akg else ():
                runs.append(measured([*command, "--fused"], folder, **waits))
        gains += [unfused["step"] / runs[0]["step"]] if runs[0] else []
        cells = " | ".join(cell(run, unfused) for run in runs)
        print(f"| {model} | {unfused['step']:.3f} | {cells} |", flush=True)
    print(f"exec, in the geometric mean of {len(gains)}: {statistics.geometric_mean(gains):.2f}x")


if __name__ == "__main__":
    main()
