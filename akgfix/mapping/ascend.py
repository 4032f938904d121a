"""How Ascend 950 shares the irregular operators among its vector cores.

The rules are those of CANN's tiling code. None of this has been measured on the device.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from akgfix.ir.graph import Kernel, Op, require_static
from akgfix.ops import confusion, scatter
from akgfix.ops.confusion import Partition
from akgfix.ops.nms import operator as nms
from akgfix.ops.nms.settings import settings as nms_settings
from akgfix.support.errors import require
from akgfix.support.units import counted

_DATA_CACHE = 32768  # bytes of UB that the SIMT data cache takes
_STRATEGIES = ("full_load", "batch_load", "not_full_load", "determine")
_SCATTER_REDUCTIONS = ("none", "add", "mul")
_SCATTER_DTYPES = {
    "float32": 0, "float16": 1, "int8": 2, "int32": 3, "uint8": 4, "int16": 6, "int64": 9,
    "bool": 12, "bfloat16": 27,
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Device:
    cores: int = 64
    ub_bytes: int = 253952
    deterministic: bool = False

    def __post_init__(self) -> None:
        require(self.cores >= 1, "there must be one core or more")
        require(
            self.ub_bytes > _DATA_CACHE + 4, f"the UB must exceed the {_DATA_CACHE}-byte data cache"
        )


@dataclass(frozen=True, slots=True)
class Tiling:
    op: str
    output: str
    strategy: str
    why: str
    cores: int
    split: str
    ub_bytes: int | None
    tiling_key: int | None  # None where the device has no kernel for it
    partition: Partition | None = None


def _ceil(a: int, b: int) -> int:
    return -(-a // b)


def tilings(kernel: Kernel, device: Device) -> Iterator[Tiling]:
    rules = {"ConfusionMatrix": _confusion, "ScatterElements": _scatter, nms.NAME: _nms}
    for op in (op for op in kernel.ops if op.name in rules):
        require_static(kernel, f"the tiling of {op.name} on ascend950")
        yield rules[op.name](op, device)


def _strategy(op: Op, device: Device, room: int) -> tuple[str, str]:
    cells, samples, dtype = op.output.static_size, op.inputs[0].static_size, op.output.dtype
    passes = _ceil(cells, room)
    if device.deterministic or dtype.size == 1:
        return (
            "determine",
            "deterministic mode" if device.deterministic else f"the result is {dtype}",
        )
    if cells < room:
        return "full_load", f"its {cells:,} cells are fewer than the {room:,} that fit in UB"
    if passes > 8:
        return "not_full_load", f"its {cells:,} cells need {passes} passes through UB, over 8"
    if 2 * samples > cells // 100:
        return "batch_load", f"its {cells:,} cells need {passes} passes, and the samples are dense"
    return (
        "not_full_load",
        f"{samples:,} samples are too few for {cells:,} cells to pass through UB",
    )


def _confusion(op: Op, device: Device) -> Tiling:
    cells, samples, dtype = op.output.static_size, op.inputs[0].static_size, op.output.dtype
    room = (device.ub_bytes - _DATA_CACHE) // dtype.size
    strategy, why = _strategy(op, device, room)
    window = min(cells, room) if strategy in ("full_load", "batch_load") else 0
    if strategy == "determine":
        share = _ceil(confusion.classes(op), device.cores)
        cores = workers = _ceil(confusion.classes(op), share)
        split = f"each owns {counted(share, 'row')} and scans all {samples:,} samples"
    else:
        share, cleared = max(_ceil(samples, device.cores), 1), _ceil(cells, device.cores)
        workers = _ceil(samples, share)
        cores = max(workers, _ceil(cells, cleared))
        split = f"{_ceil(cells, cleared)} clear {cleared:,} cells each, "
        split += f"then {workers} count {share:,} samples each"
    code = confusion.DTYPES.index(dtype.name)
    key = _STRATEGIES.index(strategy) + 256 * code + 65536 * confusion.has_weights(op)
    partition = Partition(strategy, workers, share, window)
    return Tiling(
        op.name, op.output.name, strategy, why, cores, split, window * dtype.size, key, partition
    )


def _scatter(op: Op, device: Device) -> Tiling:
    data, indices = op.inputs[:2]
    reduction, dtype = scatter.reduction_of(op), data.dtype
    chunk = max(_ceil(data.static_size, device.cores), 1024)
    cores = max(
        min(_ceil(indices.static_size, 512), device.cores), _ceil(data.static_size, chunk), 1
    )
    split = f"copy in chunks of {chunk:,}, then 512 threads each stride over the indices"
    strategy, why = "simt", "duplicates add atomically" if reduction == "add" else "duplicates race"
    if device.deterministic and (reduction == "none" or (reduction == "add" and dtype.is_float)):
        strategy, why = "deterministic", "one thread owns each target"
        split = f"copy in chunks of {chunk:,}, then split the larger side of the scatter axis"
    code = dtype.size if reduction == "none" else _SCATTER_DTYPES.get(dtype.name)
    if (
        reduction not in _SCATTER_REDUCTIONS
        or code is None
        or (dtype.name, reduction) == ("bool", "mul")
    ):
        why = f"Ascend 950 has no kernel for reduction {reduction} on {dtype}"
        return Tiling(op.name, op.output.name, "unavailable", why, 0, "", None, None)
    big = max(tensor.size for tensor in op.inputs) >= 1 << 31
    key = 1_000_000 + 10_000 * big + 1000 * (indices.dtype.size == 8)
    key += 100 * _SCATTER_REDUCTIONS.index(reduction) + code
    return Tiling(op.name, op.output.name, strategy, why, cores, split, None, key)


def _nms(op: Op, device: Device) -> Tiling:
    s = nms_settings(op)
    tasks, tile = s.batches * s.classes, min(s.boxes, 4096)
    cores, tile = min(tasks, device.cores), tile - tile % 64 if tile >= 64 else tile
    split = f"{tasks:,} (batch, class) tasks, at most {_ceil(tasks, cores):,} each, "
    split += f"in tiles of {tile:,} boxes"
    why = "batch and class are independent; one core merges each batch after a barrier"
    return Tiling(op.name, op.output.name, "per_class", why, cores, split, 41 * tile, 10000)
