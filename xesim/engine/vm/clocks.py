"""Happens-before within a work-group, as vector clocks. Only barriers move them: atomics order nothing."""

from __future__ import annotations

from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.primitives import fill, read32, write32
from xesim.engine.vm.state import (
    BARRIER_BYTES,
    CLOCK_PARTS,
    EPOCH_BYTES,
    STALE,
    SYNCED,
    Group,
    Machine,
    Thread,
)
from xesim.hardware.arch import NAMED_BARRIERS

GATHERING, RELEASED = range(2)
"""A named barrier's clocks: of those who have arrived in this phase, and of all who did in the last."""


@inlined
def clock_bytes(machine: Machine) -> int:
    return CLOCK_PARTS * machine.threads * EPOCH_BYTES


@inlined
def barrier_clock(machine: Machine, group: Group, index: int, which: int) -> int:
    return group.barriers + NAMED_BARRIERS * BARRIER_BYTES + (2 * index + which) * clock_bytes(machine)


@inlined
def start(machine: Machine, thread: Thread) -> None:
    thread.epoch = thread.slm_snapshot = thread.global_snapshot = 0
    thread.last_sync = thread.last_site = thread.last_record = -1
    fill(thread.clock, 0, clock_bytes(machine))


@inlined
def tick(machine: Machine, thread: Thread, part: int) -> None:
    """Notes in the thread's own clock that its accesses so far are over, or fenced."""
    thread.epoch += 1
    write32(thread.clock + (part * machine.threads + thread.id) * EPOCH_BYTES, thread.epoch)


@compiled
def join(machine: Machine, target: int, source: int) -> None:
    for index in range(CLOCK_PARTS * machine.threads):
        at = index * EPOCH_BYTES
        write32(target + at, max(read32(target + at), read32(source + at)))


@inlined
def learnt(thread: Thread, site: int) -> None:
    thread.slm_snapshot = thread.global_snapshot = STALE
    thread.last_sync = site


@compiled
def knows(machine: Machine, thread: Thread, clock: int) -> bool:
    """Whether all that a clock has seen is certain to be over when this thread goes on."""
    behind = 0
    for index in range(SYNCED * machine.threads, (SYNCED + 1) * machine.threads):
        behind |= read32(thread.clock + index * EPOCH_BYTES) < read32(clock + index * EPOCH_BYTES)
    return behind == 0
