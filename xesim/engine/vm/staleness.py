"""Finds the loads that come after another work-group's write, and may still not see it.

Only a fence drops the lines that an L1 holds. So a reader that has not fenced since it heard of a write may be served
an old copy of the line, if any load of the launch can have brought one in before the write.

Here a cell is a cache line, and has two lists: of its writes, and of its loads through L1.
"""

from __future__ import annotations

from xesim.engine.vm import order
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.inspection import LINE_SHIFT
from xesim.engine.vm.ledger import Touch, row_at, snapshot_at, touch_at
from xesim.engine.vm.primitives import Record, accessor, address_of, read32, write32
from xesim.engine.vm.steps import CACHED_PREFETCH, CLAIM, FETCH, OVERWRITE, READ, UPDATE, WRITE
from xesim.engine.vm.sweep import CELL_BYTES, Sweep, note_race, record_of
from xesim.hardware.arch import CACHE_LINE_BYTES

LISTS = 2
_WRITES, _LOADS = range(LISTS)
_WRITING = sum(1 << role for role in (WRITE, CLAIM, FETCH, UPDATE, OVERWRITE))
_UNKNOWN = -1


class Visit(Record):
    """An access to one line."""

    touch: int
    bytes: int
    """A bit for each that it covers."""
    previous: int
    """In its list."""
    last_write: int
    """Of a load: the last write before it."""
    witness: int
    """Of a write: a load that may come before it, or 0."""


_visit_at = accessor(Visit)
_VISIT_BYTES = Visit.SIZE


@compiled
def has_unrefreshed_reads(sweep: Sweep) -> bool:
    for index in range(sweep.count):
        if record_of(sweep, index).domain == sweep.domain and _is_unrefreshed(record_of(sweep, index)):
            return True
    return False


@compiled
def find_stale_reads(sweep: Sweep) -> None:
    """Its cells must be zeros."""
    sweep.node_count, sweep.is_thorough = 1, 1
    for index in range(sweep.count):
        touch = record_of(sweep, index)
        is_load = touch.role == READ or touch.role == CACHED_PREFETCH
        if touch.domain == sweep.domain and (is_load or _WRITING >> touch.role & 1):
            _add_to_lines(sweep, touch, _LOADS if is_load else _WRITES)
    for line in range(0 if sweep.is_full else sweep.cell_count // LISTS):
        load, cleared = read32(_head(sweep, line, _LOADS)), 0
        while load:
            visit = _visit(sweep, load)
            if _is_unrefreshed(touch_at(visit.touch)) and not (cleared and _is_alike(visit, _visit(sweep, cleared))):
                cleared = load if _is_fresh(sweep, visit, line) else 0
            load = visit.previous


@inlined
def _is_alike(one: Visit, other: Visit) -> bool:
    """Whether two loads want the same bytes, and know the same."""
    first, second = snapshot_at(touch_at(one.touch).snapshot), snapshot_at(touch_at(other.touch).snapshot)
    is_same_read = one.bytes == other.bytes and one.last_write == other.last_write
    return is_same_read and first.heard == second.heard and first.refreshed == second.refreshed


@inlined
def _is_unrefreshed(touch: Touch) -> bool:
    if touch.role != READ or not touch.snapshot:
        return False
    return snapshot_at(touch.snapshot).heard != snapshot_at(touch.snapshot).refreshed


@inlined
def _visit(sweep: Sweep, number: int) -> Visit:
    return _visit_at(sweep.nodes + number * _VISIT_BYTES)


@inlined
def _head(sweep: Sweep, line: int, which: int) -> int:
    return sweep.cells + (LISTS * line + which) * CELL_BYTES


@compiled
def _add_to_lines(sweep: Sweep, touch: Touch, which: int) -> None:
    for row in range(touch.rows):
        start = sweep.skew + row_at(touch, row)
        end = start + touch.nbytes
        while 0 <= start < end:
            visit, line, first = _visit(sweep, sweep.node_count), start >> LINE_SHIFT, start % CACHE_LINE_BYTES
            if address_of(visit) + _VISIT_BYTES > sweep.nodes_end:
                sweep.is_full = 1
                return
            count = min(end - start, CACHE_LINE_BYTES - first)
            visit.touch, visit.bytes, visit.witness = address_of(touch), (2 << count - 1) - 1 << first, _UNKNOWN
            visit.previous, visit.last_write = read32(_head(sweep, line, which)), read32(_head(sweep, line, _WRITES))
            write32(_head(sweep, line, which), sweep.node_count)
            sweep.node_count += 1
            start += count


@compiled
def _is_fresh(sweep: Sweep, load: Visit, line: int) -> bool:
    """Goes back through the writes whose bytes it is meant to get. Says whether it would be so in any group."""
    read, wanted, number, is_fresh = touch_at(load.touch), load.bytes, load.last_write, True
    clock = snapshot_at(read.snapshot)
    while number and wanted:
        visit = _visit(sweep, number)
        write, shared = touch_at(visit.touch), visit.bytes & wanted
        is_handed_over = shared != 0 and order.is_known(sweep.arena, clock.heard, write)
        is_exposed = is_handed_over and not order.is_known(sweep.arena, clock.refreshed, write)
        is_exposed = is_exposed and _witness(sweep, visit, line) != 0
        is_fresh = is_fresh and not is_exposed
        if is_exposed and write.group != read.group:
            has_fenced = order.is_known(sweep.arena, clock.relayed, write)
            byte = 0
            while not shared >> byte & 1:
                byte += 1
            verdict, offset = order.STALE_AFTER_FENCE if has_fenced else order.STALE_READ, (line << LINE_SHIFT) + byte
            note_race(sweep, write, read, touch_at(visit.witness), verdict, offset - sweep.skew)
            return False
        wanted &= ~visit.bytes if write.role == WRITE else -1
        number = visit.previous
    return is_fresh


@compiled
def _witness(sweep: Sweep, visit: Visit, line: int) -> int:
    """The first load of the line that is not sure to come after this write, if any."""
    if visit.witness == _UNKNOWN:
        visit.witness, number, write, knowing = 0, read32(_head(sweep, line, _LOADS)), touch_at(visit.touch), 0
        while number:
            load = touch_at(_visit(sweep, number).touch)
            heard = snapshot_at(load.snapshot).heard if load.snapshot else 0
            if heard and (heard == knowing or order.is_known(sweep.arena, heard, write)):
                knowing = heard
            elif address_of(load) < visit.touch or not order.comes_before(sweep.threads, sweep.arena, write, load):
                visit.witness = address_of(load)
            number = _visit(sweep, number).previous
    return visit.witness
