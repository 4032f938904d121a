"""A kernel's arguments in .npz files, keyed by tensor name."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DTYPES
from akgfix.ir.graph import Kernel, Shape, Tensor
from akgfix.ir.sizes import may_differ, nominal
from akgfix.support.errors import (
    AkgfixError,
    InvalidError,
    UnsupportedError,
    located,
    require,
    suggestion,
)
from akgfix.support.files import StrPath, write_atomically


def arrays_for(kernel: Kernel, given: Mapping[str, Array] | StrPath) -> dict[str, Array]:
    """A kernel's inputs, from arrays by name or from a file."""
    return (
        checked_inputs(kernel, given) if isinstance(given, Mapping) else read_arrays(given, kernel)
    )


def read_arrays(path: StrPath, kernel: Kernel) -> dict[str, Array]:
    with _opened(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        arrays = dict.fromkeys(members)
        for tensor in (*kernel.inputs, *_folded(kernel)):
            if tensor.name in members:
                member = archive.getinfo(members[tensor.name])
                fits = member.file_size <= 16 * nominal(tensor.size) + (1 << 20)
                require(fits, f"array {tensor.name} is far larger than {tensor}")
                with archive.open(member) as file:
                    arrays[tensor.name] = np.lib.format.read_array(file, allow_pickle=False)
        return checked_inputs(kernel, arrays)


def shapes_of(arrays: Mapping[str, Array] | StrPath) -> dict[str, Shape]:
    """Of a file, only the headers are read. A member that has none is left to `read_arrays`."""
    if isinstance(arrays, Mapping):
        return {name: np.shape(array) for name, array in arrays.items()}
    shapes: dict[str, Shape] = {}
    npy = np.lib.format
    with _opened(arrays) as archive:
        for name in archive.namelist():
            with archive.open(name) as file, suppress(ValueError):
                is_first = npy.read_magic(file) == (1, 0)
                header = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
                    file
                )
                shapes[name.removesuffix(".npy")] = header[0]
    return shapes


@contextmanager
def _opened(path: StrPath) -> Iterator[zipfile.ZipFile]:
    with located(str(path)):
        try:
            with zipfile.ZipFile(path) as archive:
                yield archive
        except AkgfixError:
            raise
        except OSError as error:
            raise InvalidError(f"cannot read it: {error.strerror or error}") from None
        except Exception as error:  # zipfile, zlib and NumPy raise a dozen kinds
            raise InvalidError(f"it is no readable .npz file ({error})") from None


def checked_inputs(kernel: Kernel, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """An array of the declared shape and dtype for every input. Other arrays are ignored."""
    inputs, arrays = {}, {**kernel.weights, **arrays}
    for name in (tensor.name for tensor in _folded(kernel)):
        if not np.array_equal(arrays[name], kernel.weights[name]):
            raise UnsupportedError(
                f"{name} fixes a shape or an axis, so it must keep the model's value"
            )
    for tensor in kernel.inputs:
        if tensor.name not in arrays:
            hint = suggestion(tensor.name, arrays.keys() - {t.name for t in kernel.inputs})
            raise InvalidError(f"there is no array for the input {tensor}{hint}")
        inputs[tensor.name] = _checked(tensor, np.asarray(arrays[tensor.name]))
    return inputs


def _folded(kernel: Kernel) -> list[Tensor]:
    """An ONNX model's inputs whose default values were needed to read it."""
    names = kernel.weights.keys() - {tensor.name for tensor in kernel.inputs}
    return [
        Tensor(n, a.shape, DTYPES[a.dtype.name]) for n, a in kernel.weights.items() if n in names
    ]


def _checked(tensor: Tensor, array: Array) -> Array:
    dtype = tensor.dtype.numpy
    if tensor.dtype.name == "bfloat16":
        # NumPy saves bfloat16 as two raw bytes. float32 is taken too, and rounded.
        if array.dtype.kind == "V" and array.dtype.itemsize == 2:
            array = array.view(dtype)
        elif array.dtype == np.float32:
            array = array.astype(dtype)
    if array.dtype.newbyteorder("=") != dtype or may_differ(array.shape or (1,), tensor.shape):
        found = f"{array.dtype}{list(array.shape)}"
        raise InvalidError(f"array {tensor.name} is {found}, but the kernel takes {tensor}")
    return array.astype(dtype, copy=False).reshape(tensor.shape)


def write_arrays(path: StrPath, arrays: Mapping[str, Array]) -> None:
    # Not numpy.savez, whose own keywords collide with tensors named `file` or `allow_pickle`.
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array, order="C"), allow_pickle=False)
    write_atomically(path, data.getvalue())
