"""What xesim says when a kernel does something wrong."""

from __future__ import annotations

import json
import linecache
import os
from typing import Any, Literal

import attrs

from xesim.hardware.block2d import Descriptor
from xesim.hardware.drawing import Drawable

Severity = Literal["error", "warning"]
LISTING_SUFFIX = ".visaasm"
"""Of the file that stands in for the source of a kernel with no debug information."""


@attrs.frozen
class Party:
    """One thread, at one line of source.

    Attributes:
        file, line: The place in the source.
        thread, group: Linear ids, or None for a fault of every thread.
    """

    file: str
    line: int
    thread: int | None = None
    group: int | None = None

    @property
    def place(self) -> str:
        """The file and line."""
        return f"{'cell' if is_cell(self.file) else os.path.basename(self.file)}:{self.line}"

    @property
    def source(self) -> str:
        """The text of the line."""
        return linecache.getline(self.file, self.line).strip()


@attrs.frozen
class Link:
    """One step of a hand-over.

    Attributes:
        side: The "giver" of the data, or its "taker".
        part: "data", "fence", "signal", "wait", "use", "barrier", or the earlier "load" that left a line in a cache.
        text: What it does.
        state: "ok", "wrong" or "missing".
        where: Who does it, or None for a barrier or a missing step.
    """

    side: Literal["giver", "taker"]
    part: str
    text: str
    state: Literal["ok", "wrong", "missing"] = "ok"
    where: Party | None = None


@attrs.frozen
class Handover:
    """How data was meant to pass from one thread to another by an atomic, and what is wrong with that.

    Attributes:
        gap: "no-release", "narrow-scope", "after-signal", "no-barrier-before-signal", "not-awaited", "signal-lost",
            "before-wait" or "no-barrier-after-wait"; or "none" if the order is whole and the fault lies in a cache.
        links: Each side's steps, in its own order.
    """

    gap: str
    links: tuple[Link, ...]


@attrs.frozen(kw_only=True, repr=False)
class Finding(Drawable):
    """A broken rule: what happened, where, and what to do about it.

    Repeats at one line fold into one finding, which describes the first and has their `count`.
    `thread` and `group` are linear ids.

    Attributes:
        rule: The rule's id.
        severity: "error" or "warning".
        message, hint: What happened, and what to change.
        file, line: The place in the source.
        buffer: The name of the argument or of the SLM allocation.
    """

    rule: str
    severity: Severity
    message: str
    hint: str
    file: str = ""
    line: int = 0
    count: int = 1
    thread: int | None = None
    group: int | None = None
    other: Party | None = None
    """The other side of a race or a deadlock, or where an undefined value came to matter."""
    buffer: str | None = None
    index: tuple[int, ...] | None = None
    """The element of `buffer`. It lies outside the shape if the access did."""

    extent: tuple[int, ...] | None = None
    """How many elements along each axis, from `index`."""
    shape: tuple[int, ...] | None = None
    """Of `buffer`."""
    block: tuple[Descriptor, int] | None = None
    """For a rule of a 2D surface: the descriptor, and the size of its unit. From a run, its y is 0."""
    handover: Handover | None = None
    """For a race or a stale read, if an atomic seems meant to order it."""

    def as_dict(self) -> dict[str, Any]:
        """Its fields as plain values."""
        return json.loads(self.to_json())  # type: ignore[no-any-return]

    def to_json(self) -> str:
        """Its fields as a JSON object."""
        return json.dumps(attrs.asdict(self))

    def __str__(self) -> str:
        own = Party(self.file, self.line, self.thread, self.group)
        parties = [party for party in (own, self.other) if party and party.file]
        places = [f"{party.place}  {party.source}" for party in parties]
        lines = [f"{self.severity}[{self.rule}]: {self.message}"]
        for party, place in zip(parties, places, strict=True):
            who = "" if party.thread is None else f"thread {party.thread}, group {party.group}"
            lines.append(f"  {place:{max(map(len, places))}}  {who}".rstrip())
        lines.append(f"  {self.hint}")
        if self.count > 1:
            lines.append(f"  {self.count:,} times in all.")
        return "\n".join(lines)

    __repr__ = __str__


class FindingWarning(UserWarning):
    """A finding of immediate mode, where nothing raises. `finding` is the finding itself."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


def is_cell(file: str) -> bool:
    """A cell's file has a name that IPython made up, and that tells the user nothing."""
    folder, name = os.path.split(file)
    return os.path.basename(folder).startswith("ipykernel_") or name.startswith("<ipython-input-")
