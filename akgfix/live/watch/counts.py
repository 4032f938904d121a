"""What a kernel's wrapper and akgfix share while the network runs: a few numbers in a file.

RUN/akg/NAME.*      AKG's own .info, .json and .so
RUN/counts/NAME     its Counts
RUN/socket          to which the wrapper sends a call's tensors
"""

from __future__ import annotations

import ctypes
import mmap
from pathlib import Path

EVERY_CALL = 1 << 62
_FIELDS = (
    *("calls", "nanoseconds", "least", "first_at", "last_at"),
    "wanted",  # further calls that are to be checked
    "checking",  # the nanoseconds that checks have taken
    # Of the first call that made an infinity or a NaN of finite inputs
    *("special_call", "special_slot", "special_at"),
)


class Counts(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in _FIELDS)


def shared(path: Path) -> Counts:
    with open(path, "r+b") as file:
        return Counts.from_buffer(mmap.mmap(file.fileno(), 0))
