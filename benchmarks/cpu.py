"""The C back end beside NumPy, our own scalar code, AKG's CPU back end and torch.compile.

    python benchmarks/cpu.py [--akg PYTHON] [--threads N] [KERNEL...]

Every contestant runs in a process of its own, with the same number of threads (NumPy's own loops
use one). A time is the best of several runs. NumPy and PyTorch allocate their results, as they do
in use. PyTorch takes part if it is installed.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import best_time, geometric_mean, run_akg_cpu, stage_for_akg
from cpu_kernels import KERNELS, NUMPY, arrays, composite, torch_functions

import akgfix
from akgfix.codegen.c import c_source
from akgfix.mapping.cpu import on_cpu
from akgfix.runtime import toolchain
from akgfix.vectorize.plan import scalar

REPEATS = 12
STREAMING_LOOP = """
void subtract(const float *restrict a, const float *restrict b, float *restrict c, long n) {
  #pragma omp parallel for simd
  for (long i = 0; i < n; ++i) c[i] = a[i] - b[i];
}"""


def aligned(size):
    raw = np.zeros(size + 256, np.uint8)
    return raw[-raw.ctypes.data % 256 :][:size]


def compiled(kernel, inputs, plan=None, *flags):
    """A function that runs our code in this process, and its buffers by name."""
    source = c_source(on_cpu(plan or akgfix.analyze(kernel, target="avx2").plan), kernel.name)
    function = ctypes.CDLL(toolchain.build(source.text, *flags)).akgfix_kernel
    buffers = {
        t.name: aligned(t.nbytes).view(t.dtype.numpy).reshape(t.shape) for t in source.buffers
    }
    for tensor, array in zip(kernel.inputs, inputs, strict=True):
        buffers[tensor.name][...] = array
    pointers = (ctypes.c_void_p * len(buffers))(*(b.ctypes.data for b in buffers.values()))
    return (lambda: function(pointers)), buffers


def time_ours(name, vectors=True):
    kernel, inputs = composite(name), arrays(name)
    plan, flags = akgfix.analyze(kernel).plan, ()
    if not vectors:
        plan = replace(plan, decisions={s.name: scalar(s) for s in plan.program.statements})
        flags = ("-fno-tree-vectorize",)
    work, buffers = compiled(kernel, inputs, plan, *flags)
    seconds = best_time(work, REPEATS if vectors else 3)
    for tensor, expected in zip(kernel.outputs, KERNELS[name][2](NUMPY, *inputs), strict=True):
        assert np.allclose(buffers[tensor.name][-9:], expected[-9:], rtol=1e-3, atol=1e-5), name
    return seconds


def time_numpy(name):
    inputs = arrays(name)
    return best_time(lambda: KERNELS[name][2](NUMPY, *inputs), 4)


def time_torch(name):
    import torch

    torch.compiler.reset()
    functions, function = torch_functions(torch), KERNELS[name][2]
    fused = torch.compile(lambda *xs: function(functions, *xs), fullgraph=True, dynamic=False)
    inputs = [torch.from_numpy(array) for array in arrays(name)]
    return best_time(lambda: fused(*inputs), REPEATS + 1)


def time_stream(_name):
    a, b, c = (np.ones(12288 * 6288, np.float32) for _ in range(3))
    loop = ctypes.CDLL(toolchain.build(STREAMING_LOOP, "-O3")).subtract
    pointers = [ctypes.c_void_p(x.ctypes.data) for x in (a, b, c)]
    return best_time(lambda: loop(*pointers, ctypes.c_long(a.size)), REPEATS)


def time_akg(python, name):
    kernel = composite(name)
    inputs = {t.name: array for t, array in zip(kernel.inputs, arrays(name), strict=True)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = stage_for_akg(Path(scratch, "k"), kernel, inputs)
        return run_akg_cpu(python, [folder], REPEATS)[0].get("seconds")


CONTESTANTS = {
    "akgfix": time_ours,
    "scalar": lambda name: time_ours(name, vectors=False),
    "numpy": time_numpy,
    "torch": time_torch,
    "stream": time_stream,
}


def in_child(contestant, names):
    command = [sys.executable, __file__, "--only", contestant, *names]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(KERNELS))
    parser.add_argument("--akg")
    parser.add_argument("--threads", default=str(os.cpu_count()))
    parser.add_argument("--only", choices=CONTESTANTS, help="print one contestant's seconds")
    args = parser.parse_args()
    if args.only:
        print(json.dumps({name: CONTESTANTS[args.only](name) for name in args.names}))
        return
    for variable in ("OMP", "AKG", "TVM", "MKL"):
        os.environ[f"{variable}_NUM_THREADS"] = args.threads
    ours = in_child("akgfix", args.names)
    stream = in_child("stream", ["pr778"])["pr778"]
    peers = {
        p: in_child(p, args.names)
        for p in ("scalar", "numpy", "torch")
        if p != "torch" or find_spec(p)
    }
    if args.akg:
        peers["akg"] = {name: time_akg(args.akg, name) for name in args.names}
    print(f"| kernel | kind | akgfix, ms | {' | '.join(peers)} |")
    print(f"|---|---|{'---:|' * (len(peers) + 1)}")
    for name in args.names:
        ratios = (f"{t[name] / ours[name]:.2f}" if t[name] else "fails" for t in peers.values())
        print(f"| {name} | {KERNELS[name][0]} | {1e3 * ours[name]:.2f} | {' | '.join(ratios)} |")
    means = (geometric_mean(t[n] / ours[n] for n in args.names if t[n]) for t in peers.values())
    print(f"| **geometric mean** | | | {' | '.join(f'**{mean:.2f}**' for mean in means)} |")
    if "pr778" in ours:
        print(f"\npr778 has {stream / ours['pr778']:.0%} of a streaming loop's bandwidth")


if __name__ == "__main__":
    main()
