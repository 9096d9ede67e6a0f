"""Finds races in a ledger, exactly, by happens-before.

Memory is cut into the largest cells that every access covers whole, and a cell remembers one access. Plain writes
to a cell must form a chain, so it is enough to compare every access with the write before it, going forward, and
with the write after it, going back. Atomics need not be ordered among themselves, so plain reads are compared with
each thread's atomics in turn.
"""

from __future__ import annotations

from xesim.engine.vm import steps
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.ledger import TOUCH_BYTES, Touch, ledger_at, touch_at
from xesim.engine.vm.primitives import Record, accessor, address_of, copy, fill, read32, write32
from xesim.engine.vm.state import EPOCH_BYTES, STALE, Group, Machine, thread_of

CELL_BYTES = 4
MAX_RACES = 256
"""Pairs of instructions."""
_LAST_STAMP = 1 << 30
_PLAIN_WRITES = -1


class Sweep(Record):
    records: int
    count: int
    domain: int
    threads: int
    shift: int
    """The logarithm of a cell's size."""
    cells: int
    displaced: int
    """A second cell for each, which keeps an atomic of another group."""
    cell_count: int
    first_cell: int
    """A large domain is searched a window at a time, and what lies outside it is left for the others."""
    stamp: int
    """A cell holds this plus the index of a record. Less is from an earlier pass."""
    races: int
    race_count: int
    bits: int
    """A zeroed bit for each cell, or 0."""


class Race(Record):
    """The first conflict between two instructions. Copies of the earlier and the later `Touch` follow."""

    earlier_site: int
    later_site: int
    lacks_only_fence: int
    count: int
    groups: int
    last_group: int
    offset: int
    last_sync: int


sweep_at, _race_at = accessor(Sweep), accessor(Race)
RACE_HEADER_BYTES = Race.SIZE
RACE_BYTES = RACE_HEADER_BYTES + 2 * TOUCH_BYTES


@compiled
def sweep_slm(machine: Machine, group: Group) -> None:
    """Checks a group's SLM accesses so far, and forgets them."""
    ledger, sweep = ledger_at(group.ledger), sweep_at(machine.sweep)
    if ledger.count == 0:
        return
    if machine.threads > 1:
        sweep.records, sweep.count, sweep.shift = ledger.records, ledger.count, 0
        while not ledger.grain >> sweep.shift & 1:
            sweep.shift += 1
        find_races(sweep)
    ledger.count, ledger.grain, ledger.snapshots = 0, 0, ledger.snapshots_start
    for index in range(machine.threads):
        thread_of(group, index).slm_snapshot = STALE


@compiled
def find_races(sweep: Sweep) -> None:
    actions = atomic_threads = 0
    for index in range(sweep.count):
        touch = touch_at(sweep.records + index * TOUCH_BYTES)
        if touch.domain == sweep.domain and touch.action >= 0:
            actions |= 1 << touch.action
            atomic_threads |= (touch.action == steps.ATOMIC) << (touch.thread & 63)
    if sweep.first_cell:
        fill(sweep.bits, 0, sweep.cell_count // 8 + 1)
    if actions == 1 << steps.STORE and sweep.bits and not _any_overlap(sweep):
        return
    for owner in range(_PLAIN_WRITES, sweep.threads if atomic_threads and actions >> steps.LOAD & 1 else 0):
        if actions >> steps.STORE & 1 if owner == _PLAIN_WRITES else atomic_threads >> (owner & 63) & 1:
            for backward in range(1 + (actions != 1 << steps.STORE)):
                _pass(sweep, owner, backward)


@inlined
def _cell_at(sweep: Sweep, offset: int) -> int:
    """Outside the window, its nearer end."""
    return min(max((offset >> sweep.shift) - sweep.first_cell, 0), sweep.cell_count)


@compiled
def _any_overlap(sweep: Sweep) -> bool:
    """An output is mostly only written, and each byte once. A bit for each cell shows that."""
    overlap = 0
    for index in range(sweep.count):
        touch = touch_at(sweep.records + index * TOUCH_BYTES)
        for row in range(touch.rows if touch.domain == sweep.domain and touch.action >= 0 else 0):
            start = touch.offset + row * touch.pitch
            cell = _cell_at(sweep, start)
            left = _cell_at(sweep, start + touch.nbytes) - cell
            while left > 0:
                word, count = sweep.bits + (cell >> 5) * 4, min(32 - (cell & 31), left)
                bits = (1 << count) - 1 << (cell & 31)
                overlap |= read32(word) & bits
                write32(word, read32(word) | bits)
                cell, left = cell + count, left - count
    return overlap != 0


@compiled
def _pass(sweep: Sweep, owner: int, backward: int) -> None:
    """Cells are taken by plain writes, or else by the atomics of the thread `owner`."""
    if sweep.stamp > _LAST_STAMP - sweep.count:
        fill(sweep.cells, 0, sweep.cell_count * CELL_BYTES)
        fill(sweep.displaced, 0, sweep.cell_count * CELL_BYTES)
        sweep.stamp = 1
    stamp = sweep.stamp
    sweep.stamp += sweep.count
    for step in range(sweep.count):
        index = sweep.count - 1 - step if backward else step
        touch = touch_at(sweep.records + index * TOUCH_BYTES)
        if owner == _PLAIN_WRITES:
            takes = touch.action == steps.STORE
            probes = touch.action >= 0 and not (takes and backward)
        else:
            takes, probes = touch.action == steps.ATOMIC and touch.thread == owner, touch.action == steps.LOAD
        if touch.domain != sweep.domain or not (takes or probes):
            continue
        compared = 0
        for row in range(touch.rows):
            start = touch.offset + row * touch.pitch
            for cell in range(_cell_at(sweep, start), _cell_at(sweep, start + touch.nbytes)):
                held = read32(sweep.cells + cell * CELL_BYTES)
                if held >= stamp and (held != compared or owner != _PLAIN_WRITES):
                    compared = held
                    _meet(sweep, touch, held, stamp, cell, owner, backward)
                if takes:
                    write32(sweep.cells + cell * CELL_BYTES, stamp + index)


@compiled
def _meet(sweep: Sweep, touch: Touch, held: int, stamp: int, cell: int, owner: int, backward: int) -> None:
    """An access comes to a cell that another holds."""
    holder = touch_at(sweep.records + (held - stamp) * TOUCH_BYTES)
    if owner != _PLAIN_WRITES:
        displaced = sweep.displaced + cell * CELL_BYTES
        if touch.action == steps.ATOMIC:
            if holder.group != touch.group:
                write32(displaced, held)
            return
        if holder.group == touch.group and read32(displaced) >= stamp:
            holder = touch_at(sweep.records + (read32(displaced) - stamp) * TOUCH_BYTES)
    earlier, later = (touch, holder) if backward else (holder, touch)
    is_synced = False
    if earlier.group == later.group:
        if earlier.thread == later.thread:
            return
        if later.snapshot:
            entry = later.snapshot + (1 + earlier.thread) * EPOCH_BYTES
            is_synced = read32(entry) > earlier.epoch
            writes = earlier.action == steps.STORE or earlier.action == steps.ATOMIC
            if is_synced and (not writes or read32(entry + sweep.threads * EPOCH_BYTES) > earlier.epoch):
                return
    _count_race(sweep, earlier, later, is_synced, sweep.first_cell + cell << sweep.shift)


@compiled
def _count_race(sweep: Sweep, earlier: Touch, later: Touch, lacks_only_fence: bool, offset: int) -> None:
    for index in range(min(sweep.race_count + 1, MAX_RACES)):
        address = sweep.races + index * RACE_BYTES
        race = _race_at(address)
        if index == sweep.race_count:
            sweep.race_count += 1
            race.earlier_site, race.later_site, race.lacks_only_fence = earlier.site, later.site, lacks_only_fence
            race.count, race.groups, race.last_group, race.offset = 0, 0, -1, offset
            race.last_sync = read32(later.snapshot) if later.snapshot else -1
            copy(address + RACE_HEADER_BYTES, address_of(earlier), TOUCH_BYTES)
            copy(address + RACE_HEADER_BYTES + TOUCH_BYTES, address_of(later), TOUCH_BYTES)
        if (
            race.earlier_site == earlier.site
            and race.later_site == later.site
            and race.lacks_only_fence == lacks_only_fence
        ):
            race.count += 1
            race.groups += later.group > race.last_group
            race.last_group = max(later.group, race.last_group)
            return
