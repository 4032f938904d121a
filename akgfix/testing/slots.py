"""A kernel's buffers as its caller sees them: what goes in before a call, and what counts after."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Tensor
from akgfix.ops.arguments import Arguments
from akgfix.ops.blocks import blocks
from akgfix.runtime.host import UNWRITTEN, Buffers
from akgfix.testing.slabs import Where


class Slots:
    def __init__(self, arguments: Arguments, buffers: Buffers) -> None:
        self._arguments, self._buffers = arguments, buffers
        self._views = {slot.name: buffers.view(slot) for slot in arguments.slots}
        self._scratch = [t for t in buffers.source.buffers if t.name not in self._views]
        self._holding: dict[
            str, list[str]
        ] = {}  # several slots, for an output that is listed again
        for slot, result in arguments.results.items():
            self._holding.setdefault(result, []).append(slot)
        self._left_out: tuple[str, ...] = ()

    def load(self, inputs: Mapping[str, Array], where: Where | None) -> None:
        """Make the buffers ready for a call: all of them, or only a piece of each."""
        arguments = self._arguments

        def piece(name: str) -> tuple[slice, ...]:
            return where.get(name, ()) if where else ()

        for slot in arguments.inputs:
            self._views[slot.name][piece(slot.name)] = inputs[slot.name][piece(slot.name)]
        for slot in arguments.outputs:
            at = piece(arguments.results.get(slot.name, ""))
            if slot.name not in arguments.started:
                self._buffers.of(slot).reshape(*slot.shape, slot.dtype.size)[at] = UNWRITTEN
            else:
                source = arguments.started[slot.name]
                self._views[slot.name][at] = inputs[source][at] if source else 0
        for tensor in self._scratch:
            self._buffers.of(tensor)[:] = UNWRITTEN

    def optional_ones(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """After the first call: those that the code has written, and those that it leaves out."""
        optional = [s for s in self._arguments.outputs if s.name in self._arguments.optional]
        is_blank = {
            s.name: self._buffers.of(s).min(initial=UNWRITTEN) == UNWRITTEN for s in optional
        }
        self._left_out = tuple(name for name in is_blank if is_blank[name])
        return tuple(name for name in is_blank if not is_blank[name]), self._left_out

    def overwritten(self, inputs: Mapping[str, Array], where: Where) -> str:
        """An element of these pieces of inputs that has changed, although it is no result."""
        for name in (name for name in inputs if name not in self._arguments.results):
            before, after = inputs[name], self._views[name][where[name]]
            if any(before[at].tobytes() != after[at].tobytes() for at in blocks(before.shape)):
                index = np.unravel_index(np.argmax(_differs(after, before)), before.shape)
                place = (int(i) + one.start for i, one in zip(index, where[name], strict=True))
                return f"{name}[{', '.join(map(str, place))}]"
        return ""

    def results(
        self, tensor: Tensor, where: Where, inputs: Mapping[str, Array], is_whole: bool
    ) -> Iterator[tuple[Array, Array | None]]:
        """A piece of a result from each of its slots.

        If only some blocks have run, it comes with the elements that they have stored.
        """
        arguments, at = self._arguments, where[tensor.name]
        for slot in self._holding.get(tensor.name, ()):
            got = self._views[slot][at]
            if slot in self._left_out:
                continue
            if is_whole:
                yield got, None
            elif slot not in arguments.zeroed and slot not in arguments.started:  # all blocks add
                blank = np.full(got.itemsize, UNWRITTEN, np.uint8).view(got.dtype)
                if (stored := _differs(got, inputs[slot][at] if slot in inputs else blank)).any():
                    yield got, stored


def _differs(a: Array, b: Array) -> Array:
    """In their bits."""
    bits = f"V{a.itemsize}" if a.itemsize > 8 else f"u{a.itemsize}"
    return a.view(bits) != b.view(bits)
