"""What this processor can do."""

import platform
from functools import cache
from pathlib import Path

from akgfix.ir.targets import TARGETS, Target

_AVX2 = ("avx2", "fma", "f16c")
# By target, widest first. Linux and the compilers spell them alike.
FEATURES = {
    "avx512": (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl"),
    "avx2": _AVX2,
    "sse": (),
    "neon": (),
}


@cache
def host_features() -> frozenset[str]:
    return frozenset(Path("/proc/cpuinfo").read_text().split())


def widest_target() -> Target:
    if platform.machine() == "aarch64":
        return TARGETS["neon"]
    return next(TARGETS[name] for name, needs in FEATURES.items() if host_features() >= {*needs})
