"""What this process is busy with, in a few words, for a terminal that shows progress."""

_now = ""


def doing(what: str) -> None:
    global _now
    _now = what


def current() -> str:
    return _now
