"""One machine, driven from Python."""

from __future__ import annotations

import ctypes

import numpy as np

from xesim.engine.ledgers import Sweep
from xesim.engine.memory import address_of
from xesim.engine.stalls import Deadlock, Waiter
from xesim.engine.team import Team
from xesim.engine.vm import entry, lanes, ledger, state
from xesim.hardware.dtypes import Array
from xesim.limits import MAX_LOG_BYTES

_DEADLOCKS_DESCRIBED = 16
_FIRST_LOG_BYTES = 1 << 16
_NO_CHUNK = np.empty(0, np.uint8)


class Worker:
    """In rounds, one worker of a team must be its leader."""

    def __init__(self, team: Team, *, is_leader: bool = True) -> None:
        self._team, self._resume = team, entry.get_resume()
        self._command = entry.RUN_ALONE if team.rounds is None else entry.LEAD if is_leader else entry.ASSIST
        self._log_chunk = _NO_CHUNK
        self._log_chunks: list[Array] = []
        self.largest_entry = 0
        self.deadlocks: list[Deadlock] = []
        self.deadlock_count = 0

        self.machine, self._address = state.Machine.new()
        machine = self.machine
        ctypes.memmove(self._address, team.model_address, state.Machine.SIZE)
        self._flight, machine.flight = state.Flight.new()
        self._pattern = np.zeros(lanes.PATTERN_BYTES, np.uint8)
        machine.pattern = address_of(self._pattern)
        self._ledger = team.new_ledger()
        has_slm_races = machine.checking and machine.slm_bytes
        self.sweep = Sweep(machine.threads, machine.arena, machine.slm_bytes) if has_slm_races else None
        machine.ledger, machine.sweep = self._ledger.address, self.sweep.address if self.sweep else 0
        self.budget = team.new_budget() if team.rounds is None else team.budget
        machine.budget = ctypes.addressof(self.budget)  # type: ignore[arg-type]
        if team.rounds is None:
            machine.current = team.slots.add()

    def run(self, fuel: int) -> int:
        """Runs until FINISHED, PAUSED for lack of fuel, IDLE, STUCK, OVER_LIMIT or HOST_TURN."""
        self.machine.fuel = fuel
        while True:
            status = self._resume(self._address, self._command)
            if status == state.CROWDED:
                self._team.add_free_slot()
            elif status == state.LOG_FULL:
                self._extend_log()
            elif status == state.LEDGER_FULL:
                self._extend_ledgers()
            elif status == state.DEADLOCKED:
                self._note_deadlock()
            else:
                return status

    @property
    def group(self) -> state.Group:
        """The running group."""
        return state.Group.at(self.machine.current)

    def abandon(self, group: state.Group) -> None:
        """Ends a group where it stands, with what it did to SLM checked."""
        self.machine.current = ctypes.addressof(group)  # type: ignore[arg-type]
        if self.sweep:
            self._resume(self._address, entry.SWEEP_SLM)
        group.live = group.free_count = group.frames_used = 0

    def take_log(self) -> list[Array]:
        """The entries so far, in chunks, which the worker forgets."""
        self._close_chunk()
        chunks, self._log_chunks, self._team.log_bytes = self._log_chunks, [], 0
        return chunks

    def _extend_ledgers(self) -> None:
        """Only the leader writes to the ledger of the rounds, which is the team's first."""
        team = self._team
        shared = team.ledgers[0] if self._command == entry.LEAD else None
        for each in (self._ledger, shared, team.slots.slm_ledgers.get(self.machine.current)):
            if each and each.header.wanted:
                each.make_room(ledger.snapshot_bytes.py_func(self.machine) + ledger.TABLE_BYTES)  # type: ignore[attr-defined]

    def _close_chunk(self) -> None:
        used = self._log_chunk.size - (self.machine.log_end - self.machine.log_cursor)
        if used:
            self._log_chunks.append(self._log_chunk[:used])
            self._log_chunk = self._log_chunk[used:]

    def _extend_log(self) -> None:
        self._close_chunk()
        if self._team.log_bytes >= MAX_LOG_BYTES:
            self.machine.log_closed = 1
            return
        self._log_chunk = np.empty(max(_FIRST_LOG_BYTES, self.largest_entry, self._team.log_bytes // 16), np.uint8)
        self._team.log_bytes += self._log_chunk.size
        self.machine.log_cursor = address_of(self._log_chunk)
        self.machine.log_end = self.machine.log_cursor + self._log_chunk.size

    def _note_deadlock(self) -> None:
        """The lowest groups are the ones described, in whatever order they come."""
        group = self.group
        self.deadlock_count += 1
        if len(self.deadlocks) < _DEADLOCKS_DESCRIBED or group.id < self.deadlocks[-1].group:
            threads = list(self._team.slots.threads_of(group))
            waiters = tuple(Waiter.of(group, thread) for thread in threads if thread.state != state.EXITED)
            exited = tuple(thread.id for thread in threads if thread.state == state.EXITED)
            deadlocks = sorted([*self.deadlocks, Deadlock(group.id, waiters, exited)], key=lambda each: each.group)
            self.deadlocks = deadlocks[:_DEADLOCKS_DESCRIBED]
        self.abandon(group)
