"""Runs instructions one at a time, for immediate mode, on the machine that runs whole programs.

A value's elements are in its own array, so a thread has no frame and its operands are plain addresses.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from xesim.engine.assembly.encode import Encoder, Site
from xesim.engine.assembly.expand import Options, expand
from xesim.engine.grid import Grid
from xesim.engine.log import TALLY, Binding, Log
from xesim.engine.memory import address_of, describe_slm
from xesim.engine.vm import state, steps
from xesim.engine.worker import Queue, Worker
from xesim.hardware.choices import MemSpace
from xesim.ir import operations as ops
from xesim.ir.program import Instruction
from xesim.ir.values import Buffer, Value

_FUEL = 1 << 60
_MESSAGE_FUEL = state.THREAD_FUEL // 50
"""Python's loops are not seen here, so messages burn the fuel that makes a polling thread yield."""
_MAX_BUFFERS = 1024
_MAX_RESIDENT_THREADS = 1024


def _place(value: Value) -> int:
    if value.data is None:
        value.data = np.empty(value.size, value.dtype.dtype)
    return address_of(value.data)


class Stepper:
    """The machine picks a thread, and that thread's Python gives it the next instruction."""

    def __init__(self, grid: Grid, slm_bytes: int) -> None:
        self.worker = Worker(Queue(grid), slm_bytes=slm_bytes)
        self.bindings: dict[int, Binding] = {}
        self._waits: dict[int, Site] = {}
        self._next_site = 0
        self._buffers = np.zeros(_MAX_BUFFERS, state.Memory.numpy_dtype())
        encoder = Encoder(_place)
        encoder.step(steps.Step, steps.HOST)
        self._idle = encoder.finish()
        machine = self.worker.machine
        machine.buffers, machine.entry = address_of(self._buffers), address_of(self._idle)
        machine.max_slots = max(_MAX_RESIDENT_THREADS // grid.thread_count, 2)

    def bind(self, binding: Binding) -> None:
        buffer: Buffer = binding.buffer
        if buffer.index >= _MAX_BUFFERS:
            raise ValueError(f"debug=True takes at most {_MAX_BUFFERS} arrays and SLM allocations")
        record = state.Memory.at(self.worker.machine.buffers + buffer.index * state.MEMORY_BYTES)
        if buffer.space is MemSpace.local and buffer.memory is None:
            describe_slm(buffer, record)
        else:
            binding.memory.describe(record)
        self.bindings[buffer.index] = binding

    def advance(self) -> tuple[int, int] | None:
        """Runs until a thread needs its next instruction, and gives its (group, thread). None ends the launch."""
        if self.worker.run(_FUEL) == state.FINISHED:
            return None
        group = self.worker.group
        return group.id, group.cursor

    def run(self, instruction: Instruction, options: Options, await_turn: Callable[[], None]) -> Log | None:
        """Gives an instruction to the current thread, and returns what it left, if anything.

        `await_turn` must advance the machine until that thread is current again.
        """
        encoder = Encoder(_place, first_site=self._next_site, specialise=False)
        expanded = expand(instruction, options)
        if isinstance(instruction.op, ops.Send):
            encoder.step(steps.Jump, steps.JUMP, distance=steps.Jump.SIZE, fuel=_MESSAGE_FUEL)
        for each in expanded:
            encoder.instruction(each)
        encoder.step(steps.Step, steps.HOST)
        sites = dict(enumerate(encoder.sites, self._next_site))
        self._next_site += len(sites)
        code, tallies = encoder.finish(), np.zeros(encoder.tallies, TALLY) if sites else None
        if tallies is not None:
            encoder.relocate_tallies(code, address_of(tallies))
        worker = self.worker
        worker.largest_entry = max(worker.largest_entry, encoder.largest_entry)
        thread = worker.thread(worker.group, worker.group.cursor)
        thread.pc = address_of(code)
        self._waits |= sites
        await_turn()
        for site in sites:
            del self._waits[site]
        if tallies is None:
            return None
        log = Log(dict(self.bindings), sites, chunks=worker.take_log())
        log.add_tallies(encoder.sites, tallies)
        return log

    def deadlocks(self) -> Log:
        """A log of the groups that have been abandoned."""
        worker = self.worker
        return Log(self.bindings, self._waits, deadlocks=worker.deadlocks, deadlock_count=worker.deadlock_count)
