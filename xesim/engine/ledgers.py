"""The memory behind the machine's ledgers, and the search for races in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xesim.engine.memory import address_of
from xesim.engine.vm import entry, ledger, races
from xesim.hardware.dtypes import Array

TOUCH = ledger.Touch.numpy_dtype()
RACE = np.dtype([*races.Race.numpy_dtype().descr, ("earlier", TOUCH), ("later", TOUCH)])

LEDGER_BYTES = 1 << 28
"""What one ledger may hold, besides `BYTES_PER_BYTE` for each byte of the arrays that are written."""
BYTES_PER_BYTE = 16

_FIRST_SNAPSHOT_BYTES = 1 << 14


class Ledger:
    """Grows when the machine asks, and closes at its limit."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._header = np.zeros(ledger.Ledger.SIZE, np.uint8)
        self._records = np.empty(0, TOUCH)
        self._snapshots: list[Array] = []
        self.address = address_of(self._header)
        self.header = ledger.Ledger.at(self.address)

    @property
    def touches(self) -> Array:
        return self._records[: self.header.count]

    def make_room(self, snapshot_bytes: int) -> None:
        header, snapshots = self.header, sum(each.size for each in self._snapshots)
        needed = header.count + header.wanted
        if (needed > header.capacity or snapshots) and header.count * TOUCH.itemsize + snapshots > self._limit_bytes:
            header.closed = 1
            return
        if needed > header.capacity:
            most = self._limit_bytes // TOUCH.itemsize + header.wanted + 1
            grown = np.empty(max(min(8 * needed, most), needed), TOUCH)  # untouched pages cost nothing
            grown.view(np.uint8)[: self.touches.nbytes] = self.touches.view(np.uint8)
            self._records, header.records, header.capacity = grown, address_of(grown), grown.size
        if header.snapshots + snapshot_bytes > header.snapshots_end:
            self._snapshots.append(np.empty(max(_FIRST_SNAPSHOT_BYTES, snapshots), np.uint8))
            header.snapshots = header.snapshots_start = address_of(self._snapshots[-1])
            header.snapshots_end = header.snapshots + self._snapshots[-1].size


class Sweep:
    """Cells for a domain, and the races found in it so far."""

    def __init__(self, threads: int, cell_count: int, domain: int = 1) -> None:
        self._header = np.zeros(races.Sweep.SIZE, np.uint8)
        self._cells = np.zeros((2, cell_count), np.int32)
        self._races = np.empty(races.MAX_RACES, RACE)
        self.address = address_of(self._header)
        header = self.header = races.Sweep.at(self.address)
        header.threads, header.domain, header.stamp, header.races = threads, domain, 1, address_of(self._races)
        header.cells, header.displaced, header.cell_count = *map(address_of, self._cells), cell_count

    @property
    def races(self) -> list[Array]:
        return list(self._races[: self.header.race_count].copy())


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


def find_global_races(touches: Array, grain: int, placements: Sequence[Placement], threads: int) -> list[Array]:
    """`grain` is all offsets and sizes, or-ed together."""
    found, domains = [], {each.domain: each.domain_bytes for each in placements if each.domain}
    for domain, nbytes in domains.items() if touches.size > 1 else ():
        if len(domains) > 1:
            own = touches["domain"] == domain
            grain = int(np.bitwise_or.reduce([touches[name][own] for name in ("offset", "nbytes", "pitch")], axis=None))
        shift = max((grain & -grain).bit_length() - 1, 0)
        sweep = Sweep(threads, (nbytes >> shift) + 1 if grain else 1, domain)
        sweep.header.records, sweep.header.count, sweep.header.shift = address_of(touches), touches.size, shift
        entry.get_resume()(sweep.address, entry.SWEEP)
        found += sweep.races
    return found
