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
_CALLS_SHOWN = 2


@attrs.frozen
class Call:
    """One step of the chain of calls that leads to an instruction of a compiled kernel.

    Attributes:
        file, line, function: Where it is.
        is_own: False if it is in a library's header.
        is_exact: False if the compiler kept no line for the code, so that this is only the nearest.
    """

    file: str
    line: int
    function: str
    is_own: bool = True
    is_exact: bool = True

    def __str__(self) -> str:
        return f"{self.function} {'at' if self.is_exact else 'near'} {Party(self.file, self.line).place}"


Id = tuple[int, ...]


@attrs.frozen
class Party:
    """One thread, at one line of source. The other fields are for compiled kernels.

    Attributes:
        file, line: The place in the source.
        thread, group: Linear ids, or None for a fault of every thread.
        work_items: The global ids of the first and the last that are meant. They are the same if the very one is
            known, and otherwise those of the whole thread.
        lane: That one's place in its sub-group.
        calls: The chain of calls, innermost first.
        instruction: In vISA.
    """

    file: str
    line: int
    thread: int | None = None
    group: int | None = None
    work_items: tuple[Id, Id] | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    lane: int | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    calls: tuple[Call, ...] = attrs.field(default=(), kw_only=True, eq=False, repr=False)
    instruction: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)

    @property
    def work_item(self) -> Id | None:
        """The global id, if the very one is known."""
        return self.work_items[0] if self.work_items and self.work_items[0] == self.work_items[1] else None

    @property
    def name(self) -> str:
        """What a sentence calls it: the work-item if that is known, and otherwise the thread."""
        return name_work_item(self.work_item) if self.work_item else f"thread {self.thread}"

    @property
    def who(self) -> str:
        """The thread and group, with the work-items if there are any."""
        if self.thread is None:
            return ""
        thread = f"lane {self.lane} of " * (self.lane is not None) + f"thread {self.thread}, group {self.group}"
        if self.work_item:
            return f"{self.name} ({thread})"
        return f"{thread} (work-items {' to '.join(map(_format_id, self.work_items))})" if self.work_items else thread

    @property
    def remarks(self) -> list[str]:
        """What a finding says beneath the line: its chain of calls, folded."""
        own = [each for each in self.calls if each.is_own]
        inside = self.calls[: self.calls.index(own[0])][::-1] if own else ()
        remarks = []
        if own and not own[0].is_exact:
            remarks.append("or near it: the compiler kept no line for this code")
        for verb, calls in ("inside", inside), ("called from", own[1:]):
            if calls:
                more = len(calls) - _CALLS_SHOWN
                remarks.append(f"{verb} {', '.join(map(str, calls[:_CALLS_SHOWN]))}{f', and {more} more' * (more > 0)}")
        return remarks

    @property
    def fields(self) -> dict[str, Any]:
        """Its fields by name, as a `Finding` takes them."""
        return attrs.asdict(self, recurse=False)

    @property
    def place(self) -> str:
        """The file and line. A compiler's own code may have neither."""
        if not self.file and not self.line:
            return "no line"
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
        work_items, lane, calls, instruction: Of a compiled kernel, as in `Party`.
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

    work_items: tuple[Id, Id] | None = None
    lane: int | None = None
    calls: tuple[Call, ...] = ()
    instruction: str | None = None
    address: int | None = None
    """For an access that is in no buffer."""
    row_length: int | None = None
    """If `buffer` is flat and a 2D surface cuts it into rows, the elements from one row to the next."""

    @property
    def party(self) -> Party:
        """Its own side, as `other` is the other."""
        return Party(**{each.name: getattr(self, each.name) for each in attrs.fields(Party)})

    def as_dict(self) -> dict[str, Any]:
        """Its fields as plain values."""
        return json.loads(self.to_json())  # type: ignore[no-any-return]

    def to_json(self) -> str:
        """Its fields as a JSON object."""
        return json.dumps(attrs.asdict(self))

    @property
    def lack_of_lines(self) -> str:
        """How to get source lines, if it names only instructions."""
        if not self.file.endswith(LISTING_SUFFIX):
            return ""
        kernel = f"kernel {self.calls[-1].function}" if self.calls else "the kernel"
        return f"These are instructions of {kernel}, which has no debug information. For its lines, compile with -g."

    def __str__(self) -> str:
        sides = (party for party in (self.party, self.other) if party and party.file)
        parties = list({(party, party.lane, party.calls): party for party in sides}.values())
        places = [f"{party.place}  {party.source}" for party in parties]
        lines = [f"{self.severity}[{self.rule}]: {self.message}"]
        for party, place in zip(parties, places, strict=True):
            lines.append(f"  {place:{max(map(len, places))}}  {party.who}".rstrip())
            lines += (f"    {each}" for each in party.remarks)
        lines += (f"  {each}" for each in (self.hint, self.lack_of_lines) if each)
        if self.count > 1:
            lines.append(f"  {self.count:,} times in all.")
        return "\n".join(lines)

    __repr__ = __str__


class FindingWarning(UserWarning):
    """A finding of immediate mode, where nothing raises. `finding` is the finding itself."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


def name_work_item(numbers: Id) -> str:
    return f"work-item {_format_id(numbers)}"


def _format_id(numbers: Id) -> str:
    return str(numbers[0] if len(numbers) == 1 else numbers)


def is_cell(file: str) -> bool:
    """A cell's file has a name that IPython made up, and that tells the user nothing."""
    folder, name = os.path.split(file)
    return os.path.basename(folder).startswith("ipykernel_") or name.startswith("<ipython-input-")
