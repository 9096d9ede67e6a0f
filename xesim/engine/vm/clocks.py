"""What each thread knows to be over, as a vector clock. Fences add to it, and barriers and atomics pass it on.

A thread's epoch counts its fences and arrivals. A clock has rows of them, with one for each thread of the group, and
says of that thread's accesses before that epoch that they are:

    SYNCED         over
    SLM_FENCED     fenced, by the thread itself, so that the group can see what it wrote to SLM
    GLOBAL_FENCED  the same for global memory
    RELEASED       behind a fence that reaches other groups, so that an atomic write can hand them over
    WRITTEN_OUT    behind a fence that emptied L1 of what they stored

The last two are kept only if the result of some atomic is used.
"""

from __future__ import annotations

from xesim.engine.vm import steps
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.knowledge import EPOCH_BYTES, arena_at, merge
from xesim.engine.vm.primitives import WORD, Record, accessor, copy, fill, read32, read64, write32, write64
from xesim.engine.vm.state import BARRIER_BYTES, BARRIERS, STALE, Group, Machine, Thread
from xesim.engine.vm.vectors import EPOCHS_AT_ONCE, raise_epochs

ROWS = 5
SYNCED, SLM_FENCED, GLOBAL_FENCED, RELEASED, WRITTEN_OUT = range(ROWS)
ROWS_WITHIN_A_GROUP = 3

GATHERING, RELEASED_PHASE = range(2)
"""A barrier's clocks: of those who have arrived in this phase, and of all who did in the last."""


class Clock(Record):
    """Before the rows comes knowledge of other groups."""

    heard: int
    """All that atomics have handed over."""
    relayed: int
    """As much of it as lies behind a fence that reaches other groups, and so can be handed on."""
    refreshed: int
    """As much of it as lies behind a fence that dropped L1's lines."""


clock_at = accessor(Clock)
HEADER_BYTES = Clock.SIZE
_JOINED_BYTES = EPOCHS_AT_ONCE * EPOCH_BYTES
"""The rows are padded with zeros to a multiple of this."""


@inlined
def clock_bytes(machine: Machine) -> int:
    return HEADER_BYTES + (machine.clock_rows * machine.threads * EPOCH_BYTES + _JOINED_BYTES - 1 & -_JOINED_BYTES)


@inlined
def row_of(machine: Machine, clock: int, row: int) -> int:
    return clock + HEADER_BYTES + row * machine.threads * EPOCH_BYTES


@inlined
def barrier_clock(machine: Machine, group: Group, index: int, which: int) -> int:
    return group.barriers + BARRIERS * BARRIER_BYTES + (2 * index + which) * clock_bytes(machine)


@inlined
def start(machine: Machine, thread: Thread) -> None:
    thread.epoch = thread.slm_snapshot = thread.global_snapshot = thread.has_news = thread.release = 0
    thread.last_sync = thread.last_record = -1
    thread.has_unfenced_slm = 0
    fill(thread.clock, 0, clock_bytes(machine))


@inlined
def _note_own(machine: Machine, thread: Thread, row: int) -> None:
    write32(row_of(machine, thread.clock, row) + thread.id * EPOCH_BYTES, thread.epoch)


@inlined
def tick(machine: Machine, thread: Thread) -> None:
    """Notes in the thread's own clock that its accesses so far are over."""
    thread.epoch += 1
    thread.has_news = 1
    _note_own(machine, thread, SYNCED)


@compiled
def fence(machine: Machine, thread: Thread, effects: int) -> None:
    """Within its group a fence covers the thread's own accesses. Beyond, it covers all that the thread knows of."""
    tick(machine, thread)
    if effects & steps.COMPLETES_SLM:
        _note_own(machine, thread, SLM_FENCED)
        thread.has_unfenced_slm = 0
    if effects & steps.COMPLETES_GLOBAL:
        _note_own(machine, thread, GLOBAL_FENCED)
    if not (machine.arena and effects & (steps.RELEASES | steps.WRITES_OUT | steps.DROPS_LINES)):
        return
    clock, synced = clock_at(thread.clock), row_of(machine, thread.clock, SYNCED)
    if effects & steps.RELEASES:
        copy(row_of(machine, thread.clock, RELEASED), synced, machine.threads * EPOCH_BYTES)
        clock.relayed = clock.heard
    if effects & steps.WRITES_OUT:
        copy(row_of(machine, thread.clock, WRITTEN_OUT), synced, machine.threads * EPOCH_BYTES)
    if effects & steps.DROPS_LINES:
        clock.refreshed = clock.heard
    thread.release = thread.global_snapshot = STALE


@compiled
def join(machine: Machine, target: int, source: int) -> None:
    at, end = HEADER_BYTES, clock_bytes(machine)
    while at < end:
        raise_epochs(target + at, source + at)
        at += _JOINED_BYTES
    for at in range(0, HEADER_BYTES if machine.arena else 0, WORD):
        write64(target + at, merge(arena_at(machine.arena), read64(target + at), read64(source + at)))


@compiled
def would_add(machine: Machine, target: int, source: int) -> bool:
    """Whether `join` would change the target."""
    adds = False
    for index in range(machine.clock_rows * machine.threads):
        adds |= read32(target + HEADER_BYTES + index * EPOCH_BYTES) < read32(
            source + HEADER_BYTES + index * EPOCH_BYTES
        )
    for at in range(0, HEADER_BYTES, WORD):
        adds = adds or merge(arena_at(machine.arena), read64(target + at), read64(source + at)) != read64(target + at)
    return adds


@inlined
def learnt(thread: Thread, site: int) -> None:
    thread.slm_snapshot = thread.global_snapshot = thread.release = STALE
    thread.last_sync, thread.has_news = site, 1


@compiled
def knows(machine: Machine, thread: Thread, clock: int) -> bool:
    """Whether all that a clock has seen is certain to be over when this thread goes on."""
    own, other, behind = row_of(machine, thread.clock, SYNCED), row_of(machine, clock, SYNCED), 0
    for index in range(machine.threads):
        behind |= read32(own + index * EPOCH_BYTES) < read32(other + index * EPOCH_BYTES)
    return behind == 0
