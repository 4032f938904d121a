"""Per-filter vectorization analysis for MindSpore/AKG fused kernels."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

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
    "audit",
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


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the package akgfix.verify would otherwise hide the function of that name.
        if name not in __all__ or not isinstance(value, ModuleType):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
