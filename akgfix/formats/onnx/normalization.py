"""Normalizations, with the mean taken off before the variance.

ONNX's own bodies for these take E[x²] - E[x]², which cancels where the mean is large.
"""

from __future__ import annotations

from collections.abc import Sequence

from akgfix.formats.onnx.node import Node, Translation, dtype_of
from akgfix.ir.graph import Tensor
from akgfix.ir.sizes import product
from akgfix.ops.base import normal_axis
from akgfix.support.errors import require


def _moments(n: Node, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the differences from it, and the variance."""
    count = product(x.shape[axis] for axis in axes)
    kept = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]

    def mean_of(terms: Tensor) -> Tensor:
        total = n.op("ReduceSum", terms, axis=list(axes), keep_dims=True, out_shape=kept)
        return n.op("RealDiv", total, count)

    mean = mean_of(x)
    centred = n.op("Sub", x, mean)
    return mean, centred, mean_of(n.op("Mul", centred, centred))


def _layer_normalization(n: Node) -> list[Tensor]:
    x, rank, stash = n.widened(n[0]), len(n[0].shape), dtype_of(n.take("stash_type", 1))
    mean, centred, variance = _moments(n, x, range(n.axis(-1, rank), rank))
    factor = n.op("Rsqrt", n.op("Add", variance, n.take("epsilon", 1e-5)))
    y = n.op("Mul", n.op("Mul", centred, factor), n.widened(n[1]))
    if n.has(2):
        y = n.op("Add", y, n.widened(n[2]))
    statistics = (mean, factor)[: len(n.outputs) - 1]
    return [n.cast(y, n[0].dtype), *(n.cast(tensor, stash) for tensor in statistics)]


def _group_normalization(n: Node) -> Tensor:
    x, groups = n.widened(n[0]), n.take("num_groups")
    n.attrs.pop("stash_type", None)
    require(len(x.shape) > 1, f"{x} has no axis of channels")
    batch, channels, *rest = x.shape
    require(groups > 0 and not channels % groups, f"{x} cannot be cut into {groups} groups")
    grouped = n.reshaped(x, [batch, groups, channels // groups, product(rest)])
    _, centred, variance = _moments(n, grouped, [2, 3])
    y = n.op("Mul", centred, n.op("Rsqrt", n.op("Add", variance, n.take("epsilon", 1e-5))))
    # Before opset 21, scale and bias have a value for each group, and not for each channel.
    shape = [groups, channels // groups if n.graph.opset >= 21 else 1, 1]
    scale, bias = (n.reshaped(n.widened(n[position]), shape) for position in (1, 2))
    return n.cast(n.reshaped(n.op("Add", n.op("Mul", y, scale), bias), x.shape), n[0].dtype)


def _mean_variance_normalization(n: Node) -> Tensor:
    x = n.widened(n[0])
    axes = sorted({normal_axis(axis, len(x.shape)) for axis in n.take("axes", [0, 2, 3])})
    _, centred, variance = _moments(n, x, axes or range(len(x.shape)))
    deviation = n.op("Add", n.op("Sqrt", variance), n.take("epsilon", 1e-9))
    return n.cast(n.op("RealDiv", centred, deviation), n[0].dtype)


TRANSLATIONS: dict[str, Translation] = {
    "LayerNormalization": _layer_normalization,
    "GroupNormalization": _group_normalization,
    "MeanVarianceNormalization": _mean_variance_normalization,
}
