"""Compile kernels with the real AKG. This runs in AKG's own interpreter, Python 3.7 or later.

Its argument is the target.
Each line of standard input names a folder with request.json. It gets the dumps and result.json,
and a line with the compile's wait status comes back. AKG keeps global state and can abort, so
each compile is forked.
"""

import glob
import importlib.util
import json
import os
import signal
import sys
from typing import Any, Dict  # noqa: UP035

# By target: the folders of MindSpore's lib/plugin that can serve it, and AKG's code generator.
PLUGINS = {"cpu": ["cpu", "gpu*"], "cuda": ["gpu*"], "aicore": ["ascend"]}
GENERATORS = {"cpu": "llvm", "cuda": "cuda", "aicore": "cce"}
# AKG insists on assembling Ascend code. Nothing runs it, so any file will do as the product.
CCEC = """#!/bin/sh
for word; do [ "$last" = -o ] && echo none > "$word"; last=$word; done
exit 0
"""


def find_akg_in_mindspore(target: str) -> None:
    """Importing MindSpore itself would pick the library of this machine's device."""
    spec = importlib.util.find_spec("mindspore")
    if not spec or not spec.submodule_search_locations:
        raise ImportError("it has neither akg nor mindspore; pip install mindspore decorator")
    root = next(iter(spec.submodule_search_locations))
    if not os.path.isdir(os.path.join(root, "_akg")):
        raise ImportError("this build of MindSpore has no AKG: " + root + " lacks _akg")
    sys.path.insert(0, os.path.join(root, "_akg"))
    plugins = os.path.join(glob.escape(root), "lib", "plugin")
    found = [
        os.path.dirname(path)
        for name in PLUGINS[target]
        for path in sorted(glob.glob(os.path.join(plugins, name, "libakg.so")))
    ]
    if not found and glob.glob(os.path.join(plugins, "*", "libakg.so")):
        hint = "; the last release that has one is 2.7.2" if target == "aicore" else ""
        raise ImportError("this MindSpore has no libakg.so for " + target + " kernels" + hint)
    # AKG searches this variable by itself. MindSpore 1.x has one library, in lib.
    folders = [*found[:1], os.path.join(root, "lib"), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))


def import_akg(target: str) -> Any:
    if not importlib.util.find_spec("akg"):
        find_akg_in_mindspore(target)
    akg = importlib.import_module("akg")
    importlib.import_module("akg.composite")
    if not akg.tvm.get_global_func("codegen.build_" + GENERATORS[target], True):
        raise ImportError("its libakg.so is not built for " + target + " kernels")
    akg.tvm.register_func("tvm_callback_cuda_compile", lambda _: "// no nvcc", override=True)
    return akg


def complaint(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        return f"it needs the package {package}; run {sys.executable} -m pip install {package}"
    return " ".join(str(error).split())


def build(akg: Any, request: "Dict[str, Any]") -> "Dict[str, Any]":  # noqa: UP006
    try:
        os.makedirs(akg.global_configs.get_kernel_meta_path(), exist_ok=True)
        module = akg.composite.build(request["kernel"], request["attrs"])
        is_cuda = request["target"] == "cuda"
        return {"source": module.imported_modules[0].get_source() if is_cuda else ""}
    except Exception as error:
        if isinstance(error, ModuleNotFoundError):
            # For a 910B, AKG has finished when it hands the kernel over to CANN.
            return {} if error.name == "tbe" else {"missing": complaint(error)}
        return {"error": message_of(error)}


def message_of(error: Exception) -> str:
    """AKG puts a stack trace first. The message of a failed check may have several lines."""
    lines = (str(error).strip() or repr(error)).splitlines()
    starts = [n for n, line in enumerate(lines) if line.startswith("TVMError:")]
    return " ".join(line.strip() for line in lines[starts[-1] if starts else -1 :][:6])


def stand_in_for_ccec() -> None:
    os.mkdir("bin")
    with open("bin/ccec", "w") as file:
        file.write(CCEC)
    os.chmod("bin/ccec", 0o700)
    os.environ["PATH"] = os.path.abspath("bin") + os.pathsep + os.environ.get("PATH", os.defpath)


def compile_in(folder: str, akg: Any) -> None:
    os.chdir(folder)
    with open("request.json") as file:
        request = json.load(file)
    os.environ.update(request["environment"])
    if request["target"] == "aicore":
        stand_in_for_ccec()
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
        akg = import_akg(sys.argv[1])
    except Exception as error:
        replies.write(complaint(error) + "\n")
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
