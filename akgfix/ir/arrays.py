"""NumPy, imported on first use: it takes longer to load than a kernel takes to analyse."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

__all__ = ["Array", "np"]

Array: TypeAlias = Any

if TYPE_CHECKING:
    import numpy as np
else:

    class _LazyNumPy:
        def __getattr__(self, name):
            value = getattr(import_module("numpy"), name)
            setattr(self, name, value)
            return value

    np = _LazyNumPy()
