"""Runs a whole launch, on as many workers as it can use."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence

import numpy as np

from xesim.engine.assembly.assemble import Executable, assemble
from xesim.engine.assembly.expand import Options
from xesim.engine.grid import Grid
from xesim.engine.log import TALLY, Binding, Log
from xesim.engine.memory import HostMemory, address_of, describe_slm
from xesim.engine.vm import state
from xesim.engine.worker import Queue, Worker
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import Array
from xesim.hardware.findings import Party
from xesim.ir import operations as ops
from xesim.ir.program import Program
from xesim.ir.values import Buffer, Value

_SOLO_FUEL = 200_000
"""A launch that ends within this never starts a second thread."""
_SLICE_FUEL = 5_000_000
"""Compiled code is deaf to Ctrl-C, so it returns to Python after this much."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `where` is the thread that was running, and `log` what had happened."""

    def __init__(self, where: Party, log: Log) -> None:
        super().__init__(f"thread {where.thread} of group {where.group} was at {where.place}: {where.source}")
        self.where = where
        self.log = log


def bind_slm(buffer: Buffer) -> Binding:
    return Binding(buffer, HostMemory(np.empty(buffer.shape, buffer.dtype.dtype)), buffer.address)


def execute(
    program: Program,
    arrays: Sequence[HostMemory],
    parameters: Mapping[Value, Array],
    grid: Grid,
    options: Options,
    workers: int,
) -> Log:
    """`arrays` are the program's first buffers, and `parameters` holds the one element of each of its scalars."""
    executable = assemble(program, options)
    launch = _Launch(program, executable, arrays, parameters, grid)
    # The order of global atomics and of a seeded schedule must not depend on timing.
    ordered = grid.schedule is not None or any(
        isinstance(op, ops.SendAtomic) and op.space is MemSpace.global_ for op in program.messages
    )
    first = launch.add_worker()
    try:
        if first.run(_SOLO_FUEL) != state.FINISHED:
            launch.finish(1 if ordered else min(workers, grid.group_count))
    except KeyboardInterrupt:
        raise Interrupted(launch.position(), launch.log()) from None
    return launch.log()


class _Launch:
    def __init__(
        self,
        program: Program,
        executable: Executable,
        arrays: Sequence[HostMemory],
        parameters: Mapping[Value, Array],
        grid: Grid,
    ) -> None:
        self._program, self._executable, self._queue = program, executable, Queue(grid)
        self._workers: list[tuple[Worker, Array]] = []
        self._failure: BaseException | None = None
        self._preset = executable.preset.copy()
        for value, start in executable.parameters.items():
            self._preset[start : start + value.nbytes] = parameters[value].view(np.uint8)
        self._buffers = np.zeros(len(program.buffers), state.Memory.numpy_dtype())
        self._bindings = {}
        table = address_of(self._buffers)
        for buffer in program.buffers:
            record = state.Memory.at(table + buffer.index * state.MEMORY_BYTES)
            if buffer.space is MemSpace.local:
                describe_slm(buffer, record)
                self._bindings[buffer.index] = bind_slm(buffer)
            else:
                arrays[buffer.index].describe(record)
                self._bindings[buffer.index] = Binding(buffer, arrays[buffer.index], arrays[buffer.index].address)

    def add_worker(self) -> Worker:
        executable = self._executable
        slm_bytes, tallies = self._program.slm_bytes, np.zeros(executable.tallies, TALLY)
        worker = Worker(self._queue, slm_bytes=slm_bytes, frame_bytes=executable.frame_bytes, preset=self._preset)
        worker.largest_entry = executable.largest_entry
        machine = worker.machine
        machine.buffers, machine.tallies = address_of(self._buffers), address_of(tallies)
        machine.entry = address_of(executable.code)
        self._workers.append((worker, tallies))
        return worker

    def finish(self, workers: int) -> None:
        """The calling thread is the first worker. No other outlives this call, since they use the arrays."""
        helpers = [threading.Thread(target=self._work, args=(self.add_worker(),)) for _ in range(workers - 1)]
        try:
            for helper in helpers:
                helper.start()
            self._work(self._workers[0][0])
            for helper in helpers:
                helper.join()
        except BaseException as failure:
            self._failure = failure
            for helper in filter(threading.Thread.is_alive, helpers):
                helper.join()
        if self._failure:
            raise self._failure

    def _work(self, worker: Worker) -> None:
        try:
            while not self._failure and worker.run(_SLICE_FUEL) != state.FINISHED:
                pass
        except BaseException as failure:
            self._failure = failure

    def position(self) -> Party:
        """A thread that had not finished."""
        for worker, _ in self._workers:
            for group in (worker.group, *worker.groups):
                for index in range(worker.machine.threads if group.live else 0):
                    if (thread := worker.thread(group, index)).state == state.READY:
                        origin = self._executable.origin_at(thread.pc - worker.machine.entry)
                        return Party(origin.file, origin.line, index, group.id)
        origin = self._executable.origin_at(0)
        return Party(origin.file, origin.line, 0, self._workers[0][0].group.id)

    def log(self) -> Log:
        log = Log(self._bindings, dict(enumerate(self._executable.sites)))
        for worker, tallies in self._workers:
            log.add_tallies(self._executable.sites, tallies)
            log.chunks += worker.take_log()
            log.deadlocks += worker.deadlocks
            log.deadlock_count += worker.deadlock_count
            log.is_cut |= bool(worker.machine.log_closed)
        return log
