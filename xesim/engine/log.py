"""What a run leaves behind, as plain facts. `xesim.analysis` puts them into words."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence

import attrs
import numpy as np

from xesim.engine.assembly.encode import Site
from xesim.engine.assembly.observe import Follow
from xesim.engine.assembly.shadows import Sources
from xesim.engine.grid import Grid
from xesim.engine.handovers import Chain, Chains
from xesim.engine.ledgers import TOUCH, Placement, split
from xesim.engine.memory import HostMemory
from xesim.engine.search import Search
from xesim.engine.stalls import Deadlock, Stall
from xesim.engine.tallies import Fault, TallyTable
from xesim.engine.team import Team
from xesim.engine.vm import order, state
from xesim.engine.vm.primitives import WORD
from xesim.engine.worker import Worker
from xesim.hardware.dtypes import Array
from xesim.hardware.layouts import round_up
from xesim.ir import operations as ops
from xesim.ir.program import Instruction, Origin, Program
from xesim.ir.values import Buffer, Value

_NO_TOUCHES = np.empty(0, TOUCH)


@attrs.frozen
class Binding:
    """A buffer and its memory. SLM has an array of the right shape that stands for every group's."""

    buffer: Buffer
    memory: HostMemory
    address: int
    """Virtual."""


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


@attrs.frozen(eq=False)
class Launch:
    """What was run, but for its arrays."""

    program: Program
    parameters: Sequence[Array]
    grid: Grid


@attrs.define
class Log:
    bindings: dict[int, Binding] = attrs.Factory(dict)
    """By the buffer's index."""
    sites: MutableMapping[int, Site] = attrs.Factory(dict)
    _unread_visits: list[tuple[TallyTable, Array]] = attrs.Factory(list)
    _unread_faults: list[tuple[TallyTable, Array]] = attrs.Factory(list)
    _visits: dict[tuple[ops.Operation, Origin], Fault] = attrs.Factory(dict)
    _faults: list[Fault] = attrs.Factory(list)
    deadlocks: list[Deadlock] = attrs.Factory(list)
    deadlock_count: int = 0
    chunks: list[Array] = attrs.Factory(list)
    is_cut: bool = False
    """Whether entries were left out for lack of room."""
    sources: Sources = attrs.Factory(Sources)
    _records: Array = _NO_TOUCHES
    _tables: Sequence[Array] = ()
    """What records of listed lanes point into."""
    placements: Sequence[Placement] = ()
    is_incomplete: bool = False
    """Whether accesses were left out for lack of room."""
    races: list[Array] = attrs.Factory(list)
    chains: dict[int, Chain] = attrs.Factory(dict)
    """For the races that look like a hand-over, by their index."""
    witnesses: dict[int, Array] = attrs.Factory(dict)
    """For the stale reads: the load that may have brought the line in."""
    stall: Stall | None = None
    launch: Launch | None = None
    """None in immediate mode and under `debug=True`."""
    has_waited: bool = False
    """Whether a group had to wait for another."""

    @property
    def visits(self) -> dict[tuple[ops.Operation, Origin], Fault]:
        """How often each message, barrier, probe or print was reached, and by whom first."""
        while self._unread_visits:
            table, tallies = self._unread_visits.pop(0)
            for visit in table.read(tallies, visits=True):
                self._visit(visit)
        return self._visits

    def visits_unless(self, is_dull: Callable[[TallyTable], bool]) -> Iterable[Fault]:
        """Saves reading them, if nothing in the code is of interest."""
        is_needless = not self._visits and all(is_dull(table) for table, _ in self._unread_visits)
        return () if is_needless else self.visits.values()

    @property
    def faults(self) -> list[Fault]:
        while self._unread_faults:
            table, tallies = self._unread_faults.pop(0)
            self._faults += table.read(tallies, visits=False)
        return self._faults

    @property
    def touches(self) -> Array:
        """The accesses to arrays that are written, in an order in which they could have happened."""
        self._records = split(self._records)
        return self._records

    def add_tallies(self, table: TallyTable, tallies: Array) -> None:
        """They are read when they are first needed, which for an unchecked run may be never."""
        self._unread_visits.append((table, tallies))
        self._unread_faults.append((table, tallies))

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
        if worker.sweep:
            self.races += worker.sweep.races
            self.is_incomplete |= bool(worker.sweep.header.is_full)

    def add_ledgers(self, team: Team, placements: Sequence[Placement]) -> None:
        """Takes the workers' accesses to global memory, and finds the races among them."""
        search = Search(team.ledgers, team.grid.thread_count, team.model.arena, has_turns=team.rounds is not None)
        domains = {
            each.domain: (self.bindings[index].address - each.offset, each.domain_bytes)
            for index, each in enumerate(placements)
            if each.domain
        }
        races = search.find_races(domains)
        chains = Chains(search.touches, self._is_wide_fence) if races and team.arena else None
        for index, race in enumerate(races if chains else (), len(self.races)):
            earlier, later, witness = (search.index_of(race[each]) for each in ("earlier_at", "later_at", "witness_at"))
            is_ordered = race["verdict"] not in (order.UNORDERED, order.UNFENCED)
            if chains and (chain := chains.find(earlier, later, is_ordered=is_ordered)):
                self.chains[index] = chain
            self.witnesses[index] = search.touches[witness].copy()
        self.races += races
        self._records, self.placements = search.touches, placements
        self._tables = [table for each in team.ledgers for table in each.tables]
        ledgers = *team.ledgers, *team.slots.slm_ledgers.values()
        self.is_incomplete |= search.is_incomplete or any(each.header.closed for each in ledgers)

    def _is_wide_fence(self, site: int) -> bool:
        op = self.sites[site].instruction.op
        return isinstance(op, ops.Fence) and op.scope.reaches_other_groups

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
        return sorted(self._entries(kind), key=lambda entry: (entry.group, entry.order))

    def _entries(self, kind: type[ops.Operation]) -> Iterator[Entry]:
        for chunk in self.chunks:
            words, start = chunk.view(np.int64), 0
            while start < chunk.size:
                size, site, group, thread, order = words[start // WORD : (start + state.ENTRY_BYTES) // WORD].tolist()
                if isinstance((instruction := self.sites[site].instruction).op, kind):
                    yield Entry(instruction, group, thread, order, chunk[start + state.ENTRY_BYTES : start + size])
                start += size
