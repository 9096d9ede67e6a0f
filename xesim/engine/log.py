"""What a run leaves behind, as plain facts. `xesim.analysis` puts them into words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from xesim.engine.assembly.encode import Site
from xesim.engine.memory import HostMemory
from xesim.engine.vm import state
from xesim.engine.vm.primitives import WORD
from xesim.engine.worker import Deadlock
from xesim.hardware.dtypes import Array
from xesim.hardware.layouts import round_up
from xesim.ir import operations as ops
from xesim.ir.program import Instruction, Origin
from xesim.ir.values import Buffer, Value

TALLY = np.dtype([*state.Tally.numpy_dtype().descr, ("values", np.int64, state.TALLY_VALUES)])


@attrs.frozen
class Binding:
    """A buffer and its memory. SLM has an array of the right shape that stands for every group's."""

    buffer: Buffer
    memory: HostMemory
    address: int
    """Virtual."""


@attrs.frozen
class Fault:
    """The first of `count` times that one step went wrong in one way."""

    instruction: Instruction
    kind: int
    """Which of the step's tallies it is."""
    count: int
    group: int
    thread: int
    order: int
    values: Array


@attrs.frozen
class Entry:
    """The operands of a probe, a print or a traced message."""

    instruction: Instruction
    group: int
    thread: int
    raw: Array

    @property
    def values(self) -> list[Array]:
        return unpack(self.raw, self.instruction.operands)


def unpack(raw: Array, values: Sequence[Value]) -> list[Array]:
    """The values of a note, which the machine lays out on word boundaries."""
    arrays, start, raw = [], 0, raw.view(np.uint8)
    for value in values:
        arrays.append(raw[start : start + value.nbytes].view(value.dtype.dtype))
        start += round_up(value.nbytes, WORD)
    return arrays


@attrs.define
class Log:
    bindings: dict[int, Binding] = attrs.Factory(dict)
    """By the buffer's index."""
    sites: dict[int, Site] = attrs.Factory(dict)
    visits: Counter[tuple[ops.Operation, Origin]] = attrs.Factory(Counter)
    """How often each message was sent, and each probe or print reached."""
    faults: list[Fault] = attrs.Factory(list)
    deadlocks: list[Deadlock] = attrs.Factory(list)
    deadlock_count: int = 0
    chunks: list[Array] = attrs.Factory(list)
    is_cut: bool = False
    """Whether entries were left out for lack of room."""

    def add_tallies(self, sites: Sequence[Site], tallies: Array) -> None:
        counts = tallies["count"].tolist()
        for site in sites:
            instruction, op = site.instruction, site.instruction.op
            faults: tuple[int, ...] = (0,)
            if not isinstance(op, ops.Report | ops.Barrier | ops.Arrive | ops.Wait):
                self.visits[op, instruction.origin] += counts[site.tally]
                faults = (state.OUTSIDE, state.IN_GAP) if isinstance(op, ops.Send) else ()
            for kind in faults:
                if counts[site.tally + kind]:
                    *header, values = tallies[site.tally + kind].item()
                    self.faults.append(Fault(instruction, kind, *header, np.array(values)))

    def extend(self, later: Log) -> None:
        self.bindings |= later.bindings
        self.sites |= later.sites if later.chunks or later.deadlocks else {}
        self.visits.update(later.visits)
        self.faults += later.faults
        self.deadlocks += later.deadlocks
        self.deadlock_count += later.deadlock_count
        self.chunks += later.chunks

    def entries(self, kind: type[ops.Operation]) -> list[Entry]:
        """Those of one operation, group by group, and within a group in the order that they happened."""
        if not any(isinstance(op, kind) for op, _ in self.visits):
            return []
        return sorted(self._entries(kind), key=lambda entry: entry.group)

    def _entries(self, kind: type[ops.Operation]) -> Iterator[Entry]:
        for chunk in self.chunks:
            words, start = chunk.view(np.int64), 0
            while start < chunk.size:
                size, site, group, thread = words[start // WORD : (start + state.ENTRY_BYTES) // WORD].tolist()
                if isinstance((instruction := self.sites[site].instruction).op, kind):
                    yield Entry(instruction, group, thread, chunk[start + state.ENTRY_BYTES : start + size])
                start += size
