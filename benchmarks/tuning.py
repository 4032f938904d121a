"""Measure `tune` against the real AKG.

    python benchmarks/tuning.py AKG_PYTHON keys TABLE.tsv      our repository keys and AKG's
    python benchmarks/tuning.py AKG_PYTHON gains TABLE.tsv [N] kernels that AKG leaves scalar
    python benchmarks/tuning.py AKG_PYTHON settings [N]        --check, without AKG, on random ones

For `settings`, AKG's CUDA for an in-place x += 1 is compiled with g++ and run thread by thread, so
that x counts the writes, and the sanitizer sees misaligned vectors.
"""

import csv
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import geometric_mean

import akgfix
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.cuda.launch import launch_of
from akgfix.akg.dumps.files import find_dumps
from akgfix.akg.tuning import repository
from akgfix.ops import OPERATORS

THEIR_KEYS = """
import json, sys
from akg.composite.build_module import generate_trait
print(json.dumps([generate_trait(json.load(open(path))) for path in sys.stdin.read().split()]))
"""
HOST = """
#include <stdio.h>
#define __global__
#define __shared__ static
#define __syncthreads()
#define __restrict__
struct alignas(8) float2 { float x, y; };
struct float3 { float x, y, z; };
struct alignas(16) float4 { float x, y, z, w; };
struct { unsigned x, y, z; } blockIdx, threadIdx;
template <class A, class B> A min(A a, B b) { return a < b ? a : b; }
template <class A, class B> A max(A a, B b) { return a > b ? a : b; }
%(source)s
alignas(256) float x[1 << 17], row[1 << 17];
#define OVER(v, a, b, c) \\
  for (v.z = 0; v.z < c; ++v.z) for (v.y = 0; v.y < b; ++v.y) for (v.x = 0; v.x < a; ++v.x)
int main() {
  OVER(blockIdx, %(grid)s) OVER(threadIdx, %(block)s) %(name)s(%(arguments)s);
  for (int i = 0; i < %(size)d; ++i) if (x[i] != 1) puts(x[i] > 1 ? "repeats" : "skips");
}
"""


def rows_of(table):
    with open(table, newline="") as file:
        rows = [r for r in csv.DictReader(file, delimiter="\t") if r["status"] != "not-run"]
    return [(row, Path(table).parent / row["file"]) for row in rows]


def keys(python, table):
    paths = [path for _, path in rows_of(table)]
    listed = "\n".join(map(str, paths))
    done = subprocess.run([python, "-c", THEIR_KEYS], input=listed, capture_output=True, text=True)
    pairs = zip(paths, json.loads(done.stdout.splitlines()[-1]), strict=True)
    wrong = [(p, k) for p, k in pairs if list(repository.key_of(akgfix.load(p))) != k]
    print(f"{len(paths) - len(wrong)} of {len(paths)} keys are AKG's", wrong[:3])


def gains(python, table, count=10**6):
    kernels, counts, ratios = [], Counter(), []
    for row, path in rows_of(table):
        if row["vector_bytes"] == "0":
            kernel = akgfix.load(path)
            families = {OPERATORS[op.name].family for op in kernel.ops}
            large = max(tensor.size for tensor in (*kernel.inputs, *kernel.outputs)) >= 65536
            if large and families.isdisjoint(["reduction", "transpose", "contraction", "loops"]):
                kernels.append((row["file"], kernel))
    random.Random(0).shuffle(kernels)
    for name, kernel in kernels[: int(count)]:
        result = akgfix.tune(kernel, akg=python)
        why = next(
            filter(None, [*result.failures, *(g.why_none for g in result.groups)]), "no gain"
        )
        if result.after:
            why = "tuned, with vectors" if result.after.vector_bytes else "tuned, without vectors"
            ratios.append(result.estimates[0].seconds / result.estimates[1].seconds)
        counts[why[:70]] += 1
        print(name, why[:150], flush=True)
    print(f"{counts.total()} of {len(kernels)} such kernels:", dict(counts))
    print(f"by the estimate, those that are tuned gain {geometric_mean(ratios):.2f}x")


def random_setting(rng):
    shape = rng.choice([[4096], [16384], [16386], [64, 256], [30, 100]])
    b = akgfix.Builder("k")
    x = b.input("x", shape)
    one = b.op("Add", b.input("row", shape[1:]), 1.0) if shape[1:] else 1.0
    named, entries = rng.random() < 0.5, []
    for axis, extent in enumerate(shape):
        last = axis == len(shape) - 1
        tile = rng.choice([extent, 64, 128, 254, 1022, 1024] if last else [1, 2, 4])
        names = [rng.choice(["b0", "-"]), "t0"] if last else ["b0", rng.choice(["t0", "-"])]
        entries += [0, axis, tile, rng.choice([4, 4, 4, 1]) if last else 1, *names * named]
    attrs = {"dim": " ".join(map(str, entries[: -1 if rng.random() < 0.05 else None]))}
    attrs["bind_block"] = str(rng.choice([1, 4, 16, 17]))
    attrs["bind_thread"] = str(rng.choice([32, 64, 96, 100, 256, 384, 2048]))
    return b.build(b.assign(x, b.op("Add", x, one))), attrs


def really(akg, kernel, attrs):
    with akg.compile(kernel, attrs) as compiled, tempfile.TemporaryDirectory() as folder:
        if compiled.error:
            return {"rejected"}
        launch = launch_of(next(find_dumps(compiled.folder)))
        if launch.threads > 1024:
            return {"unlaunchable"}
        source = compiled.source[compiled.source.index('extern "C"') :]
        fields = {"source": source, "name": re.search(r"void (\w+)\(", source)[1]}
        fields |= {key: str(getattr(launch, key))[1:-1] for key in ("grid", "block")}
        fields["arguments"] = ", ".join([*(tensor.name for tensor in kernel.inputs), "0"])
        fields["size"], program = kernel.inputs[0].size, Path(folder, "run")
        command = ["g++", "-w", "-fsanitize=alignment", "-x", "c++", "-", "-o", program]
        subprocess.run(command, input=HOST % fields, text=True, check=True)
        done = subprocess.run([program], capture_output=True, text=True, check=True)
        faults = set(done.stdout.split())
        if "misaligned" in done.stderr:
            faults.add("misaligned")
        return faults or {"fine"}


def settings(python, count=200):
    rng, akg, counts = random.Random(0), Akg(python), Counter()
    names = {"setting-rejected": "rejected", "impossible-launch": "unlaunchable"}
    names |= {"misaligned-vector": "misaligned", "race": "repeats", "skipped-elements": "skips"}
    for _ in range(int(count)):
        kernel, attrs = random_setting(rng)
        check, truth = akgfix.tune(kernel, check=attrs), really(akg, kernel, attrs)
        ours = [names[f.code] for f in check.findings if f.severity == "error"] or ["fine"]
        both = sorted(truth & set(ours))
        counts["unknown" if check.verdict == "unknown" else both[0] if both else "DISAGREE"] += 1
        if not both and check.verdict != "unknown":
            print(kernel.inputs[0].shape, attrs, "really", truth, "but", ours, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    {"keys": keys, "gains": gains, "settings": settings}[sys.argv[2]](sys.argv[1], *sys.argv[3:])
