"""Run a function over kernels, in order. One bad kernel never stops the others."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from akgfix.formats.files import Refusal, Source, kernels_in, pieces
from akgfix.ir.graph import Kernel
from akgfix.support.errors import AkgfixError, UnsupportedError, out_of_memory
from akgfix.support.signals import raise_if_stopped

Subject = TypeVar("Subject")
Result = TypeVar("Result")
_MOST_IN_PROCESS = 3000  # files; more go through a worker, whose memory is given back


@dataclass(frozen=True, slots=True)
class Failure:
    """Stands in for the result of a kernel on which akgfix raised an error of its own making."""

    name: str | None
    cause: str
    traceback: str  # as text, since not every exception can leave a worker

    @classmethod
    def of(cls, name: str | None, error: Exception) -> Failure:
        from traceback import format_exception

        return cls(name, f"{type(error).__name__}: {error}", "".join(format_exception(error)))


@dataclass(frozen=True, slots=True)
class Lost:
    """Stands in for the results of a file whose worker died."""

    status: int | None  # negative for a signal


Setback = Refusal | Failure | Lost


def attempt(name: str | None, work: Callable[[], Result]) -> Result | Setback:
    try:
        return work()
    except AkgfixError as error:
        return Refusal(name, error)
    except MemoryError as error:
        return Refusal(name, UnsupportedError(out_of_memory(error)))
    except Exception as error:
        return Failure.of(name, error)
    finally:
        raise_if_stopped()


def each_kernel(function: Callable[[Kernel], Result], source: Source) -> list[Result | Setback]:
    """A result for each kernel of a file; none if a folder search met a file that is no kernel."""
    try:
        found = kernels_in(source)
    except Exception as error:
        return [Failure.of(None, error)]
    finally:
        raise_if_stopped()
    return [k if isinstance(k, Refusal) else attempt(k.name, partial(function, k)) for k in found]


def each_subject(
    work: Callable[[Subject], list[Result | Setback]], subjects: Sequence[Subject], jobs: int
) -> Generator[list[Result | Setback], None, None]:
    """The results of each file or dump, from up to `jobs` workers. Closing it ends them."""
    shares: list[Sequence[Any]] = [
        pieces(one) if jobs > 1 and isinstance(one, Source) else [one] for one in subjects
    ]
    tasks = [piece for share in shares for piece in share]
    if len(tasks) <= (1 if jobs > 1 else _MOST_IN_PROCESS):
        yield from map(work, subjects)
        return
    from akgfix.network.workers import ordered_map

    def lost(_subject: Subject, status: int | None) -> list[Result | Setback]:
        return [Lost(status)]

    with closing(ordered_map(work, tasks, jobs, lost)) as results:
        for share in shares:
            yield [result for of_piece in islice(results, len(share)) for result in of_piece]
