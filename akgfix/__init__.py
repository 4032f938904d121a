"""Per-filter vectorization analysis for MindSpore/AKG fused kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from akgfix.support.version import VERSION

__version__ = VERSION

__all__ = [
    "AkgfixError",
    "Analysis",
    "Builder",
    "Device",
    "Finding",
    "InvalidError",
    "Kernel",
    "UnsupportedError",
    "Verdict",
    "analyze",
    "apply",
    "audit",
    "batch",
    "diff",
    "dumps",
    "emit",
    "fix",
    "graph",
    "load",
    "loads",
    "reduce",
    "report",
    "run",
    "save",
    "save_plan",
    "to_json",
    "to_text",
    "tune",
    "verify",
]

if TYPE_CHECKING:
    from akgfix.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `akgfix --help` does not wait for isl.
    if name not in __all__:
        raise AttributeError(f"module 'akgfix' has no attribute {name!r}")
    return getattr(import_module("akgfix.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
