"""source.py proofs|edits FOLDER [COUNT [SEED]]: the proof of AKG's CUDA, and its runs.

FOLDER holds what AKG wrote with MS_DEV_DUMP_CODE=on. COUNT kernels are drawn from it at random.

proofs  proves each, and runs those that are refuted
edits   makes COUNT edits of sources that are proved, and both proves and runs each edit
"""

import random
import statistics
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from akgfix.akg.audit.execution import RunOptions, execute_code
from akgfix.akg.dumps.cache import find_entries
from akgfix.akg.dumps.files import kernel_of
from akgfix.akg.source.code import code_of
from akgfix.akg.source.proof import prove_code
from tests import edits

FINITE = RunOptions(finite_only=True)  # the proof does not cover arithmetic
EDITED_BYTES = 4 << 20  # of arguments, so that a thousand runs take minutes


def proofs(dumps):
    tally, seconds = Counter(), []
    for dump in dumps:
        kernel, code, start = kernel_of(dump), code_of(dump), time.perf_counter()
        proof = prove_code(kernel, code)
        seconds.append(time.perf_counter() - start)
        tally[f"{proof.status} {proof.cause or ''}"] += 1
        if proof.witnesses:
            run = execute_code(kernel, code, how=FINITE).status
            print(
                dump.path, "refuted, and the run is a", run, proof.witnesses[0].message, flush=True
            )
        elif proof.doubts:
            print(dump.path, "unknown:", proof.reason, flush=True)
    slow = statistics.quantiles(seconds, n=100)[-1]
    print(f"seconds: median {statistics.median(seconds):.3f}, 99th percentile {slow:.1f}")
    return tally


def edited(dumps, wanted, first):
    tally = Counter()
    for seed in count(first * wanted * 100):
        kind, dump = (
            edits.KINDS[tally.total() % len(edits.KINDS)],
            random.Random(seed).choice(dumps),
        )
        kernel, code = kernel_of(dump), code_of(dump)
        if sum(tensor.nbytes for tensor in kernel.inputs + kernel.outputs) > EDITED_BYTES:
            continue
        if prove_code(kernel, code).status != "proved" or not (
            edit := edits.edited(code, kind, seed)
        ):
            continue
        proof, run = prove_code(kernel, edit[0]), execute_code(kernel, edit[0], "", FINITE, 5)
        tally[f"{kind:8} {proof.status:8} {run.status}"] += 1
        if (proof.status, run.status) in (("proved", "mismatch"), ("refuted", "match")):
            said = proof.witnesses[0].message if proof.witnesses else run.reason
            print(dump.path, proof.status, run.status, edit[1], "|", said, flush=True)
        if tally.total() == wanted:
            return tally


def main():
    task, folder, *numbers = sys.argv[1:]
    dumps = [dump for dump in find_entries(folder) if code_of(dump)]
    wanted, seed = [*map(int, numbers), *[len(dumps), 0][len(numbers) :]]
    if task == "edits":
        tally = edited(dumps, wanted, seed)
    else:
        tally = proofs(random.Random(seed).sample(dumps, wanted))
    for outcome, number in sorted(tally.items()):
        print(f"{number:6} {outcome}")


if __name__ == "__main__":
    main()
