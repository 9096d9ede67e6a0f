"""The short way for a gather, scatter or atomic whose enabled lanes all lie inside their buffer, in any pattern."""

from __future__ import annotations

from xesim.engine.vm import state, steps
from xesim.engine.vm.atomics import update
from xesim.engine.vm.bounds import FAR, begin_flight, clamp, host_of, memory_of, note_read, wrapped
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.inspection import alignment_mask, count_rows, inspect, traffic_of
from xesim.engine.vm.ledger import LISTED_LANES, PLACE_BYTES, TABLE_BYTES, enter, has_room, is_kept, ledger_of
from xesim.engine.vm.plain import is_all_zero, look_ahead
from xesim.engine.vm.primitives import WORD, Record, accessor, address_of, copy, fill, read8, read64, write32
from xesim.engine.vm.registers import move_listed
from xesim.engine.vm.state import Group, Machine, Memory, Thread, flight_at
from xesim.hardware.dtypes import POISON

_LONGEST_SPAN = 1 << 31
_SCANNED_SPAN = 512
"""Looking at this many shadow bytes in a row is quicker than picking those of each lane."""


class Pattern(Record):
    """Where the enabled lanes of a message go. A table follows: each lane's distance from `start`, or else -1."""

    count: int
    """How many are enabled; or 0 if the message must go the long way."""
    first: int
    """The first that is."""
    start: int
    span: int
    """The lowest offset in the buffer, and the distance to the highest."""
    pitch: int
    """If the enabled lanes are neighbours and rise evenly without overlapping, by how much; otherwise 0."""
    grain: int
    """All the distances, or-ed together."""


_pattern_at = accessor(Pattern)
_TABLE = Pattern.SIZE
PATTERN_BYTES = _TABLE + TABLE_BYTES


@compiled
def send_lanes(machine: Machine, group: Group, thread: Thread, pc: int) -> bool:
    """Says whether it could. The message for SLM's shadow follows its own at once, and so has the same pattern."""
    step, frame, pattern = steps.lanes_at(pc), thread.frame, _pattern_at(machine.pattern)
    memory, is_real = memory_of(machine, frame, pc), step.mode == steps.REAL
    if is_real or not memory.in_slm:
        _survey(pattern, memory, step, frame)
    if not pattern.count or (group.is_quiet and step.action == steps.STORE):  # the long way notes a change
        return False
    if is_real and not _account(machine, group, thread, pc):
        return False
    if step.action == steps.PREFETCH or (is_real and steps.is_atomic(step.action)):
        return True
    host, data, unit = host_of(memory, group, step.mode) + pattern.start, frame + step.data, step.unit
    storing, reach = step.action == steps.STORE, pattern.span + unit * step.vector
    if not (is_real or storing) and reach <= _SCANNED_SPAN and is_all_zero(host, reach):
        fill(data, 0, step.data_bytes)
    else:
        if not storing and pattern.count < step.lanes:
            fill(data, POISON * is_real, step.data_bytes)
        if pattern.pitch == unit:
            run = data + pattern.first * unit
            copy(host if storing else run, run if storing else host, reach)
            look_ahead(machine, memory, pc, host, reach, 1, 0)
        else:
            for item in range(step.vector):
                registers = data + item * step.lanes * unit
                move_listed(registers, host + item * unit, machine.pattern + _TABLE, step.lanes, unit, 0, FAR, storing)
    if not steps.is_atomic(step.action):
        return True
    # An atomic on shadows changes nothing if all that it finds and brings is defined.
    brings_nothing = step.action == steps.ATOMIC_LOAD or is_all_zero(frame + step.value, step.data_bytes) != 0
    return brings_nothing and is_all_zero(data, step.data_bytes) != 0


@compiled
def _survey(pattern: Pattern, memory: Memory, step: steps.Lanes, frame: int) -> None:
    """Its loops have no branches, so that they become vector code."""
    offsets, predicates, lanes, unit = frame + step.offsets, frame + step.predicates, step.lanes, step.unit
    nbytes, table = unit * step.vector, address_of(pattern) + _TABLE
    lowest, highest = read64(offsets), read64(offsets + WORD * (lanes - 1))
    first, count, pitch, grain = 0, lanes, unit, unit * (lanes > 1)
    differences = highest - lowest - (lanes - 1) * unit | step.vector - 1
    for lane in range(0 if differences else lanes):
        differences |= read64(offsets + WORD * lane) - lowest - lane * unit | (read8(predicates + lane) == 0)
    pattern.count = 0
    if differences:
        if lanes > LISTED_LANES:
            return
        lowest, highest, first, count = FAR, -FAR, lanes, 0
        for lane in range(lanes):
            offset, is_on = read64(offsets + WORD * lane), read8(predicates + lane) != 0
            lowest, highest = min(lowest, offset if is_on else FAR), max(highest, offset if is_on else -FAR)
            first, count = min(first, lane if is_on else lanes), count + is_on
        pitch = read64(offsets + WORD * (first + 1)) - lowest if count > 1 else nbytes
        differences = grain = 0
        for lane in range(lanes):
            distance, is_on = read64(offsets + WORD * lane) - lowest, read8(predicates + lane) != 0
            differences |= distance - (lane - first) * pitch | (lane >= first + count) if is_on else 0
            grain |= distance if is_on else 0
            write32(table + PLACE_BYTES * lane, distance if is_on else -1)
    start = wrapped(wrapped(clamp(read64(frame + step.offset), -FAR, FAR), step.wraps) + lowest, step.wraps)
    is_near = -FAR < lowest <= highest < FAR and highest - lowest < _LONGEST_SPAN
    if is_near and 0 <= start <= memory.size - nbytes - (highest - lowest) and not memory.gap_axes:
        pattern.count, pattern.first, pattern.start, pattern.span = count, first, start, highest - lowest
        pattern.pitch, pattern.grain = 0 if differences or pitch < nbytes else pitch, grain


@compiled
def _account(machine: Machine, group: Group, thread: Thread, pc: int) -> bool:
    """Counts, inspects and records the message, and performs it if it is an atomic.

    A compiled kernel's message is one record, whatever its pattern. Races in other kernels are told run by run, and
    hand-overs word by word, so those go the long way.
    """
    step, frame, pattern = steps.lanes_at(pc), thread.frame, _pattern_at(machine.pattern)
    memory, is_atomic = memory_of(machine, frame, pc), steps.is_atomic(step.action)
    is_recorded, is_run = is_kept(machine, memory, step.action), pattern.pitch != 0 and step.vector == 1
    if (is_recorded or group.is_quiet) and not (is_run or step.is_compiled):
        return False
    if is_recorded and ((is_atomic and memory.is_heard) or not has_room(machine, ledger_of(machine, group, memory), 1)):
        return False
    flight, tallies = flight_at(machine.flight), machine.tallies + step.tallies
    base = begin_flight(machine, group, frame, pc)
    state.count_visit(group, tallies)
    if machine.checking and not _count_simply(pattern, memory, step, tallies):
        inspect(group, flight, tallies, base, frame, pc)
    if is_atomic:
        fill(flight.data, POISON, step.data_bytes)
        update(machine, group, thread, flight, base, step)
    note_read(thread, flight.role, step.site, flight.buffer, pattern.start)
    if is_recorded:
        register, nbytes, rows, pitch = pattern.first * step.unit, step.unit, pattern.count, pattern.pitch
        if not is_run:
            register, nbytes, rows, pitch = 0, step.unit * step.vector, step.lanes, pattern.grain
            flight.places = machine.pattern + _TABLE
        elif pitch == nbytes:
            nbytes, rows = nbytes * rows, 1
        enter(machine, group, thread, flight, step.action, pattern.start, register, nbytes, rows, pitch, step.unit)
        flight.places = 0
    return True


@inlined
def _count_simply(pattern: Pattern, memory: Memory, step: steps.Lanes, tallies: int) -> bool:
    """Counts the traffic if the pattern shows that there is no fault, and no lanes need comparing for their lines."""
    address, nbytes = memory.address + pattern.start, step.unit * step.vector
    if (address | pattern.grain) & alignment_mask(step):
        return False
    if memory.in_slm and (pattern.pitch or step.action != steps.STORE):
        traffic_of(tallies).nbytes += pattern.count * nbytes
        return True
    if pattern.pitch == nbytes:
        count_rows(tallies, address, pattern.count * nbytes, 1, 0)
    return pattern.pitch == nbytes


@compiled
def stores_only_defined(step: steps.Lanes, frame: int) -> bool:
    """Whether the shadows of the enabled lanes are all zero, so that they need no scan."""
    for item in range(step.vector):
        for lane in range(step.lanes):
            shadow = frame + step.data + (item * step.lanes + lane) * step.unit
            if read8(frame + step.predicates + lane) and not is_all_zero(shadow, step.unit):
                return False
    return True
