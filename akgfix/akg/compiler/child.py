"""Compile kernels with the real AKG. This runs in AKG's own interpreter, Python 3.7 or later.

Each line of standard input names a folder with request.json. It gets the dumps and result.json,
and a line with the compile's wait status comes back. AKG keeps global state and can abort, so
each compile is forked.
"""

import importlib.util
import json
import os
import signal
import sys
from typing import Any, Dict  # noqa: UP035


def import_akg() -> Any:
    if not importlib.util.find_spec("akg"):
        # MindSpore ships AKG inside its own package. Importing MindSpore itself would need a GPU.
        spec = importlib.util.find_spec("mindspore")
        if not spec or not spec.submodule_search_locations:
            raise ImportError("it has neither akg nor mindspore")
        sys.path.insert(0, os.path.join(next(iter(spec.submodule_search_locations)), "_akg"))
    akg = importlib.import_module("akg")
    importlib.import_module("akg.composite")
    akg.tvm.register_func("tvm_callback_cuda_compile", lambda _: "// no nvcc", override=True)
    return akg


def build(akg: Any, request: "Dict[str, Any]") -> "Dict[str, Any]":  # noqa: UP006
    try:
        os.makedirs(akg.global_configs.get_kernel_meta_path(), exist_ok=True)
        module = akg.composite.build(request["kernel"], request["attrs"])
        return {"source": module.imported_modules[0].get_source()}
    except Exception as error:
        return {"error": (str(error).strip() or repr(error)).splitlines()[-1].strip()}


def compile_in(folder: str, akg: Any) -> None:
    os.chdir(folder)
    with open("request.json") as file:
        request = json.load(file)
    os.environ.update(request["environment"])
    log = os.open("akg.log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    signal.alarm(request["seconds"])
    result = build(akg, request)
    with open("result.json", "w") as file:
        json.dump(result, file)


def main() -> None:
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(os.path.abspath(__file__))]
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # AKG prints as it likes
    try:
        akg = import_akg()
    except Exception as error:
        replies.write(" ".join(str(error).split()) + "\n")
        return
    replies.write("ready " + os.path.join(os.path.dirname(akg.__file__), "include") + "\n")
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            try:
                compile_in(json.loads(line), akg)
            finally:
                os._exit(0)
        replies.write(f"{os.waitpid(child, 0)[1]}\n")


if __name__ == "__main__":
    main()
