"""Finds the races in a ledger, by playing its accesses back in order.

Memory is cut into the largest cells that every access covers whole, and each cell has a *history*: the accesses to it
so far, as a list for each role. A new access is compared with the lists whose roles conflict with its own, and then
becomes the head of a longer history. Histories never change, so all the cells that have the same past share one, and
an access is compared with it once however many cells it covers.

A first pass asks only whether there is a race. It can forget all that came before a plain write, since whatever races
with that also races with the write. If it finds one, a thorough pass names every pair of instructions.

Two stores of a compiled kernel that fill memory with the same value do not race. One cannot stand for the other, so
where they meet, the first pass leaves the question to the thorough one.
"""

from __future__ import annotations

from xesim.engine.vm import order
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.ledger import Touch, row_at, snapshot_at, touch_at
from xesim.engine.vm.primitives import Record, accessor, address_of, copy, fill, read32, write32
from xesim.engine.vm.steps import CLAIM, FETCH, OVERWRITE, PEEK, READ, ROLES, UNCACHED_READ, UPDATE, WRITE
from xesim.engine.vm.sweep import CELL_BYTES, Sweep, note_race, record_of


def _set_of(*roles: int) -> int:
    return sum(1 << role for role in roles)


_READS = _set_of(READ, UNCACHED_READ)
_ATOMIC_WRITES = _set_of(CLAIM, FETCH, UPDATE, OVERWRITE)
_OBSERVERS = PEEK, CLAIM, FETCH

_CONFLICTS_BY_ROLE = {
    READ: _set_of(WRITE) | _ATOMIC_WRITES,
    UNCACHED_READ: _set_of(WRITE) | _ATOMIC_WRITES,
    WRITE: _set_of(*range(ROLES)),
    PEEK: _set_of(WRITE),
    CLAIM: _set_of(WRITE) | _READS,
    FETCH: _set_of(WRITE, OVERWRITE) | _READS,
    UPDATE: _set_of(WRITE, OVERWRITE) | _READS,
    OVERWRITE: _set_of(WRITE, FETCH, UPDATE) | _READS,
}
_CONFLICTS = tuple(_CONFLICTS_BY_ROLE[role] for role in range(ROLES))

_LOOK_BACK = 32
"""How many accesses of one role are looked at that race, or that a write has covered. One would prove the race."""
_LAST_STAMP = 1 << 30
_EMPTY = 0


class History(Record):
    """An access, and all that came before it. The number of the latest history that ends in each role follows."""

    touch: int
    previous: int
    """The latest before this one that ends in the same role."""
    known_to: int
    """Some knowledge that has this access as released, and all before it in its role; or 0."""
    follower: int
    longer: int
    """The last access that was added to it, and the history that this made."""


_history_at = accessor(History)
_LATEST, _LATEST_BYTES = History.SIZE, 4 * ROLES
_HISTORY_BYTES = _LATEST + _LATEST_BYTES


@compiled
def find_races(sweep: Sweep) -> None:
    """Two passes over records that each stand for one message."""
    screen(sweep)
    if sweep.has_found:
        replay(sweep, True)


@compiled
def screen(sweep: Sweep) -> None:
    """The first pass, which sets `has_found`. Most domains need none: they are only read, or only added to."""
    roles = conflicts = sweep.has_found = 0
    for index in range(sweep.count):
        if _takes_part(sweep, record_of(sweep, index)):
            roles |= 1 << record_of(sweep, index).role
            conflicts |= _CONFLICTS[record_of(sweep, index).role]
    is_written_once = roles == 1 << WRITE and sweep.bits != 0 and not _any_overlap(sweep)
    if roles & conflicts and not is_written_once:
        replay(sweep, False)


@compiled
def replay(sweep: Sweep, is_thorough: bool) -> None:
    sweep.is_thorough, sweep.has_found = is_thorough, 0
    _forget_histories(sweep)
    for index in range(sweep.count):
        if _takes_part(sweep, record_of(sweep, index)):
            _add_to_cells(sweep, record_of(sweep, index))
        if sweep.is_full or (sweep.has_found and not is_thorough):
            return


@inlined
def _takes_part(sweep: Sweep, touch: Touch) -> bool:
    return touch.domain == sweep.domain and touch.role < ROLES


@inlined
def _cell_at(sweep: Sweep, offset: int) -> int:
    """Outside the window, its nearer end."""
    return min(max((offset >> sweep.shift) - sweep.first_cell, 0), sweep.cell_count)


@inlined
def _history(sweep: Sweep, number: int) -> History:
    return _history_at(sweep.nodes + number * _HISTORY_BYTES)


@inlined
def _latest(history: History, role: int) -> int:
    return read32(address_of(history) + _LATEST + 4 * role)


@inlined
def _forget_histories(sweep: Sweep) -> None:
    sweep.stamp += sweep.node_count
    if sweep.stamp > _LAST_STAMP:
        fill(sweep.cells, 0, sweep.cell_count * CELL_BYTES)
        sweep.stamp = 0
    fill(sweep.nodes, 0, _HISTORY_BYTES)
    sweep.node_count = _EMPTY + 1


@inlined
def _add_to_cells(sweep: Sweep, touch: Touch) -> None:
    cells, stamp, before, after = sweep.cells, sweep.stamp, -1, _EMPTY
    for row in range(touch.rows):
        start = row_at(touch, row)
        for cell in range(_cell_at(sweep, start), _cell_at(sweep, start + touch.nbytes)):
            number = max(read32(cells + cell * CELL_BYTES) - stamp, _EMPTY)
            if number != before:
                before, after = number, _add(sweep, number, touch, sweep.first_cell + cell << sweep.shift)
            write32(cells + cell * CELL_BYTES, stamp + after)


@compiled
def _add(sweep: Sweep, number: int, touch: Touch, offset: int) -> int:
    """Compares an access with a history, and gives the history that they make."""
    history = _history(sweep, number)
    if history.follower != address_of(touch):
        for role in range(ROLES if number != _EMPTY else 0):
            if _CONFLICTS[touch.role] >> role & 1 and _latest(history, role):
                _compare(sweep, history, role, touch, offset)
        is_forgotten = touch.role == WRITE and not sweep.is_thorough
        history.longer = _extend(sweep, _history(sweep, _EMPTY) if is_forgotten else history, touch)
        history.follower = address_of(touch)
    return history.longer


@inlined
def _extend(sweep: Sweep, history: History, touch: Touch) -> int:
    if history.follower == address_of(touch):
        return history.longer
    number = sweep.node_count
    longer = _history(sweep, number)
    if address_of(longer) + _HISTORY_BYTES > sweep.nodes_end:
        sweep.is_full = 1
        return _EMPTY
    sweep.node_count += 1
    longer.touch, longer.previous = address_of(touch), _latest(history, touch.role)
    longer.known_to = longer.follower = 0
    copy(address_of(longer) + _LATEST, address_of(history) + _LATEST, _LATEST_BYTES)
    write32(address_of(longer) + _LATEST + 4 * touch.role, number)
    history.follower, history.longer = address_of(touch), number
    return number


@compiled
def _compare(sweep: Sweep, history: History, role: int, touch: Touch, offset: int) -> None:
    """Goes back through the accesses of one role, for as long as they can tell something new.

    They cannot beyond a *peer*: an access by the same instruction that comes before this one, and has met them all.
    Nor can those that were all found released to another thread that had heard just what this one has.
    """
    heard = snapshot_at(touch.snapshot).heard if touch.snapshot and role != WRITE else 0
    number, peer, settled, patience = _latest(history, role), _latest(history, touch.role), _EMPTY, _LOOK_BACK
    head, is_all_known = _history(sweep, number), heard != 0
    while number > settled and patience > 0 and not (heard and _history(sweep, number).known_to == heard):
        earlier, is_covered = touch_at(_history(sweep, number).touch), number < _latest(history, WRITE)
        verdict = order.judge(sweep.threads, sweep.arena, earlier, touch)
        is_race, is_all_known = verdict > order.IN_CACHE, is_all_known and order.is_known(sweep.arena, heard, earlier)
        if touch.filling and touch.filling == earlier.filling:
            sweep.has_found |= is_race and not sweep.is_thorough
            is_race, verdict = False, order.ORDERED
        if is_race and _ATOMIC_WRITES >> role & 1 and _is_observed(sweep, history, number, touch):
            return
        if is_race or (verdict == order.IN_CACHE and not is_covered):
            note_race(sweep, earlier, touch, earlier, verdict, offset)
        patience -= is_race or is_covered
        number = _history(sweep, number).previous
        if number and peer and not settled:
            other = touch_at(_history(sweep, peer).touch)
            is_peer = other.site == touch.site and other.filling in (0, touch.filling)
            is_peer = is_peer and order.comes_before(sweep.threads, sweep.arena, other, touch)
            settled, peer = peer if is_peer else _EMPTY, _history(sweep, peer).previous
    if is_all_known and (number == _EMPTY or _history(sweep, number).known_to == heard):
        head.known_to = heard


@compiled
def _is_observed(sweep: Sweep, history: History, number: int, touch: Touch) -> bool:
    """Whether an atomic that comes before this access has read the cell since `number`.

    All the atomic writes up to there are then complete, fenced or not. So the last to count may reset the counter.
    """
    for role in _OBSERVERS:
        observer = _latest(history, role)
        while observer > number:
            if order.comes_before(sweep.threads, sweep.arena, touch_at(_history(sweep, observer).touch), touch):
                return True
            observer = _history(sweep, observer).previous
    return False


@compiled
def _any_overlap(sweep: Sweep) -> bool:
    """An output is mostly only written, and each byte once. A bit for each cell shows that."""
    if sweep.first_cell:
        fill(sweep.bits, 0, sweep.cell_count // 8 + 1)
    overlap = 0
    for index in range(sweep.count):
        touch = record_of(sweep, index)
        for row in range(touch.rows if _takes_part(sweep, touch) else 0):
            start = row_at(touch, row)
            cell = _cell_at(sweep, start)
            left = _cell_at(sweep, start + touch.nbytes) - cell
            while left > 0:
                word, count = sweep.bits + (cell >> 5) * 4, min(32 - (cell & 31), left)
                bits = (1 << count) - 1 << (cell & 31)
                overlap |= read32(word) & bits
                write32(word, read32(word) | bits)
                cell, left = cell + count, left - count
    return overlap != 0
