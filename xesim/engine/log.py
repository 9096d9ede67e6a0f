"""What a run leaves behind, as plain facts. `xesim.analysis` puts them into words."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, MutableMapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from xesim.engine.assembly.encode import Site
from xesim.engine.assembly.observe import Follow
from xesim.engine.assembly.shadows import Disabled, Mirror, Sources, Use
from xesim.engine.ledgers import TOUCH, Ledger, Placement, find_global_races
from xesim.engine.memory import HostMemory
from xesim.engine.vm import state
from xesim.engine.vm.primitives import WORD
from xesim.engine.worker import Deadlock, Stall, Worker
from xesim.hardware.dtypes import Array
from xesim.hardware.layouts import round_up
from xesim.ir import operations as ops
from xesim.ir.program import Instruction, Origin
from xesim.ir.values import Buffer, Value

TALLY = np.dtype([*state.Tally.numpy_dtype().descr, ("values", np.int64, state.TALLY_VALUES)])
_TALLY_WORDS, _HEADER_WORDS = state.TALLY_BYTES // WORD, state.TALLY_HEADER_BYTES // WORD
_ONLY_FAULTS = (ops.Report, Use, Disabled, Mirror)
"""The first tally of any other step counts its visits."""


@attrs.frozen
class Binding:
    """A buffer and its memory. SLM has an array of the right shape that stands for every group's."""

    buffer: Buffer
    memory: HostMemory
    address: int
    """Virtual."""


class Fault(NamedTuple):
    """The first of `count` times that one step ran, or went wrong in one way."""

    instruction: Instruction
    kind: int
    """Which of the step's tallies it is."""
    count: int  # type: ignore[assignment]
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
    order: int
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
    sites: MutableMapping[int, Site] = attrs.Factory(dict)
    _unread: list[tuple[Sequence[Site], Array]] = attrs.Factory(list)
    _visits: dict[tuple[ops.Operation, Origin], Fault] = attrs.Factory(dict)
    _faults: list[Fault] = attrs.Factory(list)
    deadlocks: list[Deadlock] = attrs.Factory(list)
    deadlock_count: int = 0
    chunks: list[Array] = attrs.Factory(list)
    is_cut: bool = False
    """Whether entries were left out for lack of room."""
    sources: Sources = attrs.Factory(Sources)
    touches: Array = attrs.Factory(lambda: np.empty(0, TOUCH))
    """The accesses to arrays that are written. Those of one group are in order."""
    placements: Sequence[Placement] = ()
    is_incomplete: bool = False
    """Whether accesses were left out for lack of room."""
    races: list[Array] = attrs.Factory(list)
    stall: Stall | None = None

    @property
    def visits(self) -> dict[tuple[ops.Operation, Origin], Fault]:
        """How often each message, barrier, probe or print was reached, and by whom first."""
        self._read_tallies()
        return self._visits

    @property
    def faults(self) -> list[Fault]:
        self._read_tallies()
        return self._faults

    def add_tallies(self, sites: Sequence[Site], tallies: Array) -> None:
        """They are read when they are first needed, which for an unchecked run may be never."""
        self._unread.append((sites, tallies))

    def _read_tallies(self) -> None:
        while self._unread:
            sites, tallies = self._unread.pop(0)
            words, at = tallies.view(np.int64).reshape(-1, _TALLY_WORDS), 0
            counted = np.flatnonzero(words[:, 0])
            rows = words[counted]
            for index, header, values in zip(
                counted.tolist(), rows[:, :_HEADER_WORDS].tolist(), rows[:, _HEADER_WORDS:], strict=True
            ):
                while index not in sites[at].tallies:
                    at += 1
                count, group, thread, order = header
                fault = Fault(
                    sites[at].instruction, index - sites[at].tallies.start, count, group, thread, order, values
                )
                if fault.kind or isinstance(fault.instruction.op, _ONLY_FAULTS):
                    self._faults.append(fault)
                else:
                    self._visit(fault)

    def _visit(self, visit: Fault) -> None:
        key = visit.instruction.op, visit.instruction.origin
        if isinstance(key[0], Follow):
            return
        if (earlier := self._visits.setdefault(key, visit)) is not visit:
            first, later = sorted((earlier, visit), key=lambda each: (each.group, each.order))
            self._visits[key] = first._replace(count=first.count + later.count, values=first.values + later.values)

    def add_worker(self, worker: Worker) -> None:
        self.chunks += worker.take_log()
        self.deadlocks += worker.deadlocks
        self.deadlock_count += worker.deadlock_count
        self.is_cut |= bool(worker.machine.log_closed)
        self.is_incomplete |= worker.has_closed_a_ledger
        self.races += worker.sweep.races if worker.sweep else []

    def add_ledgers(self, ledgers: Sequence[Ledger], placements: Sequence[Placement], threads: int) -> None:
        """Takes the workers' accesses to global memory, and finds the races among them."""
        parts = [each.touches for each in ledgers]
        self.touches = (
            parts[0] if len(parts) == 1 else np.concatenate([each.view(np.uint8) for each in parts]).view(TOUCH)
        )
        self.placements = placements
        grain = functools.reduce(operator.or_, (each.header.grain for each in ledgers))
        self.races += find_global_races(self.touches, grain, placements, threads)

    def count(self, kind: type[ops.Operation]) -> int:
        """How often such operations ran."""
        return sum(visit.count for (op, _), visit in self.visits.items() if isinstance(op, kind))

    def extend(self, later: Log) -> None:
        """Adds what one instruction of immediate mode left."""
        self._faults += later.faults
        self.chunks += later.chunks
        for visit in later.visits.values():
            self._visit(visit)

    def entries(self, kind: type[ops.Operation]) -> list[Entry]:
        """Those of one operation, group by group, and within a group in the order that they happened."""
        if not self.chunks or (kind is not Follow and not self.count(kind)):
            return []
        return sorted(self._entries(kind), key=lambda entry: entry.group)

    def _entries(self, kind: type[ops.Operation]) -> Iterator[Entry]:
        for chunk in self.chunks:
            words, start = chunk.view(np.int64), 0
            while start < chunk.size:
                size, site, group, thread, order = words[start // WORD : (start + state.ENTRY_BYTES) // WORD].tolist()
                if isinstance((instruction := self.sites[site].instruction).op, kind):
                    yield Entry(instruction, group, thread, order, chunk[start + state.ENTRY_BYTES : start + size])
                start += size
