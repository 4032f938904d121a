"""How each command's time and memory grow with ten times the operators, kernels or entries.

    python benchmarks/scaling.py [--inputs NAME...] [--commands NAME...] [--corpus FOLDER]

Each figure comes from a process of its own, children included, and leaves out what a run on a tiny
input costs. A cell has the processor seconds of the large input, and then its time and its memory
over those of the small one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import akgfix
from akgfix import Builder

TINY, SMALL, LARGE = 2, 200, 2000
# A difference under these is within a process's own variation, and counts as that much.
LEAST_SECONDS, LEAST_KILOBYTES = 0.1, 2048
# A child's peak of memory starts at its parent's size, so a small process must be the parent.
MEASURE = """
import json, os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(json.dumps(None if status else (used.ru_utime + used.ru_stime, used.ru_maxrss)))
"""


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


def shapes(count):
    """No two are the same, so no answer serves twice. Their sizes do not grow with the count."""
    numbers = (n * LARGE // count for n in range(count))
    return [[16 + n % 47, 64 + 4 * (n // 47)] for n in numbers]


def filters(b, count):
    return [b.op("Neg", b.input("x", shape)) for shape in shapes(count)]


def segments(b, count):
    """As `filters`; `saved` gives each a parallel_fusion group."""
    return filters(b, count)


def reshapes(b, count):
    """No two transposes cancel, so a subscript grows with every one that is inlined."""
    x, shapes = b.input("x", [24, 35]), ([24, 35], [21, 40], [28, 30], [15, 56])
    for n in range(count // 2):
        x = b.op("Transpose", b.op("Reshape", x, shape=shapes[n % 4]), perm=[1, 0])
    return [x]


def transposes(b, count):
    x = b.input("x", [64, 64])
    for _ in range(count // 2):
        x = b.op("Add", x, b.op("Transpose", x, perm=[1, 0]))
    return [x]


def stencils(b, count):
    x = b.input("x", [16, 4096])
    for _ in range(max(count // 3, 1)):
        n = x.shape[1]
        a, c = (b.op("StridedSliceV2", x, begin=[k], end=[n - 1 + k], axes=[1]) for k in (0, 1))
        x = b.op("Add", a, c)
    return [x]


def reductions(b, count):
    return [b.op("ReduceSum", b.input("x", shape), axis=[1]) for shape in shapes(count // 2)]


def one_kernel(build):
    def save(count, folder):
        b = Builder(build.__name__)
        outputs = build(b, count)
        groups = [[t] for t in outputs if build is segments]
        akgfix.save(b.build(*outputs, segments=groups), folder / "in" / "k.json")

    return save


def kernels(count, folder):
    """A tenth as many as there would be operators, in one file."""
    builders = [Builder(f"k{n}") for n in range(max(count // 10, 1))]
    built = (b.build(b.op("Exp", b.input("x", [n + 64, 1024]))) for n, b in enumerate(builders))
    (folder / "in" / "k.json").write_text("\n".join(map(akgfix.dumps, built)))


def entries(count, folder):
    """Those of the repository that `tune` merges into, fifty for each operator."""
    kernels(1, folder)
    entry = {"4096": {"float32": {"dim": "0 0 1024 4", "bind_block": "4"}}}
    repository = {f"1.Neg{n}": entry for n in range(50 * count)}
    (folder / "repository.json").write_text(json.dumps(repository))


BUILDS = (chain, stored_chain, reduction_chain, reshapes, transposes, stencils, concat)
BUILDS += (filters, reductions, segments)
INPUTS = {build.__name__: one_kernel(build) for build in BUILDS} | {
    "kernels": kernels,
    "entries": entries,
}
COMMANDS = {
    "analyze": "analyze in",
    "verify": "verify in --memory 4096",
    "emit": "emit in/k.json --lang cuda",
    "fix": "fix in -o out",
    "tune": "tune in -o repository.json",
    "report": "report in -o report.html --jobs 1",
    "graph": "graph in/k.json -o graph.dot",
    "diff": "diff in in",
}


def cost(save, count, command):
    """Processor seconds, and the most kilobytes of any one process."""
    with tempfile.TemporaryDirectory() as folder:
        os.mkdir(f"{folder}/in")
        save(count, Path(folder))
        measured = [sys.executable, "-m", "akgfix", *command.split()]
        arguments = [sys.executable, "-c", MEASURE, *measured]
        env = {**os.environ, "AKGFIX_CACHE": f"{folder}/cache"}
        return json.loads(subprocess.check_output(arguments, cwd=folder, env=env))


def growth(save, command):
    tiny, small, large = costs = [cost(save, count, command) for count in (TINY, SMALL, LARGE)]
    if not all(costs):
        return "refused"
    time, memory = (
        max(large[n] - tiny[n], least) / max(small[n] - tiny[n], least)
        for n, least in enumerate((LEAST_SECONDS, LEAST_KILOBYTES))
    )
    return f"{large[0]:.0f} s, {time:.0f}x, {memory:.0f}x"


def kilobytes(field, process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].partition("kB")[0] or 0)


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--inputs", nargs="*", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--corpus", help="also give the peak of memory over a long batch")
    args = parser.parse_args()
    print(f"| Input | {' | '.join(args.commands)} |\n|---|{'---:|' * len(args.commands)}")
    for name in args.inputs:
        cells = (growth(INPUTS[name], COMMANDS[command]) for command in args.commands)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if args.corpus:
        batch_memory(args.corpus)


if __name__ == "__main__":
    main()
