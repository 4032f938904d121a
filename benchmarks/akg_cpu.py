"""Run `process: cpu` kernels with the real AKG. This runs in AKG's interpreter (Python 3.7+).

    akg_cpu.py REPEATS FOLDER...

Each folder has kernel.json and in.npz, and gets out.npz and result.json.
"""

import json
import os
import signal
import sys
import time

import numpy as np
from akg import composite, tvm


def run(repeats):
    with open("kernel.json") as file:
        kernel = json.load(file)
    module, given = composite.build(json.dumps(kernel), {}), np.load("in.npz")
    inputs = [group[0]["tensor_name"] for group in kernel["input_desc"] or []]
    arrays = {name: given[name] for name in inputs}
    for item in kernel["output_desc"]:
        arrays[item["tensor_name"]] = np.zeros(item["shape"] or [1], item["data_type"])
    parts = {
        name: a.view(a.real.dtype).reshape((*a.shape, 2)) if a.dtype.kind == "c" else a
        for name, a in arrays.items()
    }
    arguments = [tvm.nd.array(array) for array in parts.values()]
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        module(*arguments)
        best = min(best, time.perf_counter() - start)
    if repeats == 1:
        results = [argument.asnumpy() for argument in arguments]
        np.savez("out.npz", **{n: results[i].view(arrays[n].dtype) for i, n in enumerate(arrays)})
    return {"seconds": best}


def main():
    for folder in sys.argv[2:]:
        if os.fork() == 0:  # AKG keeps global state, and can abort
            os.chdir(folder)
            signal.alarm(120)
            try:
                result = run(int(sys.argv[1]))
            except Exception as error:
                result = {"error": (str(error).strip() or repr(error)).splitlines()[-1]}
            with open("result.json", "w") as file:
                json.dump(result, file)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main()
