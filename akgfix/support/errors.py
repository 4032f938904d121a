"""The user's mistakes. Any other exception is our own bug."""

from collections.abc import Iterable


class AkgfixError(Exception):
    """An input that cannot be used. The message gives the place and the cause."""

    status = "invalid"


class InvalidError(AkgfixError):
    """The input is malformed or contradicts itself."""


class UnsupportedError(AkgfixError):
    """The input may be right, but it is outside what akgfix models."""

    status = "unsupported"


class located:
    """Prefix `place` to the message of an error raised inside.

    It is entered for each tensor that is read, so it is a class: a generator is far slower.
    """

    def __init__(self, place: str) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, AkgfixError):
            raise type(error)(f"{self.place}: {error}") from None
        if isinstance(error, MemoryError):
            raise UnsupportedError(f"{self.place}: {out_of_memory(error)}") from None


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
