"""Find JSON documents in text as people save it: bare, quoted, listed, logged or fenced."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from akgfix.support import limits
from akgfix.support.errors import AkgfixError, InvalidError, UnsupportedError

_KERNEL_KEYS = ("op_desc", "input_desc", "output_desc", "composite")
_MENTIONS_KERNEL = re.compile(r"(?:%s)\\*[\"']" % "|".join(_KERNEL_KEYS))  # noqa: UP031
_START = re.compile(r'(?:\[\s*)?(?:\{\s*["\']|"(?:\\+"){0,2}\{(?:\s|\\+[nrt])*\\+")')
_NEXT_LINE_START = re.compile(r'^[^\s{}\[\]"][^\n{]*\{"|^\{', re.MULTILINE)
_VALUE_START = re.compile(r'^[ \t]*(?=\{|\[\s*[{\]])|(?=\{"schema")', re.MULTILINE)
_NOT_TEXT = re.compile("[\udc80-\udcff]")
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|([\[{])|([\]}])')
# Lines of a log, each with a whole object that has no other inside it
_FLAT_LINES = re.compile(r"(?:\s*\n\{[^{}\n]*\}(?=\r?\n))*+")
_AT_ONCE = 1 << 20  # characters, whose parse costs little whatever they are
_PIECES = (1 << 12, 1 << 16, *(_AT_ONCE << n for n in range(7)))
_LONGEST_WORD = 16  # a cut inside -Infinity, or an escape, is reported at its start
# The hook is Python code, where a signal can stop a parse that takes seconds.
_DECODER = json.JSONDecoder(object_hook=lambda members: members)


class NoKernelError(InvalidError):
    """The text is something else than a kernel. A search through a folder passes over it."""


class NotJsonError(NoKernelError):
    """The text is no JSON at all, which is a fault in a file that is named like JSON."""


def decode(data: bytes) -> str:
    """The text of a file. A stray byte, as in a log of mixed encodings, becomes a surrogate."""
    limits.within(len(data), limits.FILE_BYTES, "the size in bytes")
    encoding = json.detect_encoding(data)
    if encoding == "utf-8" and (at := data.find("_desc".encode("utf-16-le"))) >= 0:
        encoding = "utf-16-be" if at % 2 else "utf-16-le"  # no BOM, and it starts outside ASCII
    return data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")


def _require_text(text: str, start: int, end: int) -> None:
    if not text.isascii() and (junk := _NOT_TEXT.search(text, start, end)):
        raise _error_at(text, junk.start(), "not UTF-8 or UTF-16 text")


def parse_json(data: bytes) -> Any:
    """The one JSON value in a file."""
    text = decode(data).rstrip()
    if not text:
        raise InvalidError("the file is empty")
    limits.within(_values_in(text), limits.JSON_VALUES, "the number of JSON values")
    _require_text(text, 0, len(text))
    value, end = _value_at(text, len(text) - len(text.lstrip()))
    if end < len(text):
        raise _error_at(text, end, "not valid JSON: extra data")
    return value


def json_values(data: bytes) -> Iterator[tuple[int, Any]]:
    """The values that follow each other in a file, each with its first line.

    Text between them is passed over, as a batch's messages are often saved with its results.
    """
    text, position, line = decode(data), 0, 1
    while True:
        match = _VALUE_START.search(text, position)
        start = match.end() if match else len(text)
        if (stray := text.find('": ', position, start)) >= 0:
            raise _error_at(text, stray, "this JSON has lost its start")
        if not match:
            return
        value, end = _value_at(text, start)
        line += text.count("\n", position, start)
        yield line, value
        line, position = line + text.count("\n", start, end), end


def kernel_documents(data: bytes) -> list[dict[str, Any] | AkgfixError]:
    """Every kernel in a file, in order, with an error in place of each broken one."""
    text = decode(data)
    pieces = _scan(text)
    found = list(islice(pieces, limits.EMPTY_KERNELS))
    if len(found) == limits.EMPTY_KERNELS:
        found += islice(pieces, _tensors_in(text))
        if next(pieces, None) is not None:
            raise UnsupportedError(
                f"over {limits.EMPTY_KERNELS} pieces of it look like kernels, but have no tensor"
            )
    if found:
        return found
    if len(text) > _AT_ONCE:  # whether it is JSON is not worth the parse
        raise NoKernelError("it is no kernel: it has no op_desc, input_desc or output_desc")
    try:
        parse_json(data)
    except AkgfixError as error:
        raise NotJsonError(str(error)) from None
    raise NoKernelError("this JSON is no kernel: it has no op_desc, input_desc or output_desc")


def _scan(text: str) -> Iterator[dict[str, Any] | AkgfixError]:
    position = 0
    mention = _MENTIONS_KERNEL.search(text) if any(key in text for key in _KERNEL_KEYS) else None
    while mention and (match := _START.search(text, position)):
        start = match.start()
        try:
            value, position = _value_at(text, start, has_kernels=True)
        except InvalidError as error:
            # Resume at a line that can start a document, never inside the broken one.
            following = _NEXT_LINE_START.search(text, match.end())
            position = following.start() if following else len(text)
            if mention.start() < position:
                yield error
        else:
            yield from _kernels_in(value)
        if mention.start() < position:
            mention = _MENTIONS_KERNEL.search(text, position)
        elif lines := _FLAT_LINES.match(text, position, mention.start()):
            position = lines.end()


def _kernels_in(value: Any) -> Iterator[dict[str, Any] | AkgfixError]:
    if isinstance(value, str):
        yield from _scan(value)
    elif isinstance(value, dict) and any(key in value for key in _KERNEL_KEYS):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _kernels_in(item)


def _value_at(text: str, start: int, has_kernels: bool = False) -> tuple[Any, int]:
    try:
        value, end = _parsed(text, start, has_kernels)
    except json.JSONDecodeError as error:
        raise _syntax_error(error, start) from None
    except RecursionError:
        raise _too_deep(text, start) from None
    except ValueError:
        raise InvalidError("a number has thousands of digits") from None
    _require_text(text, start, end)
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [item for item in level if type(item) in (dict, list)]
        level = [x for item in nested for x in (item.values() if type(item) is dict else item)]
        if not nested:
            return value, end
    raise _too_deep(text, start)


def _parsed(text: str, start: int, has_kernels: bool) -> tuple[Any, int]:
    """A long value is tried in ever longer pieces, so that one past a limit costs little."""
    if len(text) - start <= _AT_ONCE:
        return _DECODER.raw_decode(text, start)
    for length in _PIECES:
        piece = text[start : start + length]
        if length > _AT_ONCE:
            what = f"the number of JSON values in its first {length >> 20} MiB"
            limits.within(_values_in(piece), limits.JSON_VALUES, what)
        try:
            value, end = _DECODER.raw_decode(piece)
        except json.JSONDecodeError as error:
            is_cut = error.msg.startswith("Unterminated") or error.pos > len(piece) - _LONGEST_WORD
            if not is_cut or start + length >= len(text):
                raise json.JSONDecodeError(error.msg, text, start + error.pos) from None
            if has_kernels:
                _require_like_kernels(piece[: error.pos])
        else:
            return value, start + end
    return _DECODER.raw_decode(text, start)


def _values_in(text: str) -> int:
    """Roughly, as these signs may also stand in a string."""
    return sum(map(text.count, ",[{"))


def _tensors_in(text: str) -> int:
    return min(text.count("data_type"), text.count("shape"))


def _require_like_kernels(beginning: str) -> None:
    """Refuse a value whose beginning shows that it is far more than any kernels would need."""
    values, tensors = _values_in(beginning), _tensors_in(beginning)
    if values > limits.SPARE_VALUES + limits.TENSOR_VALUES * tensors:
        raise UnsupportedError(
            f"this JSON is no kernel: its first {values:,} values describe {tensors:,} tensors"
        )
    is_one_kernel = beginning.startswith("{") and beginning.count('"op_desc"') == 1
    if is_one_kernel and beginning.count('"output_desc"') > limits.OPERATORS + 1:
        raise UnsupportedError(f"the number of operators is past the limit of {limits.OPERATORS:,}")


def _too_deep(text: str, start: int) -> InvalidError:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += bool(token[1]) - bool(token[2])
        if depth > limits.NESTING:
            start = token.start()
            break
    return _error_at(text, start, f"nested deeper than the limit of {limits.NESTING}")


def _syntax_error(error: json.JSONDecodeError, start: int) -> InvalidError:
    text = error.doc.rstrip()
    at = min(error.pos, len(text))
    line_end = text.find("\n", start, at)
    if (
        line_end >= 0
        and text.count(":", start, line_end) > 1
        and _NEXT_LINE_START.match(text, line_end + 1)
    ):
        at = line_end  # a kernel on one line, whose parser ran on into the next
    if at == len(text) or text[at] in "\r\n" or error.msg.startswith("Unterminated"):
        return _error_at(text, at, "the JSON is cut off")
    return _error_at(text, at, f"not valid JSON: {error.msg.removesuffix(' at').lower()}")


def _error_at(text: str, position: int, cause: str) -> InvalidError:
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    return InvalidError(f"line {line}, column {column}: {cause}")
