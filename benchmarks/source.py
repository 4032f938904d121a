"""source.py proofs|edits|arithmetic FOLDER [COUNT [SEED]]: the proof of AKG's code, and its runs.

FOLDER holds what AKG wrote with MS_DEV_DUMP_CODE=on, and for a CPU with MS_DEV_DUMP_IR=on too.

proofs      proves COUNT kernels that are drawn at random, and runs those that are refuted. It runs
            all CPU kernels
edits       makes COUNT edits of the indices in proved CUDA sources, and both proves and runs each
arithmetic  does the same with edits of their arithmetic

A witness with values is run on those. The judge of a run is the operators' NumPy code.
"""

import random
import statistics
import sys
import time
from collections import Counter
from functools import cache, partial
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from akgfix.akg.audit.execution import RunOptions, execute_binary, execute_code
from akgfix.akg.cpu.proof import prove_dump
from akgfix.akg.dumps.cache import binary_of, find_compiled
from akgfix.akg.dumps.files import kernel_of, meta_file
from akgfix.akg.source.code import code_of
from akgfix.akg.source.proof import prove_code
from tests import edits

FINITE = RunOptions(memory=512, finite_only=True)
EDITED_BYTES = 1 << 20  # of arguments, so that a thousand runs take minutes


def confirmation(kernel, witness, run):
    """What a run says of a witness: on its own values, if it has any."""
    if not witness.inputs:
        return run(how=FINITE).status
    return run(how=RunOptions(memory=1024, inputs=edits.inputs_of(kernel, witness))).status


def proofs(dumps):
    tally, seconds = Counter(), []
    for dump in dumps:
        kernel = kernel_of(dump)
        if kernel.process == "cpu":
            prove = partial(prove_dump, kernel, dump)
            run = partial(execute_binary, kernel, binary_of(dump, kernel))
        else:
            prove = partial(prove_code, kernel, code_of(dump))
            run = partial(execute_code, kernel, code_of(dump))
        start, proof = time.perf_counter(), prove()
        seconds.append(time.perf_counter() - start)
        outcome = f"{proof.status} {proof.cause or ''}"
        if proof.witnesses:
            outcome += f"; its run: {confirmation(kernel, proof.witnesses[0], run)}"
            print(dump.name, outcome, proof.witnesses[0].message, flush=True)
        elif proof.doubts:
            print(dump.name, "unknown:", proof.reason, flush=True)
        elif kernel.process == "cpu":
            outcome += f"; its run: {(execution := run(how=FINITE)).status}"
            if execution.status == "mismatch":
                print(dump.name, outcome, execution.reason, flush=True)
        tally[outcome] += 1
        if proof.status == "proved":
            tally["proved, and the same bit for bit"] += not proof.rewrites
            tally["proved, but wrong at special values"] += bool(proof.specials)
        if proof.specials and (kernel.process == "cpu" or size_of(kernel) <= EDITED_BYTES):
            said = confirmation(kernel, proof.specials[0].witness, run)
            tally[f"special values; their run: {said}"] += 1
            if said == "match":
                print(dump.name, "not confirmed:", proof.specials[0], flush=True)
    slow = statistics.quantiles(seconds, n=100)[-1]
    print(f"seconds: median {statistics.median(seconds):.3f}, 99th percentile {slow:.1f}")
    return tally


def size_of(kernel):
    return sum(tensor.nbytes for tensor in kernel.inputs + kernel.outputs)


@cache
def is_fit_to_edit(dump):
    kernel = kernel_of(dump)
    return size_of(kernel) <= EDITED_BYTES and prove_code(kernel, code_of(dump)).status == "proved"


def edited(dumps, kinds, wanted, first):
    tally = Counter()
    for seed in count(first * wanted * 100):
        kind, dump = kinds[tally.total() % len(kinds)], random.Random(seed).choice(dumps)
        if not (edit := edits.edited(code_of(dump), kind, seed)) or not is_fit_to_edit(dump):
            continue
        kernel = kernel_of(dump)
        proof, run = prove_code(kernel, edit[0]), partial(execute_code, kernel, edit[0], seconds=5)
        witness = proof.witnesses[0] if proof.witnesses else None
        status = confirmation(kernel, witness, run) if witness else run(how=FINITE).status
        tally[f"{proof.status:8} {status:8} {kind}"] += 1
        if (proof.status, status) != ("refuted", "mismatch"):
            said = witness.message if witness else proof.reason
            print(dump.name, proof.status, status, edit[1], "|", said, flush=True)
        if tally.total() == wanted:
            return tally


def main():
    task, folder, *numbers = sys.argv[1:]
    dumps = [d for d in find_compiled(folder) if meta_file(d, ".info") and meta_file(d, ".json")]
    wanted, seed = [*map(int, numbers), *[len(dumps), 0][len(numbers) :]]
    if task == "proofs":
        tally = proofs(random.Random(seed).sample(dumps, wanted))
    else:
        tally = edited(dumps, edits.KINDS if task == "edits" else edits.ARITHMETIC, wanted, seed)
    for outcome, number in sorted(tally.items()):
        print(f"{number:6} {outcome}")


if __name__ == "__main__":
    main()
