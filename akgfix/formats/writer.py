"""A Kernel back to composite JSON, in the version that it came in."""

from __future__ import annotations

import json
from typing import Any

from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ir.sizes import Size, is_symbolic
from akgfix.ops import OPERATORS
from akgfix.ops.base import MANY


def dumps(kernel: Kernel) -> str:
    """JSON text with one key, and one operator, on each line."""
    lines = []
    for key, value in write_kernel(kernel).items():
        text = json.dumps(value)
        if key in ("op_desc", "input_desc", "output_desc") and value:
            text = "[\n  " + ",\n  ".join(map(json.dumps, value)) + "]"
        lines.append(f"{json.dumps(key)}: {text}")
    return "{" + ",\n ".join(lines) + "}\n"


def write_kernel(kernel: Kernel) -> dict[str, Any]:
    document = {"composite": True, "op": kernel.name, "process": kernel.process, **kernel.extra}
    if kernel.version:
        document["version"] = kernel.version
    if symbols := kernel.symbols:
        aliases = {name: str(size) for name, size in kernel.aliases.items() if name.isidentifier()}
        document["symbol_calc_expr"] = {name: name for name in symbols} | aliases
    if kernel.target_info:
        document["target_info"] = dict(kernel.target_info)
    fusion, stitch = document.pop("parallel_fusion", None), document.pop("buffer_stitch", None)
    if kernel.segments:
        groups = [list(segment) for segment in kernel.segments]
        if not isinstance(fusion, dict) or fusion.get("sub_graph") != groups:
            fusion = {"fusion_type": "block_fusion", "sub_graph": groups, "type_info": []}
            fusion["core_num"] = [1] * len(groups)
        # AKG names the parts after `id` and `composite_graph`, and fails without them.
        document = {**document, "parallel_fusion": fusion}
        document.setdefault("id", 0)
        document.setdefault("composite_graph", "0.0")
    if kernel.stitched:
        others = stitch if isinstance(stitch, dict) else {}
        document["buffer_stitch"] = {**others, "stitch_op": [[name] for name in kernel.stitched]}
    return {
        **document,
        "input_desc": [[_tensor(tensor)] for tensor in kernel.inputs] or None,
        "op_desc": [_op(op) for op in kernel.ops],
        "output_desc": [_tensor(tensor) for tensor in kernel.outputs],
    }


def _tensor(tensor: Tensor) -> dict[str, Any]:
    return {
        "tensor_name": tensor.name,
        "data_type": tensor.dtype.name,
        **_with_symbols("shape", [] if tensor.rank0 else list(tensor.shape)),
        **({} if tensor.formatless else {"format": tensor.format}),
        **(_with_symbols("value", tensor.value) if tensor.is_constant else {}),
    }


def _with_symbols(key: str, value: Any) -> dict[str, Any]:
    """A symbol is written as -1, and its formula under another key."""
    items = value if isinstance(value, list) else [value]
    if not is_symbolic(items):
        return {key: value}
    numbers = [-1 if isinstance(item, Size) else item for item in items]
    return {key: numbers if items is value else -1, f"symbolic_{key}": list(map(str, items))}


def _attr(name: str, value: Any) -> dict[str, Any]:
    value = list(value) if isinstance(value, tuple) else value
    kind = "int" if isinstance(value, Size) else type(value).__name__
    if isinstance(value, list):
        kind = "listStr" if value and isinstance(value[0], str) else "listInt"
    return {"name": name, "data_type": kind, **_with_symbols("value", value)}


def _attr_operand(original: Any, value: Any) -> dict[str, Any]:
    if value == original.get("value") or (value == [] and original.get("shape") == [0]):
        return dict(original)
    value = list(value) if isinstance(value, tuple) else value
    kept = {key: item for key, item in original.items() if not key.startswith("symbolic_")}
    shape = [len(value) if isinstance(value, list) else 1]
    return {**kept, "shape": shape, **_with_symbols("value", value)}


def _op(op: Op) -> dict[str, Any]:
    entry, passed = OPERATORS[op.name], op.spelling.attr_operands
    operands = [_tensor(tensor) for tensor in op.inputs]
    for position, slot in enumerate(entry.attr_operands):
        if slot and slot in passed:
            operands.insert(position, _attr_operand(passed[slot], op.attrs[slot]))
    named = iter({**item, "name": f"input_{n}"} for n, item in enumerate(operands))
    sizes = op.spelling.groups
    if sum(sizes) != len(operands):
        sizes = (len(operands),) if entry.family != "loops" and entry.arity[1] == MANY else ()
    return {
        "name": op.name,
        "attr": [_attr(*item) for item in op.attrs.items() if item[0] not in passed] or None,
        "input_desc": [[next(named) for _ in range(size)] for size in sizes or [1] * len(operands)],
        "output_desc": [{**_tensor(t), "name": f"output_{n}"} for n, t in enumerate(op.outputs)],
        "impl_path": "",
        **op.spelling.extra,
    }
