"""What a kernel probed and printed."""

from __future__ import annotations

from collections import Counter
from typing import Any

import attrs

from xesim.engine.log import Log
from xesim.ir import operations as ops
from xesim.limits import MAX_PRINTS


@attrs.frozen(eq=False)
class Probe:
    """A value as one thread had it, at its `visit`th pass (from 0) through a probe of this name.

    Attributes:
        group, thread: Linear ids.
    """

    group: int
    thread: int
    visit: int
    value: Any
    """A numpy scalar or array."""


def probes_in(log: Log) -> dict[str, list[Probe]]:
    """By name, in the order of group, thread and visit."""
    probes: dict[str, list[Probe]] = {}
    visits: Counter[tuple[str, int, int]] = Counter()
    for entry in sorted(log.entries(ops.Probe), key=lambda each: (each.group, each.thread)):
        op = entry.instruction.op
        assert isinstance(op, ops.Probe)
        key = op.name, entry.group, entry.thread
        value = entry.values[0].reshape(op.shape)[()]
        probes.setdefault(op.name, []).append(Probe(entry.group, entry.thread, visits[key], value))
        visits[key] += 1
    return probes


def printed_text(log: Log) -> str:
    """Each print's text after the name of its thread, up to the limit."""
    if not log.chunks:
        return ""
    parts, at_line_start = [], True
    entries = log.entries(ops.Print)[:MAX_PRINTS]
    for entry in entries:
        assert isinstance(entry.instruction.op, ops.Print)
        parts += [
            f"[group {entry.group}, thread {entry.thread}] " * at_line_start,
            entry.instruction.op.text(entry.values),
        ]
        at_line_start = parts[-1].endswith("\n")
    left_out = log.count(ops.Print) - len(entries)
    parts += ["\n"] * bool(left_out and not at_line_start)
    return "".join(parts) + (f"... and {left_out:,} more prints; only_groups= narrows a launch\n" if left_out else "")
