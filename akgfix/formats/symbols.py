"""Inference on dynamic extents: which must be equal, what they are called, and their binding."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from numbers import Integral
from typing import TypeVar

from akgfix import ops
from akgfix.ir.graph import Kernel, Names, Op, Shape, Tensor
from akgfix.ir.resized import at_sizes
from akgfix.ir.sizes import (
    UNNAMED,
    Broadcast,
    Extent,
    Quotient,
    Size,
    UnboundError,
    UnequalError,
    at_least,
    factor_of,
    has_unnamed,
    is_symbolic,
    may_differ,
    name_of,
    substituted,
    symbol,
    symbols_in,
    terms_of,
    unbound,
)
from akgfix.support import limits
from akgfix.support.errors import AkgfixError, InvalidError, brief, located, require, suggestion

Value = TypeVar("Value")
_UNNAMED = re.compile(re.escape(UNNAMED) + r"\d+")
_LARGEST_STEP = 1024
_MARKS = ("input_is_dynamic_shape", "output_is_dynamic_shape")


@dataclass(frozen=True, slots=True)
class Binding:
    """What a user says of a kernel's extents."""

    sizes: Mapping[str, int] = field(default_factory=dict)  # by symbol
    shapes: Mapping[str, Shape] = field(default_factory=dict)  # by input
    is_shared: bool = False  # among kernels, so a name may belong to another

    def __post_init__(self) -> None:
        for name, size in self.sizes.items():
            is_size = isinstance(size, Integral) and size >= 0
            require(is_size, f"the size of {name} must be a whole number from 0, not {brief(size)}")
            limits.within(size, limits.ELEMENTS, f"the size of {name}")


FREE = Binding()


class Symbols:
    """The symbols of one kernel, and what has been learnt of them."""

    def __init__(self, known: Mapping[str, Extent] | None = None) -> None:
        self._named = dict(known or {})  # by the source's names, and then by those given out
        self._names = Names(self._named)
        self._values: dict[str, Extent] = {}
        self._ages = {name: n for n, name in enumerate(symbols_in(self._named.values()))}

    @classmethod
    def of(cls, kernel: Kernel) -> Symbols:
        return cls({**{name: symbol(name) for name in kernel.symbols}, **kernel.aliases})

    def __bool__(self) -> bool:
        return bool(self._ages)

    def _new(self, name: str) -> Extent:
        self._ages[name] = len(self._ages)
        return symbol(name)

    def unnamed(self) -> Extent:
        return self._new(f"{UNNAMED}{len(self._ages)}")

    def named(self, text: str) -> Extent:
        """Its name is reduced to one that is harmless in a formula, in isl and in C."""
        if text not in self._named:
            stem = "_".join(re.findall(r"[A-Za-z0-9]+", text))[:40].strip("_")
            is_free = stem.isidentifier() and not keyword.iskeyword(stem) and stem != "max"
            name = self._names.fresh(stem if is_free else f"n{stem}")
            self._named[text] = self._new(name)
        return self._named[text]

    def _value_of(self, name: str) -> Extent | None:
        if name in self._values:
            self._values[name] = substituted(self._values[name], self._value_of)
        return self._values.get(name)

    def resolved(self, value: Value) -> Value:
        return at_sizes(value, self._value_of) if self._values else value

    def equate(self, a: Extent, b: Extent, may_be_zero: bool = False) -> bool:
        """Make them equal, if that can be done by giving symbols values. The youngest yields.

        Only a user's size may be 0. Inference that took it would find an empty kernel to fit all.
        """
        a, b = self.resolved((a, b))
        difference = a - b
        names = sorted(
            symbols_in([difference]), key=lambda n: (n[0] == UNNAMED, self._ages[n]), reverse=True
        )
        for name in names:
            value = _root(difference, name)
            if value is not None and (may_differ(value, 0) or may_be_zero):
                self._values[name] = value
                return True
        for name in names:
            if step := _step(difference, name):
                self._values[name] = step * self.unnamed()
                return True
        for ours, theirs in ((a, b), (b, a)):
            if difference and isinstance(factor := factor_of(ours), Broadcast):
                first, *others = factor.extents
                return all(self.equate(first, n, may_be_zero) for n in (*others, theirs))
        return not difference

    def settle(self, ask: Callable[[], Value]) -> Value:
        """The answer to a question about shapes, once all that it finds unequal is equal."""
        while True:
            try:
                return ask()
            except UnequalError as error:
                known = len(self._values)
                for pair in error.pairs:
                    self.equate(*pair)
                if len(self._values) > known:
                    continue
                if all(is_symbolic([a - b]) for a, b in error.pairs) and error.pairs:
                    names = symbols_in(a - b for a, b in error.pairs)
                    raise unbound(f"{error}, which fits only some sizes", names) from None
                raise

    def infer(self, kernel: Kernel) -> None:
        """An operator that needs a number is passed over, since binding may yet give it one."""
        defined = {tensor.name: tensor for tensor in kernel.inputs}

        def use(tensor: Tensor) -> None:
            if not tensor.is_constant and tensor.name in defined:
                for pair in zip(tensor.shape, defined[tensor.name].shape, strict=False):
                    self.equate(*pair)

        for number, op in enumerate(kernel.ops):
            for tensor in op.inputs:
                use(tensor)
            if op.outputs:
                with located(op_place(number, op.name)), suppress(UnboundError):
                    self.settle(lambda op=op: ops.check(self.resolved(op)))  # type: ignore[misc]
            defined.update((tensor.name, tensor) for tensor in op.outputs)
        for tensor in kernel.outputs:
            use(tensor)

    def new_names(self) -> dict[str, str]:
        """For the unnamed symbols that are left, in order of appearance."""
        left = (name for name in self._ages if name[0] == UNNAMED and name not in self._values)
        free = (
            f"s{n}" for n in count() if f"s{n}" not in self._named and f"s{n}" not in self._ages
        )
        return dict(zip(left, free, strict=False))

    def give_names(self) -> None:
        for old, new in self.new_names().items():
            self._values[old] = self.named(new)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """A message shows the names that unnamed symbols would get."""
        try:
            yield
        except AkgfixError as error:
            names = self.new_names()
            text = _UNNAMED.sub(lambda found: names.get(found[0], found[0]), str(error))
            raise type(error)(text) from None

    @property
    def known(self) -> dict[str, Extent]:
        """What each name stands for."""
        own = {name: symbol(name) for name in self._ages if name[0] != UNNAMED}
        return self.resolved(own | self._named)

    def bind_sizes(self, binding: Binding) -> None:
        known = self.known
        if not binding.is_shared:
            require_known(binding.sizes, known, "it")
        # A symbol comes before a formula in it, which is then only checked.
        given = [name for name in binding.sizes if name in known]
        for name in sorted(given, key=lambda name: not name_of(known[name])):
            size, meaning = int(binding.sizes[name]), known[name]
            if not self.equate(meaning, size, may_be_zero=True):
                now = self.resolved(meaning)
                value = f"{meaning}, which is {now}" if may_differ(now, meaning) else f"{meaning}"
                raise InvalidError(f"{name} cannot be {size}: it equals {value}")

    def bind_shapes(self, inputs: Iterable[Tensor], shapes: Mapping[str, Shape]) -> None:
        for tensor in inputs:
            if tensor.name in shapes and is_symbolic(tensor.shape):
                shape = shapes[tensor.name]
                wanted = self.resolved(tensor)
                fits = len(shape) == len(tensor.shape) and all(
                    self.equate(a, b, may_be_zero=True)
                    for a, b in zip(tensor.shape, shape, strict=True)
                )
                given = f", as {list(wanted.shape)} by the other sizes" if wanted != tensor else ""
                require(
                    fits,
                    f"array {tensor.name} is {list(shape)}, but the kernel takes {tensor}{given}",
                )

    def finished(self, kernel: Kernel) -> Kernel:
        self.give_names()
        aliases = {name: size for name, size in self.known.items() if name_of(size) != name}
        kernel = replace(self.resolved(kernel), aliases=aliases)
        return kernel if kernel.symbols else _as_static(kernel)


def _root(difference: Extent, name: str) -> Extent | None:
    """The one value of a symbol that makes it 0, if it is linear in that symbol."""
    rest, first = (substituted(difference, {name: n}.get) for n in (0, 1))
    scale = first - rest
    if may_differ(difference, scale * symbol(name) + rest):
        return None
    sign = 1 if at_least(scale, 1) else -1
    value = (-sign * rest) // (sign * scale) if at_least(sign * scale, 1) else -1
    return value if at_least(value, 0) and not scale * value + rest else None


def _step(difference: Extent, name: str) -> int | None:
    """The number whose multiples are exactly the values of a symbol that make it 0."""
    factors = (factor for factors, _ in terms_of(difference) for factor in factors)
    for step in {factor.divisor for factor in factors if isinstance(factor, Quotient)}:
        if not isinstance(step, Size) and step <= _LARGEST_STEP:
            at = [substituted(difference, {name: step * symbol(name) + n}.get) for n in range(step)]
            if not at[0] and all(at_least(left, 1) or at_least(-left, 1) for left in at[1:]):
                return step
    return None


def settled(kernel: Kernel, symbols: Symbols, binding: Binding) -> Kernel:
    """With its symbols inferred, named and bound. It is still to be validated."""
    with symbols.naming_errors():
        if binding.sizes:
            symbols.infer(kernel)
            symbols.give_names()
            symbols.bind_sizes(binding)
        symbols.bind_shapes(kernel.inputs, binding.shapes)
        symbols.infer(kernel)
    return symbols.finished(kernel)


def without_broadcasts(kernel: Kernel) -> dict[str, Extent]:
    """Each symbol in terms of the others, where no operand is broadcast at run time."""
    symbols = Symbols()
    unnamed = {name: symbols.unnamed() for name in kernel.symbols}
    with suppress(AkgfixError):  # some operand must be broadcast
        symbols.infer(at_sizes(kernel, unnamed.get))
        back = {str(size): symbol(name) for name, size in unnamed.items()}
        formulas = at_sizes(symbols.resolved(unnamed), back.get)
        if not has_unnamed(formulas.values()):
            return formulas
    return {name: symbol(name) for name in kernel.symbols}


def require_known(names: Iterable[str], known: Mapping[str, object], who: str) -> None:
    for name in names:
        if name not in known:
            listed = f"the symbols are {', '.join(known)}" if known else "all shapes are static"
            hint = suggestion(name, known) if len(known) > 8 else f"; {listed}"
            raise InvalidError(f"{who} has no symbol {brief(name)}{hint}")


def op_place(number: int, name: object) -> str:
    return f"op_desc[{number}] ({name[:60]})" if isinstance(name, str) else f"op_desc[{number}]"


def _as_static(kernel: Kernel) -> Kernel:
    """Without what tells AKG that shapes are dynamic."""

    def unmarked(op: Op) -> Op:
        attrs = {name: value for name, value in op.attrs.items() if name not in _MARKS}
        return replace(op, attrs=attrs)

    extra = {key: value for key, value in kernel.extra.items() if key != "dynamic_input_index"}
    extra |= {"platform": "AKG"} if extra.get("platform") == "AKG_V2" else {}
    return replace(kernel, ops=tuple(map(unmarked, kernel.ops)), extra=extra)
