"""How the time and memory of `analyze` grow with ten times the operators, and over a long batch.

    python benchmarks/scaling.py [CORPUS]

Each figure comes from a process of its own, and leaves out what its start-up costs.
"""

import gc
import json
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import akgfix
from akgfix import Builder
from akgfix.cli import GC_THRESHOLD

SMALL, LARGE, REPEATS = 200, 2000, 5


def chain(b, count):
    """Each operator uses the one before it twice, and all are inlined into one statement."""
    x = b.input("x", [64, 256])
    for n in range(count):
        x = b.op(("Add", "Mul", "Maximum")[n % 3], x, x)
    return [x]


def stored_chain(b, count):
    """Every value is an output, so each operator is a statement that waits for the last."""
    values = [b.input("x", [64, 256])]
    for _ in range(count):
        values.append(b.op("Neg", values[-1]))
    return values[1:]


def reduction_chain(b, count):
    x = b.input("x", [64, 256])
    for _ in range(count // 2):
        x = b.op("Sub", x, b.op("ReduceMax", x, axis=[1], keep_dims=True))
    return [x]


def concat(b, count):
    """One operator with that many operands, which is a statement for each."""
    return [b.op("Neg", b.op("Concat", *(b.input("x", [4, 8]) for _ in range(count)), axis=0))]


def filters(b, count):
    """No two have the same shape, so no answer serves twice."""
    return [b.op("Neg", b.input("x", [n + 2, 256])) for n in range(count)]


def segments(b, count):
    """As `filters`; `saved` gives each a parallel_fusion group."""
    return filters(b, count)


def saved(build, count, path):
    b = Builder(build.__name__)
    outputs = build(b, count)
    akgfix.save(b.build(*outputs, segments=[[t] for t in outputs if build is segments]), path)
    return path


def kilobytes(field, process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].partition("kB")[0] or 0)


def measure(path, traced):
    """In the child: (processor seconds, or else peak bytes) of reading, analysing and printing."""
    b = Builder("warm")
    akgfix.to_json(akgfix.analyze(b.build(*reduction_chain(b, 2))))
    gc.set_threshold(GC_THRESHOLD)  # as the command does
    before, start = kilobytes("VmRSS"), time.process_time()
    if traced:
        tracemalloc.start()
    json.dumps(akgfix.to_json(result := akgfix.analyze(path)))
    akgfix.to_text(result)
    grown = kilobytes("VmHWM") - before
    return tracemalloc.get_traced_memory()[1] if traced else [time.process_time() - start, grown]


def in_child(*arguments):
    done = subprocess.run([sys.executable, __file__, *arguments], capture_output=True, check=True)
    return json.loads(done.stdout)


def batch_memory(corpus):
    """The resident size of `akgfix analyze` as it goes through the corpus three times."""
    command = [sys.executable, "-m", "akgfix", "analyze", *[corpus] * 3, "--format", "json"]
    sizes = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        for _ in child.stdout:
            family = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()
            with suppress(OSError):  # a worker has just retired
                sizes.append(sum(kilobytes("VmRSS", pid) for pid in (child.pid, *family)) >> 10)
    step = len(sizes) // 9
    peaks = (max(sizes[n * step :][:step]) for n in range(9))
    print(f"\nThe most MB, workers included, in each {step} kernels of one batch:", *peaks)


def main(corpus=None):
    print(
        f"| kernel | {SMALL} ops, s | {LARGE} ops, s | time | Python's heap | resident MB added |"
    )
    print("|---|---:|---:|---:|---:|---:|")
    for build in (chain, stored_chain, reduction_chain, concat, filters, segments):
        with tempfile.TemporaryDirectory() as folder:
            paths = [saved(build, count, f"{folder}/{count}.json") for count in (SMALL, LARGE)]
            # In turns, since a machine's speed drifts.
            runs = [[in_child("--time", path) for path in paths] for _ in range(REPEATS)]
            heap = [in_child("--heap", path) for path in paths]
        small, large = (
            list(map(statistics.median, zip(*repeats, strict=True)))
            for repeats in zip(*runs, strict=True)
        )
        cells = [f"{small[0]:.2f}", f"{large[0]:.2f}", f"{large[0] / small[0]:.1f}x"]
        cells += [f"{heap[1] / heap[0]:.1f}x", f"{small[1] / 1024:.1f}, {large[1] / 1024:.1f}"]
        print(f"| {build.__name__} | {' | '.join(cells)} |", flush=True)
    if corpus:
        batch_memory(corpus)


if __name__ == "__main__":
    if sys.argv[1:2] in (["--time"], ["--heap"]):
        print(json.dumps(measure(sys.argv[2], sys.argv[1] == "--heap")))
    else:
        main(*sys.argv[1:])
