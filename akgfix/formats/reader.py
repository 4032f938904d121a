"""Composite JSON to a validated Kernel. No raw JSON is interpreted past this module."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from typing import Any

from akgfix import ops
from akgfix.formats.symbols import FREE, Binding, Symbols, op_place, settled
from akgfix.ir.conditions import read_size
from akgfix.ir.dtypes import DType, dtype_named
from akgfix.ir.graph import DEFAULT_FORMAT, PRODUCT_FEATURE, Kernel, Op, Spelling, Tensor
from akgfix.ir.sizes import Extent, always_equal, at_least, has_zero, sizes_text
from akgfix.ops.base import AS_IN_ONNX, ONNX
from akgfix.support import limits
from akgfix.support.errors import InvalidError, UnsupportedError, brief, located, require

Json = Mapping[str, Any]
PROCESSES = ("cuda", "cpu", "aicore")
_OP_KEYS = ("name", "attr", "input_desc", "output_desc")
_TENSOR_KEYS = ("tensor_name", "data_type", "shape", "format")
_KERNEL_KEYS = (
    "op",
    "process",
    "composite",
    "input_desc",
    "output_desc",
    "op_desc",
    "target_info",
    "symbol_calc_expr",
)
_TYPE_NAMES = {list: "a list", dict: "an object", str: "a string", int: "an integer"}


def read_kernel(document: Json, binding: Binding = FREE) -> Kernel:
    if "op_desc" not in document and "name" in document and not document.get("composite"):
        document = _wrap_single_op(document)
    version = _field(document, "version", int, 0)
    if version not in (0, 1, 2):
        raise UnsupportedError(f"format version {brief(version)}; versions 0, 1 and 2 are known")
    process = _field(document, "process", str, "cuda")
    if process not in PROCESSES:
        raise UnsupportedError(f"process {brief(process)}; known are {', '.join(PROCESSES)}")
    target_info = _field(document, "target_info", dict, {})
    descriptions = _field(document, "op_desc", list)
    require(descriptions, "op_desc is empty")
    limits.within(len(descriptions), limits.OPERATORS, "the number of operators")

    symbols = Symbols()
    inputs = tuple(t for t in _tensors(document, "input_desc", symbols) if not t.is_constant)
    feature = str(target_info.get("feature") or PRODUCT_FEATURE)
    operators = []
    for number, description in enumerate(descriptions):
        name = description.get("name") if isinstance(description, dict) else None
        with located(op_place(number, name)):
            operators.append(_read_op(description, feature, symbols))
    if document.get("platform") == "ONNX":  # release 0.1.0 wrote no attr for its meanings
        operators = [
            replace(op, attrs={**op.attrs, ONNX: True}) if op.name in AS_IN_ONNX else op
            for op in operators
        ]
    kernel = Kernel(
        name=_field(document, "op", str, "kernel"),
        process=process,
        inputs=inputs,
        outputs=tuple(_tensors(document, "output_desc", symbols)),
        ops=tuple(operators),
        version=version,
        target_info=target_info,
        segments=_name_lists(document, "parallel_fusion", "sub_graph"),
        stitched=sum(_name_lists(document, "buffer_stitch", "stitch_op"), ()),
        extra={key: value for key, value in document.items() if key not in _KERNEL_KEYS},
    )
    if symbols:
        _read_formulas(_field(document, "symbol_calc_expr", dict, {}), symbols)
    elif document.get("dynamic_input_index"):
        raise UnsupportedError("dynamic_input_index, with no -1 in a shape, is not supported")
    return _checked(kernel, symbols, binding)


def bound(kernel: Kernel, binding: Binding) -> Kernel:
    """The kernel with numbers for some or all of its symbols."""
    is_moot = not binding.sizes and not (binding.shapes and kernel.symbols)
    given = [*binding.sizes.values(), *(n for shape in binding.shapes.values() for n in shape)]
    if kernel.symbols and kernel.extra.get("platform") == "ONNX" and has_zero(given):
        # Its arithmetic on shapes was folded for sizes of 1 or more.
        raise UnsupportedError("for a size of 0, give the model's file, and not a loaded kernel")
    return kernel if is_moot else _checked(kernel, Symbols.of(kernel), binding)


def _checked(kernel: Kernel, symbols: Symbols, binding: Binding) -> Kernel:
    if not symbols:
        symbols.bind_sizes(binding)
        validate(kernel)
        return kernel
    with located(f"with {sizes_text(binding.sizes)}") if binding.sizes else nullcontext():
        kernel = settled(kernel, symbols, binding)
        for tensor in (*kernel.inputs, *(t for op in kernel.ops for t in op.outputs)):
            check_shape(tensor.shape, tensor.name)
        validate(kernel)
    return kernel


def _read_formulas(formulas: Json, symbols: Symbols) -> None:
    for name, text in formulas.items():
        with located(f"symbol_calc_expr: {name[:60]}"):
            require(type(text) in (str, int), f"it must be a formula, not {brief(text)}")
            size = symbols.named(name) if text == name else read_size(str(text), symbols.named)
            require(symbols.equate(size, symbols.named(name)), f"it cannot equal {size}")


def validate(kernel: Kernel) -> None:
    """Refuse a kernel whose names, shapes, dtypes or attrs do not fit together."""
    defined: dict[str, Tensor] = {}

    def define(tensor: Tensor) -> None:
        require(not tensor.is_constant, f"the result {tensor.name} has a value")
        require(tensor.name not in defined, f"tensor {tensor.name} is defined twice")
        defined[tensor.name] = tensor

    def use(tensor: Tensor) -> None:
        if tensor.name not in defined:
            raise InvalidError(_undefined(kernel, tensor.name))
        if tensor is not defined[tensor.name] and tensor != defined[tensor.name]:
            raise InvalidError(f"{tensor} was defined as {defined[tensor.name]}")

    with located("input_desc"):
        for tensor in kernel.inputs:
            define(tensor)
    for number, op in enumerate(kernel.ops):
        with located(op_place(number, op.name)):
            for tensor in op.inputs:
                if not tensor.is_constant:
                    use(tensor)
            require(op.outputs, "output_desc is empty")
            ops.check(op)
            for tensor in op.outputs:
                define(tensor)
    with located("output_desc"):
        for tensor in kernel.outputs:
            use(tensor)
        require(ops.observable(kernel), "the kernel has no output and assigns no input")
    for key, names in (
        ("parallel_fusion", [name for segment in kernel.segments for name in segment]),
        ("buffer_stitch", kernel.stitched),
    ):
        for name in names:
            require(name in defined, f"{key}: tensor {name} is not defined")


def _undefined(kernel: Kernel, name: str) -> str:
    for number, op in enumerate(kernel.ops):
        if any(tensor.name == name for tensor in op.outputs):
            return (
                f"tensor {name} is used before {op_place(number, op.name)} defines it: "
                "the operators are out of order, or form a cycle"
            )
    return f"tensor {name} is not defined by input_desc or by an operator, and has no value"


def _wrap_single_op(document: Json) -> Json:
    op = {key: document[key] for key in _OP_KEYS if key in document}
    for key, stem in (("input_desc", "input"), ("output_desc", "output")):
        groups = [[{"tensor_name": f"{stem}_{g}_{n}"} | item for n, item in enumerate(group)]
                  for g, group in enumerate(_groups(document, key))]  # fmt: skip
        op[key] = groups
    inputs = {brief(item["tensor_name"], 1000): [item] for g in op["input_desc"] for item in g}
    rest = {key: value for key, value in document.items() if key not in (*_OP_KEYS, "impl_path")}
    tensors = [group for group in inputs.values() if group[0].get("value") is None]
    return {**rest, "op_desc": [op], "input_desc": tensors, "output_desc": op["output_desc"]}


def _field(document: Json, key: str, kind: type, default: Any = None) -> Any:
    value = document.get(key)
    if value is None:
        if default is None:
            raise InvalidError(f"{key} is missing")
        return default
    if type(value) is not kind:
        raise InvalidError(f"{key} must be {_TYPE_NAMES[kind]}, not {brief(value)}")
    return value


def _groups(document: Json, key: str) -> list[list[dict[str, Any]]]:
    groups = [item if type(item) is list else [item] for item in _field(document, key, list, [])]
    for number, group in enumerate(groups):
        for item in group:
            if type(item) is not dict:
                raise InvalidError(f"{key}[{number}] must describe a tensor, not {brief(group)}")
    return groups


def _tensors(document: Json, key: str, symbols: Symbols) -> list[Tensor]:
    tensors = []
    for number, group in enumerate(_groups(document, key)):
        with located(f"{key}[{number}]"):
            tensors += [_tensor(item, symbols) for item in group]
    return tensors


def _tensor(description: Json, symbols: Symbols) -> Tensor:
    """A file describes a tensor anew at each use. The usual description is read once."""
    name, dtype, shape, format = map(description.get, _TENSOR_KEYS)
    if (
        description.get("value") is None
        and type(name) is type(dtype) is type(format) is str
        and type(shape) is list
        and len(shape) <= limits.RANK
        and set(map(type, shape)) <= {int}
        and min(shape, default=0) >= 0
    ):
        return _static_tensor(name, dtype, tuple(shape), format)
    return _described(description, symbols)


@lru_cache(maxsize=256)
def _static_tensor(name: str, dtype: str, shape: tuple[int, ...], format: str) -> Tensor:
    known_dtype = dtype_named(dtype)
    check_shape(shape, name)
    return Tensor(name, shape or (1,), known_dtype, format, rank0=not shape)


def _described(description: Json, symbols: Symbols) -> Tensor:
    value = description.get("value")
    name = _field(description, "tensor_name", str, None if value is None else "constant")
    dtype = dtype_named(_field(description, "data_type", str))
    shape = _field(description, "shape", list, None if value is None else [])
    if not all(type(extent) is int and extent >= -2 for extent in shape):
        raise InvalidError(f"the shape of {name} must hold extents, not {brief(shape)}")
    if -2 in shape:
        raise UnsupportedError(
            f"the rank of {name} is unknown (shape {brief(shape)}); only extents may be"
        )
    check_shape(shape, name)
    if -1 in shape:
        shape = _extents(shape, description.get("symbolic_shape"), symbols)
    if value is not None:
        value = _scalar(value, dtype, name)
        (value,) = _extents([value], description.get("symbolic_value"), symbols, is_shape=False)
    return Tensor(
        name,
        tuple(shape) or (1,),
        dtype,
        _field(description, "format", str, DEFAULT_FORMAT),
        value,
        rank0=not shape,
        formatless=description.get("format") is None,
    )


def _extents(numbers: list[Any], texts: Any, symbols: Symbols, is_shape: bool = True) -> list[Any]:
    """Each -1 as its formula in `texts`. Without one it is a new symbol, if this is a shape."""
    if not texts:
        return [symbols.unnamed() if n == -1 and is_shape else n for n in numbers]
    fits = type(texts) is list and len(texts) == len(numbers)
    require(fits, f"the symbols {brief(texts)} do not go with {brief(numbers)}")

    def extent(text: Any) -> Extent:
        require(type(text) in (str, int), f"{brief(text)} is no symbol")
        size = read_size(str(text), symbols.named)
        require(
            not is_shape or always_equal(size, -1) or not at_least(-1, size),
            f"{brief(text)} is no extent",
        )
        return symbols.unnamed() if always_equal(size, -1) and is_shape else size

    return [extent(text) if n == -1 else n for n, text in zip(numbers, texts, strict=True)]


def check_shape(shape: Sequence[Extent], name: str) -> None:
    limits.within(len(shape), limits.RANK, f"the rank of {name}")
    size = math.prod([n for n in shape if type(n) is int and n > 0])
    limits.within(size, limits.ELEMENTS, f"the size of {name}")


def _scalar(value: Any, dtype: DType, name: str) -> float:
    if type(value) is list:
        if len(value) != 1:
            raise UnsupportedError(f"constant {name} is a list; only scalars can be data")
        value = value[0]
    if not isinstance(value, int | float):
        raise InvalidError(f"the value of {name} must be a number, not {brief(value)}")
    if dtype.is_integer:
        fits = -(1 << 63) <= value < 1 << 64
    else:
        fits = isinstance(value, float) or abs(value) < 1 << 1000
    require(fits, f"the value {brief(value)} of {name} does not fit {dtype}")
    return float(value) if abs(value) >= 1 << 63 and not dtype.is_integer else value


def _attrs(description: Json, symbols: Symbols) -> dict[str, Any]:
    entries = description.get("attr") or []
    if type(entries) is not list or not all(
        type(entry) is dict and type(entry.get("name")) is str for entry in entries
    ):
        raise InvalidError(f"attr must be a list of objects with a name, not {brief(entries)}")
    return {entry["name"]: _attr_value(entry, symbols) for entry in entries}


def _attr_value(entry: Json, symbols: Symbols) -> Any:
    value, texts = entry.get("value"), entry.get("symbolic_value")
    if not texts:
        return value
    values = _extents(value if type(value) is list else [value], texts, symbols, is_shape=False)
    return values if type(value) is list else values[0]


def _read_op(description: Any, feature: str, symbols: Symbols) -> Op:
    if type(description) is not dict:
        raise InvalidError(f"it must be an object, not {brief(description)}")
    entry = ops.operator(_field(description, "name", str))
    attrs = _attrs(description, symbols)
    groups = _groups(description, "input_desc")
    operands = [item for group in groups for item in group]
    slots: tuple[str | None, ...] = (None,) * len(operands)
    if entry.arity[1] < len(operands) <= len(entry.attr_operands):
        slots = entry.attr_operands[: len(operands)]
    inputs, passed = [], {}
    for number, (slot, item) in enumerate(zip(slots, operands, strict=True)):
        with located(f"operand {number}"):
            if slot is None:
                inputs.append(_tensor(item, symbols))
            elif item.get("value") is None:
                # The result's declared shape says as much as the operand would.
                if slot != "shape" or not symbols:
                    raise UnsupportedError(f"its {slot} is only known at run time")
                passed[slot] = item
            else:
                # An empty tuple arrives with shape [0] and a value from uninitialised memory.
                attrs[slot] = [] if item.get("shape") == [0] else _attr_value(item, symbols)
                passed[slot] = item
    outputs = tuple(_tensors(description, "output_desc", symbols))
    if "shape" in passed and outputs:
        attrs.setdefault("shape", list(outputs[0].shape))
    extra = {key: value for key, value in description.items() if key not in _OP_KEYS}
    spelling = Spelling(tuple(map(len, groups)), passed, extra)
    return Op(entry.name, tuple(inputs), outputs, attrs, feature=feature, spelling=spelling)


def _name_lists(document: Json, key: str, field: str) -> tuple[tuple[str, ...], ...]:
    section = _field(document, key, dict, {})
    with located(key):
        lists = _field(section, field, list, None if section else [])
        if not all(type(names) is list and all(type(n) is str for n in names) for names in lists):
            raise InvalidError(f"{field} must hold lists of tensor names, not {brief(lists)}")
    return tuple(map(tuple, lists))
