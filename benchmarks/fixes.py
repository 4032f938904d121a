"""Measure `fix`, used without --akg, under the real AKG.

    python benchmarks/fixes.py AKG_PYTHON TABLE.tsv pairs [COUNT [SEED]]
    python benchmarks/fixes.py AKG_PYTHON TABLE.tsv sets

`pairs` joins a kernel that has 16-byte vectors and 256 blocks or more with one of 8 blocks or
fewer, in either order. `sets` takes every kernel with a set at the root. The table is the one of
model.py.
"""

import csv
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import akgfix


def renamed(kernel, prefix):
    def rename(tensors):
        return tuple(replace(tensor, name=prefix + tensor.name) for tensor in tensors)

    ops = tuple(
        replace(op, inputs=rename(op.inputs), outputs=rename(op.outputs)) for op in kernel.ops
    )
    return replace(kernel, inputs=rename(kernel.inputs), outputs=rename(kernel.outputs), ops=ops)


def joined(a, b):
    a, b = renamed(a, "a_"), renamed(b, "b_")
    return replace(a, inputs=a.inputs + b.inputs, outputs=a.outputs + b.outputs, ops=a.ops + b.ops)


def measured(kernel, python):
    audit = akgfix.audit(kernel, akg=python)
    errors = sum(finding.severity == "error" for finding in audit.findings)
    return (audit.launch.blocks if audit.launch else 0), audit.vector_bytes, errors


def random_pairs(rows, count, seed):
    rng = random.Random(seed)
    plain = [(r, k) for r, k in rows if not (k.segments or k.stitched)]
    plain = [
        (r, k) for r, k in plain if not any("MatMul" in o.name or "Conv" in o.name for o in k.ops)
    ]
    large = [(r, k) for r, k in plain if r["vector_bytes"] == "16" and int(r["blocks"]) >= 256]
    small = [(r, k) for r, k in plain if int(r["blocks"]) <= 8]
    for _ in range(count):
        (row, big), (other, little) = rng.choice(large), rng.choice(small)
        kernel = joined(*rng.sample([big, little], 2))
        version = max(big.version, little.version)
        yield row, other, replace(kernel, target_info=big.target_info, version=version)


def pairs(python, rows, count=200, seed=0):
    good = 0
    for row, other, kernel in random_pairs(rows, int(count), int(seed)):
        fix = akgfix.fix(kernel)
        blocks, width, _ = after = measured(fix.kernel, python)
        if width >= 16 and 2 * blocks >= int(row["blocks"]):
            good += 1
        else:
            print("still bad:", row["file"], other["file"], after, fix.note, flush=True)
    print(f"after fix, {good} of {count} pairs have 16-byte vectors and half the blocks")


def sets(python, rows):
    counts = Counter()
    for row, kernel in rows:
        if akgfix.analyze(kernel).root != "set":
            continue
        fix, verdict = akgfix.fix(kernel), "unchanged"
        if fix.changed:
            before, after = measured(kernel, python), measured(fix.kernel, python)
            gains = [after[0] - before[0], after[1] - before[1], before[2] - after[2]]
            # A group of scalars adds a block, which is no gain.
            better = after[0] >= 2 * before[0] + 8 or max(gains[1:]) > 0
            verdict = "worse" if min(gains) < 0 else "better" if better else "no worse"
            print(verdict, row["file"], "(blocks, bytes, errors):", before, "->", after, flush=True)
        counts[verdict] += 1
    print(dict(counts))


def main(python, table, experiment, *numbers):
    with open(table, newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["status"] == "ok"]
    paths = [(row, Path(table).parent / row["file"]) for row in rows]
    kernels = [
        (row, akgfix.load(path)) for row, path in paths if '"Custom"' not in path.read_text()
    ]
    {"pairs": pairs, "sets": sets}[experiment](python, kernels, *numbers)


if __name__ == "__main__":
    main(*sys.argv[1:])
