"""Which buffers PTX touches, how widely, and between which barriers."""

import heapq
import re

_ACCESS = re.compile(
    r"\b(ld|st|atom|red)\.(?:\w+\.)*?global\.(?:\w+\.)*?(?:v(\d)\.)?[a-z](\d+)\s[^;]*\[(%\w+)"
)
_ADDRESSING = re.compile(
    r"\b(?:cvta|add|sub|mov|mad|selp|and|or)\.[\w.]*(?:64|wide\.\w+)\s+(%\w+), ([^;]*);"
)


def _body(ptx, launch):
    return ptx.split(f".entry {launch.function}(")[1].split(".entry ")[0]


def _buffers(body, launch):
    """The position of the buffer that each register points into, by following each parameter."""
    loads = re.findall(r"ld\.param\.\w+\s+(%\w+), \[\w+_param_(\d+)\]", body)
    buffer_of = {register: launch.arguments[int(n)] for register, n in loads}
    for _ in range(3):  # a loop may use a register before the line that sets it
        for target, operands in _ADDRESSING.findall(body):
            for register in re.findall(r"%\w+", operands):
                if register in buffer_of:
                    buffer_of.setdefault(target, buffer_of[register])
    return buffer_of


def accesses(ptx, launches):
    """{(position of the buffer, "ld", "st" or "atom", bytes)}"""
    found = set()
    for launch in launches:
        buffer_of = _buffers(body := _body(ptx, launch), launch)
        for kind, count, bits, register in _ACCESS.findall(body):
            kind = "atom" if kind == "red" else kind
            if kind != "atom" or register in buffer_of:  # the counter of blocks is no parameter
                found.add((buffer_of[register], kind, int(count or 1) * int(bits) // 8))
    return found


def _barriers_before(lines):
    """For each line that can be reached, the fewest barriers on a way to it."""
    labels = {line.strip()[:-1]: n for n, line in enumerate(lines) if line.strip().endswith(":")}
    fewest, pending = {}, [(0, 0)]
    while pending:
        count, n = heapq.heappop(pending)
        if n in fewest or n == len(lines):
            continue
        fewest[n], line = count, lines[n].strip()
        if jump := re.search(r"\bbra(?:\.uni)?\s+([$\w]+);", line):
            heapq.heappush(pending, (count, labels[jump[1]]))
        if not re.match(r"(bra|ret)\b", line):
            is_barrier = re.match(r"bar(rier)?\.", line)
            heapq.heappush(pending, (count + 1 if is_barrier else count, n + 1))
    return fewest


def phases(ptx, launch):
    """{(buffer, "ld" or "st", barriers before it)}, for the buffers that the launch writes."""
    body = _body(ptx, launch)
    buffer_of, lines, found = _buffers(body, launch), body.splitlines(), set()
    for n, count in _barriers_before(lines).items():
        for kind, _, _, register in _ACCESS.findall(lines[n]):
            if kind != "atom" or register in buffer_of:  # the counter of blocks is no parameter
                found.add((buffer_of[register], "ld" if kind == "ld" else "st", count))
    written = {buffer for buffer, kind, _ in found if kind == "st"}
    return {access for access in found if access[0] in written}
