"""Ask for kernels and call them as MindSpore does, and print their last results as JSON.

    python host.py akg|akg_v2 VERSION KERNEL.json...

Every input is 0, 1, 2 and so on, in float32. A dynamic kernel gets the shape in $SHAPE.
Each kernel is called $CALLS times. In the call $ODD_CALL, the first input starts with $ODD_VALUE.
"""

import ctypes
import importlib
import json
import os
import sys
import types

import numpy as np

way, version, *files = sys.argv[1:]
sys.modules["mindspore"] = types.SimpleNamespace(__version__=version)
folder = os.path.join(os.environ["MS_COMPILER_CACHE_PATH"], "akg_kernel_meta")
os.makedirs(folder, exist_ok=True)
kernels = []
for file in files:
    with open(file) as stream:
        kernels.append(json.load(stream))


def path(kernel, suffix):
    return os.path.join(folder, kernel["op"] + suffix)


def compile_misses():
    misses = [kernel for kernel in kernels if not os.path.exists(path(kernel, ".json"))]
    for kernel in misses:
        with open(path(kernel, ".info"), "w") as stream:
            json.dump(kernel, stream)
    for kernel in misses:
        if way == "akg":
            assert importlib.import_module("akg.ms").compilewithjson(json.dumps(kernel), "{}")
        else:
            driver = importlib.import_module("akg_v2").AkgV2Driver
            driver(input_file=path(kernel, ".info"), output_dir=folder).compile()


def pointers(addresses):
    return (ctypes.c_void_p * len(addresses))(*addresses)


TASK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
LAUNCH = ctypes.CFUNCTYPE(ctypes.c_int, TASK, ctypes.c_void_p)(lambda task, data: task(0, 1, data))
LIBC = ctypes.CDLL(None)
HOST = pointers([ctypes.cast(f, ctypes.c_void_p) for f in (LAUNCH, LIBC.malloc, LIBC.free)])


def call(kernel, number):
    shapes = [
        t["shape"] for t in [slot[0] for slot in kernel["input_desc"]] + kernel["output_desc"]
    ]
    is_dynamic = -1 in shapes[0]
    if is_dynamic:
        shapes = [json.loads(os.environ["SHAPE"]) for _ in shapes]
    arrays = [np.arange(np.prod(shape), dtype="f4").reshape(shape) for shape in shapes]
    data = pointers([array.ctypes.data for array in arrays])
    if number == int(os.environ.get("ODD_CALL", 0)):
        arrays[0].flat[0] = float(os.environ["ODD_VALUE"])
    entry = ctypes.CDLL(path(kernel, ".so"))[kernel["op"] + ("_kernel" if way == "akg" else "")]
    if way == "akg":
        entry(pointers([ctypes.addressof(HOST), *data]))
    elif is_dynamic:
        descriptors = [np.array([0, *a.shape, *(n // 4 for n in a.strides)]) for a in arrays]
        entry(data, pointers([descriptor.ctypes.data for descriptor in descriptors]))
    else:
        entry(None, None, data)
    return arrays[-1].tolist()


compile_misses()
for number in range(1, int(os.environ.get("CALLS", 1)) + 1):
    results = [call(kernel, number) for kernel in kernels]
print(json.dumps(results))
