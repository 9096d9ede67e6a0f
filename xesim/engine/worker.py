"""One machine and the memory that it needs, driven from Python."""

from __future__ import annotations

import ctypes
import functools
import itertools
import random

import attrs
import numpy as np

from xesim.engine.grid import Grid
from xesim.engine.ledgers import Ledger, Sweep
from xesim.engine.memory import address_of
from xesim.engine.vm import state
from xesim.engine.vm.entry import RUN, get_resume
from xesim.engine.vm.primitives import WORD
from xesim.hardware.arch import CACHE_LINE_BYTES, NAMED_BARRIERS
from xesim.hardware.dtypes import Array
from xesim.hardware.findings import Party
from xesim.hardware.layouts import round_up
from xesim.limits import LEDGER_BYTES, MAX_LOG_BYTES

_RESIDENT_BYTES = 1 << 28
"""How much memory one worker gives to groups that are set aside."""
_SEEDED_RESIDENTS = 4
_DEADLOCKS_DESCRIBED = 16
_FIRST_LOG_BYTES = 1 << 16
_NO_CHUNK = np.empty(0, np.uint8)


@attrs.frozen
class Waiter:
    """A thread that waits for ever."""

    thread: int
    site: int
    barrier: int | None
    """The id of a named barrier, and its (arrived, declared) counts."""
    producers: tuple[int, int] = (0, 0)
    consumers: tuple[int, int] = (0, 0)
    has_arrived: bool = True


@attrs.frozen
class Deadlock:
    group: int
    waiters: tuple[Waiter, ...]
    exited: tuple[int, ...]


@attrs.frozen
class Stall:
    """A thread that repeats itself for ever, and the last memory that it touched, if any."""

    where: Party
    groups: int
    site: int
    buffer: int
    offset: int


class Queue:
    """The work-groups of a launch, which workers take in turn."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.order = grid.group_order()
        self.count = grid.group_count
        self.tickets = ctypes.c_int64()
        self.log_bytes = 0
        """What all workers hold."""


class Worker:
    def __init__(
        self,
        queue: Queue,
        *,
        slm_bytes: int,
        checked: bool,
        ledger_bytes: int = 0,
        frame_bytes: int = 0,
        preset: bytes = b"",
    ) -> None:
        self._queue, self._preset = queue, ctypes.create_string_buffer(preset)
        self._resume = get_resume()
        self._kept: list[Array] = []
        self._log_chunk = _NO_CHUNK
        self._log_chunks: list[Array] = []
        self.largest_entry = 0
        self.deadlocks: list[Deadlock] = []
        self.deadlock_count = 0
        self.groups: list[state.Group] = []

        grid = queue.grid
        self.machine, self._address = state.Machine.new()
        machine = self.machine
        machine.threads, machine.frame_bytes, machine.slm_bytes = grid.thread_count, frame_bytes, slm_bytes
        machine.checking, machine.preset, machine.preset_bytes = checked, ctypes.addressof(self._preset), len(preset)
        self._flight, machine.flight = state.Flight.new()
        self.ledger = Ledger(LEDGER_BYTES + ledger_bytes)
        self._slm_ledgers: dict[int, Ledger] = {}
        self.sweep = Sweep(machine.threads, slm_bytes) if checked and slm_bytes else None
        machine.ledger, machine.sweep = self.ledger.address, self.sweep.address if self.sweep else 0
        machine.range_y, machine.range_z = (1, 1, *grid.groups)[-2:]
        machine.threads_y, machine.threads_z = (1, 1, *grid.threads)[-2:]
        machine.tickets, machine.group_count = ctypes.addressof(queue.tickets), queue.count
        machine.group_order = 0 if queue.order is None else address_of(queue.order)
        machine.max_slots = max(_RESIDENT_BYTES // (machine.threads * (frame_bytes + 2048) + 2 * slm_bytes + 65536), 2)
        if grid.schedule is not None:
            machine.random = random.Random(grid.schedule).randrange(1, 0x7FFFFFFF)
        for _ in range(min(_SEEDED_RESIDENTS, grid.group_count) if machine.random else 0):
            self._add_slot()
        if not machine.slots:
            self._add_slot()

    def run(self, fuel: int) -> int:
        """Runs until FINISHED, PAUSED for lack of fuel, STUCK or HOST_TURN."""
        self.machine.fuel = fuel
        while True:
            status = self._resume(self._address, RUN)
            if status == state.CROWDED:
                self._add_slot()
            elif status == state.LOG_FULL:
                self._extend_log()
            elif status == state.LEDGER_FULL:
                self._extend_ledgers()
            elif status == state.DEADLOCKED:
                self._abandon_group()
            else:
                return status

    @property
    def group(self) -> state.Group:
        """The running group."""
        return state.Group.at(self.machine.current)

    def thread(self, group: state.Group, index: int) -> state.Thread:
        return state.Thread.at(group.threads + index * state.THREAD_BYTES)

    @property
    def has_closed_a_ledger(self) -> bool:
        return any(each.header.closed for each in (self.ledger, *self._slm_ledgers.values()))

    def forget_being_stuck(self) -> None:
        """Another worker may have changed memory."""
        self.machine.version += 1
        self.machine.stuck_groups = 0

    def _extend_ledgers(self) -> None:
        for ledger in (self.ledger, self._slm_ledgers[self.machine.current]):
            if ledger.header.wanted:
                ledger.make_room((1 + 2 * self.machine.threads) * state.EPOCH_BYTES)

    def take_log(self) -> list[Array]:
        """The entries so far, in chunks, which the worker forgets."""
        self._close_chunk()
        chunks, self._log_chunks, self._queue.log_bytes = self._log_chunks, [], 0
        return chunks

    def _add_slot(self) -> None:
        """Makes room for one more resident group, which runs next."""
        machine = self.machine
        zeroed, size, parts = _slot_layout(machine.threads, machine.frame_bytes, machine.slm_bytes, machine.checking)
        self._kept.append(room := np.empty(size + CACHE_LINE_BYTES, np.uint8))
        room[: zeroed + CACHE_LINE_BYTES] = 0
        address = round_up(address_of(room), CACHE_LINE_BYTES)
        group = state.Group.at(address)
        for name, start in parts:
            setattr(group, name, address + start)
        if not machine.frame_bytes:  # operands are then addresses
            group.frames = 0
        self._slm_ledgers[address] = Ledger(LEDGER_BYTES)
        group.ledger = self._slm_ledgers[address].address
        group.next = self.group.next if self.groups else address
        if self.groups:
            self.group.next = address
        self.groups.append(group)
        machine.current, machine.slots = address, len(self.groups)

    def _close_chunk(self) -> None:
        used = self._log_chunk.size - (self.machine.log_end - self.machine.log_cursor)
        if used:
            self._log_chunks.append(self._log_chunk[:used])
            self._log_chunk = self._log_chunk[used:]

    def _extend_log(self) -> None:
        self._close_chunk()
        if self._queue.log_bytes >= MAX_LOG_BYTES:
            self.machine.log_closed = 1
            return
        self._log_chunk = np.empty(max(_FIRST_LOG_BYTES, self.largest_entry, self._queue.log_bytes // 16), np.uint8)
        self._queue.log_bytes += self._log_chunk.size
        self.machine.log_cursor = address_of(self._log_chunk)
        self.machine.log_end = self.machine.log_cursor + self._log_chunk.size

    def _abandon_group(self) -> None:
        group = self.group
        self.deadlock_count += 1
        if len(self.deadlocks) < _DEADLOCKS_DESCRIBED:
            threads = [self.thread(group, index) for index in range(self.machine.threads)]
            waiters = tuple(_waiter(group, thread) for thread in threads if thread.state != state.EXITED)
            exited = tuple(thread.id for thread in threads if thread.state == state.EXITED)
            self.deadlocks.append(Deadlock(group.id, waiters, exited))
        group.live = group.free_count = group.frames_used = 0
        self.machine.busy_slots -= 1


@functools.lru_cache(maxsize=256)
def _slot_layout(
    threads: int, frame_bytes: int, slm_bytes: int, checking: int
) -> tuple[int, int, list[tuple[str, int]]]:
    """How many bytes of a slot start as zeros, its size, and where each part that the `Group` points to starts."""
    clock_bytes = state.CLOCK_PARTS * threads * state.EPOCH_BYTES * checking
    sizes = {
        "threads": threads * state.THREAD_BYTES,
        "phases": threads * NAMED_BARRIERS * WORD,
        "barriers": NAMED_BARRIERS * (state.BARRIER_BYTES + 2 * clock_bytes),
        "clocks": threads * clock_bytes,
        "free_frames": threads * WORD,
        "slm": slm_bytes << checking,
        "frames": threads * frame_bytes,
    }
    ends = list(itertools.accumulate(round_up(size, CACHE_LINE_BYTES) for size in (state.Group.SIZE, *sizes.values())))
    return ends[1], ends[-1], list(zip(sizes, ends, strict=False))


def _waiter(group: state.Group, thread: state.Thread) -> Waiter:
    if thread.state == state.AT_BARRIER:
        return Waiter(thread.id, thread.waiting_site, None)
    barrier = state.NamedBarrier.at(group.barriers + thread.waiting_id * state.BARRIER_BYTES)
    counts = (barrier.producers, barrier.wanted_producers), (barrier.consumers, barrier.wanted_consumers)
    has_arrived = ctypes.c_int64.from_address(thread.phases + WORD * thread.waiting_id).value > 0
    return Waiter(thread.id, thread.waiting_site, thread.waiting_id, *counts, has_arrived)
