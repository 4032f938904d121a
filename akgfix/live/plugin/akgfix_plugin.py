"""What stands in AKG's place in MindSpore's build server. It runs in Python 3.9 or later.

`akgfix exec` watches the folder of kernels, and builds each that appears. This only waits for it.
"""

import fcntl
import json
import os
import sys
import time
import traceback
from contextlib import suppress

PARENT = os.getppid()
RUN = os.environ["AKGFIX_RUN"]
KERNELS = os.path.join(RUN, "akg_kernel_meta")


def repository() -> str:
    """The file of settings that AKG would load in this process, if any."""
    path = os.environ.get("MS_GRAPH_KERNEL_TILING", "")
    # MindSpore passes --repository_path only once the kernels are built. Its caller has it already.
    for frame, _ in () if path else traceback.walk_stack(None):
        with suppress(ValueError, KeyError, TypeError):
            folder = json.loads(frame.f_locals["attrs"])["repository_path"]
            path = os.path.join(folder, "repo_op_tiling.json")
    allowed = os.path.realpath(os.environ.get("AKG_WHITE_LIST_PATH", os.curdir))
    return os.path.realpath(path) if path and os.path.realpath(path).startswith(allowed) else ""


def introduce(folder: str = KERNELS) -> None:
    """Say which MindSpore this is, and where it looks for its kernels."""
    version = getattr(sys.modules.get("mindspore"), "__version__", "")
    partial = os.path.join(RUN, f"server.{os.getpid()}")
    about = {"python": sys.executable, "version": version, "folder": folder}
    with open(partial, "w") as file:
        json.dump({**about, "repository": repository()}, file)
    os.replace(partial, os.path.join(RUN, "server.json"))


def is_served() -> bool:
    """`akgfix exec` holds the lock for as long as it builds kernels."""
    try:
        with open(os.path.join(RUN, "lock")) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def wait_for_all() -> None:
    """Before MindSpore starts its clock, which would give a whole batch only five minutes."""
    with suppress(FileNotFoundError):  # the run's folder goes when it ends
        introduce()
        while is_served():
            names = set(os.listdir(KERNELS))
            if all(name[:-5] + ".json" in names for name in names if name.endswith(".info")):
                return
            time.sleep(0.02)
    has_ended = os.getppid() != PARENT  # akgfix has then stopped MindSpore, and says why
    sys.exit(1 if has_ended else "akgfix has stopped, so no kernel can be compiled")


def require_built(name: str, folder: str) -> bool:
    if not os.path.exists(os.path.join(folder, name + ".json")):
        introduce(folder)
        raise OSError(f"akgfix has not built {name} in {folder}")
    return True
