"""The record of who touched which bytes, from which races are found and writers are named."""

from __future__ import annotations

from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.primitives import Record, accessor, copy, write32
from xesim.engine.vm.state import (
    EPOCH_BYTES,
    GLOBAL_FENCED,
    SLM_FENCED,
    STALE,
    Flight,
    Group,
    Machine,
    Thread,
    memory_at,
)

UNDEFINED = -1
"""Beside a message's actions: bytes that the store before it left undefined."""


class Ledger(Record):
    records: int
    count: int
    capacity: int
    merged: int
    """How many more records there would be, if none stood for several."""
    limit: int
    """On the two together, so that they can always be split."""
    snapshots_start: int
    snapshots: int
    snapshots_end: int
    """Room for copies of clocks, which never move. Each is its last barrier's site, SYNCED, and a fenced row."""
    grain: int
    """All offsets and sizes, or-ed together."""
    closed: int
    wanted: int
    """How many more records the message that stopped for room may need."""


class Touch(Record):
    """`rows` runs of `nbytes`, `pitch` apart in the domain and `register_pitch` apart in the operand."""

    offset: int
    nbytes: int
    rows: int
    pitch: int
    register: int
    register_pitch: int
    blocks: int
    """If not 0, it stands for a burst: blocks of `register_pitch` bytes side by side, this many to each site."""
    is_series: int
    """Whether each row was sent after the one before it, by the same instruction."""
    action: int
    repeats: int
    domain: int
    buffer: int
    site: int
    group: int
    thread: int
    epoch: int
    snapshot: int
    order: int


ledger_at, touch_at = accessor(Ledger), accessor(Touch)
TOUCH_BYTES = Touch.SIZE


@inlined
def snapshot_bytes(machine: Machine) -> int:
    return (1 + 2 * machine.threads) * EPOCH_BYTES


@inlined
def has_room(machine: Machine, ledger: Ledger, records: int) -> bool:
    ledger.wanted = records
    fits = ledger.count + records <= ledger.capacity and ledger.count + ledger.merged <= ledger.limit
    return ledger.closed != 0 or (fits and ledger.snapshots + snapshot_bytes(machine) <= ledger.snapshots_end)


@inlined
def _snapshot(machine: Machine, ledger: Ledger, thread: Thread, in_slm: int) -> int:
    snapshot = thread.slm_snapshot if in_slm else thread.global_snapshot
    if snapshot == STALE:
        snapshot, row = ledger.snapshots, machine.threads * EPOCH_BYTES
        ledger.snapshots += snapshot_bytes(machine)
        write32(snapshot, thread.last_sync)
        copy(snapshot + EPOCH_BYTES, thread.clock, row)
        copy(snapshot + EPOCH_BYTES + row, thread.clock + row * (SLM_FENCED if in_slm else GLOBAL_FENCED), row)
        thread.slm_snapshot = snapshot if in_slm else thread.slm_snapshot
        thread.global_snapshot = thread.global_snapshot if in_slm else snapshot
    return snapshot


@compiled
def enter(
    machine: Machine,
    group: Group,
    thread: Thread,
    flight: Flight,
    action: int,
    offset: int,
    register: int,
    nbytes: int,
    rows: int,
    pitch: int,
    register_pitch: int,
) -> None:
    memory = memory_at(flight.memory)
    ledger = ledger_at(group.ledger if memory.in_slm else machine.ledger)
    if ledger.closed or ledger.count == ledger.capacity:
        return
    offset += memory.domain_offset
    snapshot = _snapshot(machine, ledger, thread, memory.in_slm)
    repeats = 1
    if 0 <= thread.last_record == ledger.count - 1:
        last = touch_at(ledger.records + thread.last_record * TOUCH_BYTES)
        is_own = last.group == group.id and last.thread == thread.id and last.epoch == thread.epoch
        is_alike = last.site == flight.site and last.action == action and last.snapshot == snapshot
        has_shape = last.buffer == flight.buffer and last.nbytes == nbytes and last.blocks == flight.blocks
        if is_own and is_alike and has_shape:
            stride = offset - last.offset - (last.rows - 1) * last.pitch
            is_there = last.offset == offset and last.rows == rows and last.pitch == pitch * (rows > 1)
            if is_there and not last.is_series | last.blocks:  # a thread that polls adds one record, not one a time
                last.repeats, last.order, last.register = last.repeats + 1, group.events, register
                return
            goes_on = stride == last.pitch if last.is_series else last.rows == 1 and stride >= nbytes
            is_same = last.repeats == 1 and last.order == group.events and last.register == register
            if goes_on and is_same and rows == 1 and not memory.in_slm:  # and so does one that walks an array
                last.rows, last.pitch, last.is_series = last.rows + 1, stride, 1
                ledger.grain, ledger.merged = ledger.grain | stride, ledger.merged + 1
                return
            if last.is_series and stride == 0 and rows == 1 and not last.blocks:  # its last step begins a poll
                last.rows, ledger.merged, repeats = last.rows - 1, ledger.merged - 1, 2
    touch = touch_at(ledger.records + ledger.count * TOUCH_BYTES)
    thread.last_record = ledger.count
    ledger.count += 1
    ledger.grain |= offset | nbytes | (pitch if rows > 1 else 0)
    touch.offset, touch.nbytes, touch.rows, touch.pitch = offset, nbytes, rows, pitch * (rows > 1)
    touch.register, touch.register_pitch, touch.action, touch.repeats = register, register_pitch, action, repeats
    touch.domain, touch.buffer, touch.site, touch.order = memory.domain, flight.buffer, flight.site, group.events
    touch.blocks, touch.is_series = flight.blocks, 0
    touch.group, touch.thread, touch.epoch, touch.snapshot = group.id, thread.id, thread.epoch, snapshot
