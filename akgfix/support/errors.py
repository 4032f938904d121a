"""The user's mistakes. Any other exception is our own bug."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class AkgfixError(Exception):
    """An input that cannot be used. The message gives the place and the cause."""

    status = "invalid"


class InvalidError(AkgfixError):
    """The input is malformed or contradicts itself."""


class UnsupportedError(AkgfixError):
    """The input may be right, but it is outside what akgfix models."""

    status = "unsupported"


@contextmanager
def located(place: str) -> Iterator[None]:
    """Prefix `place` to the message of an error raised inside."""
    try:
        yield
    except AkgfixError as error:
        raise type(error)(f"{place}: {error}") from None
    except MemoryError as error:
        raise UnsupportedError(f"{place}: {out_of_memory(error)}") from None


def out_of_memory(error: MemoryError) -> str:
    return f"out of memory ({error})" if str(error) else "out of memory"  # NumPy says for what


def require(condition: object, message: str) -> None:
    if not condition:
        raise InvalidError(message)


def brief(value: object, limit: int = 60) -> str:
    """A value from a file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def suggestion(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower()[:100], by_lower, n=1, cutoff=0.7)
    return f"; did you mean {by_lower[nearest[0]]}?" if nearest else ""
