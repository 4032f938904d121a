"""The text before AKG's kernel: includes, and helpers for half precision.

A macro there could change the meaning of every line, so only AKG's own is trusted. It is the same
from MindSpore 1.8.0 to 2.9.0, and is known here by its digest.
"""

from __future__ import annotations

import hashlib

from akgfix.prove.verdict import Cause, UnknownError

_INCLUDES = {
    f"#include {header}"
    for header in (
        *("<cuda_fp16.h>", "<math_constants.h>"),
        *('"akg_reduce/reduce.cuh"', '"akg_mma_lib/wmma.hpp"'),
    )
}
_DIGESTS = (
    "12d2ed6cc3b6a3b34ade68255a4eab03",  # every kernel's
    "c81e2ea44a651f8fedc1486a1351e0fe",  # with float16
)


def require_known(prelude: str) -> None:
    lines = (line.strip() for line in prelude.split("\n"))
    text = "\n".join(line for line in lines if line and line not in _INCLUDES)
    if text and hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] not in _DIGESTS:
        end = prelude.count("\n") + 1
        reason = f"the text before line {end} is not the prelude that AKG is known to write"
        raise UnknownError(Cause.UNREADABLE, reason)
