"""The memory behind the machine's ledgers, and the search for races in them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xesim.engine.memory import address_of
from xesim.engine.vm import entry, ledger, races
from xesim.hardware.dtypes import Array

TOUCH = ledger.Touch.numpy_dtype()
RACE = np.dtype([*races.Race.numpy_dtype().descr, ("earlier", TOUCH), ("later", TOUCH)])

_WINDOW_CELLS = 1 << 25
"""One odd byte makes every cell a byte, and a cell takes 8."""
_FIRST_SNAPSHOT_BYTES = 1 << 14
_FIRST_RECORDS = 1 << 12
_NO_BYTES = np.empty(0, np.uint8)


class Ledger:
    """Grows when the machine asks, and closes at its limit."""

    def __init__(self, limit_bytes: int) -> None:
        self._records = _NO_BYTES
        self._snapshots: list[Array] = []
        self.header, self.address = ledger.Ledger.new()
        self.header.limit = limit_bytes // ledger.TOUCH_BYTES

    @property
    def records(self) -> Array:
        """As bytes."""
        return self._records[: self.header.count * ledger.TOUCH_BYTES]

    def make_room(self, snapshot_bytes: int) -> None:
        header, snapshots, records = self.header, sum(each.size for each in self._snapshots), self.records
        needed = header.count + header.wanted
        if header.count + header.merged + snapshots // ledger.TOUCH_BYTES > header.limit:
            header.closed = 1
            return
        if needed > header.capacity:
            most = header.limit + header.wanted + 1
            header.capacity = max(min(8 * needed + _FIRST_RECORDS, most), needed)  # untouched pages cost nothing
            self._records = np.empty(header.capacity * ledger.TOUCH_BYTES, np.uint8)
            self._records[: records.size] = records
            header.records = address_of(self._records)
        if header.snapshots + snapshot_bytes > header.snapshots_end:
            self._snapshots.append(np.empty(max(_FIRST_SNAPSHOT_BYTES, snapshots), np.uint8))
            header.snapshots = header.snapshots_start = address_of(self._snapshots[-1])
            header.snapshots_end = header.snapshots + self._snapshots[-1].size


class Sweep:
    """Cells for a domain, and the races found in it so far."""

    def __init__(self, threads: int, cell_count: int, domain: int = 1, *, has_bits: bool = False) -> None:
        self._cells = np.zeros(2 * cell_count + cell_count // 32 + 1, np.int32)  # untouched pages cost nothing
        self._races = np.empty(races.MAX_RACES * races.RACE_BYTES, np.uint8)
        self.header, self.address = races.Sweep.new()
        header, row_bytes = self.header, cell_count * races.CELL_BYTES
        header.threads, header.domain, header.stamp, header.races = threads, domain, 1, address_of(self._races)
        header.cells, header.cell_count = address_of(self._cells), cell_count
        header.displaced = header.cells + row_bytes
        header.bits = header.displaced + row_bytes if has_bits else 0

    @property
    def races(self) -> list[Array]:
        count = self.header.race_count
        return list(self._races.view(RACE)[:count].copy()) if count else []


class Placement(NamedTuple):
    """Where an array lies among those that it shares bytes with. Domain 0 is for those that nothing writes."""

    domain: int
    offset: int
    domain_bytes: int


def place(spans: Sequence[tuple[int, int]], written: Sequence[bool]) -> list[Placement]:
    """Groups (address, size) spans that overlap."""
    groups: list[list[int]] = []
    end = 0
    for index in sorted(range(len(spans)), key=spans.__getitem__):
        if not groups or spans[index][0] >= end:
            groups.append([])
        groups[-1].append(index)
        end = max(end, sum(spans[index]))
    placements: dict[int, Placement] = {}
    for domain, members in enumerate(groups, 1):
        start, is_written = spans[members[0]][0], any(written[each] for each in members)
        size = max(sum(spans[each]) for each in members) - start
        placements |= {each: Placement(domain * is_written, spans[each][0] - start, size) for each in members}
    return [placements[index] for index in range(len(spans))]


def split(records: Array) -> Array:
    """The same accesses, with a record for each block of each message."""
    touches = records
    if touches["is_series"].any():
        touches, row = _repeat(touches, np.where(touches["is_series"], touches["rows"], 1))
        touches["offset"] += row * touches["pitch"]
        for name, single in (("rows", 1), ("pitch", 0), ("is_series", 0)):
            np.copyto(touches[name], single, where=touches["is_series"] > 0)
    if touches["blocks"].any():
        side_by_side = touches["nbytes"] // touches["register_pitch"].clip(1)
        touches, block = _repeat(touches, np.where(touches["blocks"], side_by_side, 1))
        np.copyto(touches["nbytes"], touches["register_pitch"], where=touches["blocks"] > 0)
        message, within = np.divmod(block, touches["blocks"].clip(1))
        touches["offset"] += block * touches["nbytes"]
        touches["register"] += within * touches["rows"] * touches["nbytes"]
        touches["site"] += message
        touches["blocks"] = 0
    return touches


def _repeat(records: Array, counts: Array) -> tuple[Array, Array]:
    """Copies of each record, and the number of each among its own."""
    return np.repeat(records, counts), np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def find_global_races(records: Array, grain: int, placements: Sequence[Placement], threads: int) -> list[Array]:
    """`grain` is all offsets and sizes, or-ed together.

    Merged records race only if their messages do, so those are looked at only then.
    """
    racing, domains = [], {each.domain: each.domain_bytes for each in placements if each.domain}
    for domain, nbytes in domains.items() if records.size > 1 else ():
        if _search(records, grain if len(domains) == 1 else None, domain, nbytes, threads):
            racing.append(domain)
    touches = split(records) if racing else records
    return [race for domain in racing for race in _search(touches, None, domain, domains[domain], threads)]


def _search(touches: Array, grain: int | None, domain: int, nbytes: int, threads: int) -> list[Array]:
    if grain is None:
        own = touches["domain"] == domain
        grain = int(np.bitwise_or.reduce([touches[name][own] for name in ("offset", "nbytes", "pitch")], axis=None))
    shift = max((grain & -grain).bit_length() - 1, 0)
    cells = (nbytes >> shift) + 1 if grain else 1
    sweep = Sweep(threads, min(cells, _WINDOW_CELLS), domain, has_bits=True)
    header = sweep.header
    for first, inside in _windows(touches, cells, shift):
        header.records, header.count, header.first_cell, header.shift = address_of(inside), inside.size, first, shift
        entry.get_resume()(sweep.address, entry.SWEEP)
    return sweep.races


def _windows(touches: Array, cells: int, shift: int) -> Iterator[tuple[int, Array]]:
    """The first cell of each, and a slice with the accesses that reach into it. A conflict counts in each."""
    if cells <= _WINDOW_CELLS:
        yield 0, touches
        return
    starts = touches["offset"] >> shift
    ends = starts + ((touches["rows"] - 1) * touches["pitch"] + touches["nbytes"] >> shift)
    for first in range(0, cells, _WINDOW_CELLS):
        if (inside := np.flatnonzero((starts < first + _WINDOW_CELLS) & (ends > first))).size:
            yield first, touches[inside[0] : inside[-1] + 1]
