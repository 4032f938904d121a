"""A value of ours with other sizes for its symbols."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from akgfix.ir.dtypes import DType
from akgfix.ir.index import Index
from akgfix.ir.sizes import Extent, Size, substituted
from akgfix.ir.store import Store

Value = TypeVar("Value")


def at_sizes(value: Value, value_of: Callable[[str], Extent | None]) -> Value:
    """It goes through tuples, lists, dicts and dataclasses, and keeps shared what is shared.

    A Store stays as it is, as its expressions may be thousands deep.
    """
    done: dict[Extent, Any] = {}

    def visit(old: Any) -> Any:
        if isinstance(old, Size):
            return substituted(old, value_of)
        if isinstance(old, Index):
            return old.resized(value_of)
        if type(old) in (tuple, list):
            return type(old)(map(visit, old))
        if type(old) is dict:
            return {key: visit(item) for key, item in old.items()}
        if not is_dataclass(old) or isinstance(old, type | Store | DType):
            return old
        if id(old) not in done:
            parts = {f.name: visit(getattr(old, f.name)) for f in fields(old) if f.init}
            done[id(old)] = replace(old, **parts)
        return done[id(old)]

    resized: Value = visit(value)
    return resized
