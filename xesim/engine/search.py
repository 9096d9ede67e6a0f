"""Has the machine search the workers' ledgers of global memory, a domain at a time."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from xesim.engine.ledgers import SMALL_ROOM_BYTES, TOUCH, Ledger, Sweep, room_for, split
from xesim.engine.memory import address_of
from xesim.engine.vm import entry, staleness, sweep
from xesim.hardware.arch import CACHE_LINE_BYTES
from xesim.hardware.dtypes import Array
from xesim.limits import SEARCH_BYTES

_WINDOW_CELLS = 1 << 26
"""One odd byte makes every cell a byte, and a cell takes 4."""


class Search:
    """`touches` are the records in an order in which they could have happened, whichever workers made them."""

    def __init__(self, ledgers: Sequence[Ledger], threads: int, arena: int, *, has_turns: bool) -> None:
        parts = [each.records for each in ledgers if each.header.count] or [ledgers[0].records]
        self.touches: Array = (parts[0] if len(parts) == 1 else np.concatenate(parts)).view(TOUCH)
        if has_turns and len(parts) > 1:
            self.touches = self.touches.take(np.argsort(self.touches["turn"], kind="stable"))
        self._grain = functools.reduce(operator.or_, (each.header.grain for each in ledgers))
        self._threads, self._arena = threads, arena
        self._listed_lanes = sum(each.header.listed_lanes for each in ledgers)
        self.is_incomplete = False

    def find_races(self, domains: dict[int, tuple[int, int]]) -> list[Array]:
        """`domains` gives the virtual address and the size of each.

        Merged records race only if their messages do, so they are split only then.
        """
        if self.touches.size < 2:
            return []
        grains = dict.fromkeys(domains, self._grain) if len(domains) == 1 else self._grains(domains)
        racing = [each for each, (_, size) in domains.items() if self._sweep(each, size, grains[each], entry.SCREEN)[0]]
        stale = [each for each, place in domains.items() if self._arena and self._stale_reads(each, *place)]
        if racing or stale:
            self.touches = split(self.touches)
        grains = self._grains(racing)
        named = (self._sweep(each, domains[each][1], grains[each], entry.NAME_RACES)[1] for each in racing)
        races = list(itertools.chain.from_iterable(named))
        return races + [race for each in stale for race in self._stale_reads(each, *domains[each])]

    def _grains(self, domains: Collection[int]) -> dict[int, int]:
        """All the offsets and sizes in each, or-ed together."""
        if not domains:
            return {}
        bits, owners = (
            self.touches["offset"] | self.touches["nbytes"] | self.touches["pitch"],
            self.touches["domain"].copy(),
        )
        return {each: int(np.bitwise_or.reduce(bits[owners == each])) for each in domains}

    def index_of(self, address: Array) -> int:
        """Of a record that a race names."""
        return (int(address) - address_of(self.touches)) // TOUCH.itemsize

    def _sweep(self, domain: int, nbytes: int, grain: int, command: int) -> tuple[bool, list[Array]]:
        """Whether there is a race, and those that were named."""
        touches = self.touches
        shift = max((grain & -grain).bit_length() - 1, 0)
        cells = (nbytes >> shift) + 1 if grain else 1
        for search in self._attempts(min(cells, _WINDOW_CELLS), domain):
            header, has_found = search.header, False
            for first, inside in _windows(touches, cells, shift):
                header.records, header.count, header.first_cell = address_of(inside), inside.size, first
                header.shift = shift
                entry.get_resume()(search.address, command)
                has_found |= bool(header.has_found)
        return has_found, search.races

    def _attempts(self, cells: int, domain: int) -> Iterator[Sweep]:
        """A search that runs out of room is made again with more."""
        likely = room_for(self.touches.size, self._listed_lanes)
        for nbytes in (likely + SMALL_ROOM_BYTES, likely + SEARCH_BYTES):
            yield (search := Sweep(self._threads, self._arena, cells, nbytes, domain))
            if not search.header.is_full:
                return
        self.is_incomplete = True

    def _stale_reads(self, domain: int, address: int, nbytes: int) -> list[Array]:
        """A reader that always fences needs no search."""
        screen, at = sweep.Sweep.new()
        screen.records, screen.count, screen.domain = address_of(self.touches), self.touches.size, domain
        if not entry.get_resume()(at, entry.SCREEN_READS):
            return []
        cells = staleness.LISTS * (nbytes // CACHE_LINE_BYTES + 2)
        for search in self._attempts(cells, domain):
            header = search.header
            header.records, header.count, header.skew = screen.records, screen.count, address % CACHE_LINE_BYTES
            entry.get_resume()(search.address, entry.NAME_STALE_READS)
        return search.races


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
