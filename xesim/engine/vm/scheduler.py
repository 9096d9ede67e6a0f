"""Decides which work-group and thread runs next.

A thread runs until it waits, yields or uses up its fuel. A group that only spins, or has had a long turn,
is set aside while later ones start, since it may be waiting for one of them.
"""

from __future__ import annotations

from xesim.engine.vm import clocks, state
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.interpreter import run_thread
from xesim.engine.vm.primitives import WORD, copy, fill, read64, take_ticket, write32, write64
from xesim.engine.vm.races import sweep_slm
from xesim.engine.vm.state import ID_BYTES, Group, Machine, Thread, group_at, thread_of
from xesim.hardware.arch import NAMED_BARRIERS
from xesim.hardware.dtypes import POISON

_SWEEP = -1
"""The group has passed a barrier, so nothing before it can race with anything after."""


@compiled
def advance(machine: Machine) -> int:
    """Runs groups until none is left, or Python is needed."""
    while machine.fuel > 0:
        group = group_at(machine.current)
        if group.live == 0 and not _start_group(machine, group):
            if machine.busy_slots == 0:
                return state.FINISHED
            machine.current = group.next
            continue
        status = _run_group(machine, group)
        if machine.checking and status in (_SWEEP, state.FINISHED, state.DEADLOCKED):
            sweep_slm(machine, group)
        if status == state.FINISHED:
            machine.busy_slots -= 1
            machine.version += machine.stuck_groups > 0
            machine.stuck_groups = 0
        elif status == state.YIELDED:
            machine.current = group.next
        elif status == state.SET_ASIDE:
            all_busy = machine.busy_slots == machine.slots < machine.max_slots
            if all_busy and read64(machine.tickets) < machine.group_count:
                return state.CROWDED
            machine.current = group.next
            if machine.checking and machine.frame_bytes and _all_are_stuck(machine, group):
                return state.STUCK
        elif status != _SWEEP:
            return status
    return state.PAUSED


@compiled
def _start_group(machine: Machine, group: Group) -> bool:
    ticket = take_ticket(machine.tickets)
    if ticket >= machine.group_count:
        return False
    machine.busy_slots += 1
    group.id = read64(machine.group_order + WORD * ticket) if machine.group_order else ticket
    group.live = machine.threads
    group.at_barrier = group.faults = group.events = group.digest_age = 0
    group.digest_version = group.stuck_version = -1
    group.cursor = _random(machine, machine.threads) if machine.random else 0
    group.fuel = state.GROUP_FUEL
    fill(group.slm, POISON, machine.slm_bytes << machine.checking)  # its shadow follows it
    fill(group.barriers, 0, NAMED_BARRIERS * state.BARRIER_BYTES)
    for index in range(machine.threads):
        thread = thread_of(group, index)
        thread.id, thread.state, thread.phases = index, state.UNSTARTED, group.phases + index * WORD * NAMED_BARRIERS
        thread.clock = group.clocks + index * clocks.clock_bytes(machine)
        if machine.checking:
            clocks.start(machine, thread)
    return True


@inlined
def _start_thread(machine: Machine, group: Group, thread: Thread) -> None:
    if group.free_count:
        group.free_count -= 1
        thread.frame = read64(group.free_frames + WORD * group.free_count)
    else:
        thread.frame = group.frames + group.frames_used * machine.frame_bytes
        group.frames_used += 1
        copy(thread.frame, machine.preset, machine.preset_bytes)
    thread.state, thread.pc, thread.fuel = state.READY, machine.entry, state.THREAD_FUEL
    thread.digest = thread.spinning = 0
    fill(thread.phases, 0, WORD * NAMED_BARRIERS)
    if machine.frame_bytes:  # in immediate mode there are no frames, and operands are addresses
        _write_ids(thread.frame + state.GROUP_IDS, group.id, machine.range_y, machine.range_z)
        _write_ids(thread.frame + state.LOCAL_IDS, thread.id, machine.threads_y, machine.threads_z)


@inlined
def _write_ids(address: int, linear: int, range_y: int, range_z: int) -> None:
    plane, z = divmod(linear, range_z)
    x, y = divmod(plane, range_y)
    write32(address, x)
    write32(address + ID_BYTES, y)
    write32(address + 2 * ID_BYTES, z)
    write32(address + 3 * ID_BYTES, linear)


@compiled
def _run_group(machine: Machine, group: Group) -> int:
    while machine.fuel > 0:
        if not _find_runnable(machine, group):
            return state.DEADLOCKED if group.live else state.FINISHED
        thread = thread_of(group, group.cursor)
        if thread.state == state.UNSTARTED:
            _start_thread(machine, group, thread)
        fuel = thread.fuel
        status = run_thread(machine, group, thread)
        machine.fuel -= fuel - thread.fuel
        if status >= state.PAUSED:
            return status
        group.cursor = _random(machine, machine.threads) if machine.random else _after(machine, group.cursor)
        if status == state.FINISHED:
            thread.state = state.EXITED
            write64(group.free_frames + WORD * group.free_count, thread.frame)
            group.free_count += 1
            group.live -= 1
            if group.live == 0:
                return state.FINISHED
        elif status == state.OUT_OF_FUEL and _refuel(machine, group, thread):
            return state.SET_ASIDE
        elif group.at_barrier == machine.threads:
            group.at_barrier = 0
            if machine.checking:
                return _SWEEP
        if machine.random and _random(machine, 4) == 0:
            return state.YIELDED
    return state.PAUSED


@inlined
def _after(machine: Machine, index: int) -> int:
    return index + 1 if index + 1 < machine.threads else 0


@inlined
def _find_runnable(machine: Machine, group: Group) -> bool:
    for _ in range(machine.threads):
        if thread_of(group, group.cursor).state <= state.READY:
            return True
        group.cursor = _after(machine, group.cursor)
    return False


@compiled
def _digest(machine: Machine, thread: Thread) -> int:
    digest = thread.pc
    for word in range(machine.frame_bytes // WORD):
        value = read64(thread.frame + WORD * word)
        digest += (value ^ value >> 29) * (2 * word + 1)
    return digest


@compiled
def _all_are_stuck(machine: Machine, group: Group) -> bool:
    """A group that comes back to a state, with no memory changed, will do so for ever unless another changes some.

    The state that is kept for comparing is replaced at doubling intervals, which finds a cycle of any length.
    """
    digest = 0
    for index in range(machine.threads):
        thread = thread_of(group, index)
        is_live = state.UNSTARTED < thread.state < state.EXITED
        digest = digest * 31 + thread.state + (_digest(machine, thread) if is_live else 0)
    if group.digest_version != machine.version:
        group.digest, group.digest_version, group.digest_age = digest, machine.version, 0
    elif digest == group.digest and group.stuck_version != machine.version:
        group.stuck_version = machine.version
        machine.stuck_groups += 1
    elif group.digest_age & (group.digest_age - 1) == 0:
        group.digest = digest
    group.digest_age += 1
    machine.watching = 1
    can_start = machine.busy_slots < machine.max_slots and read64(machine.tickets) < machine.group_count
    return machine.stuck_groups == machine.busy_slots and not can_start


@compiled
def _refuel(machine: Machine, group: Group, thread: Thread) -> bool:
    """Says whether the group's turn is over."""
    digest = _digest(machine, thread)
    thread.spinning = machine.frame_bytes > 0 and digest == thread.digest
    thread.digest, thread.fuel = digest, state.THREAD_FUEL
    group.fuel -= state.THREAD_FUEL * (1 if machine.frame_bytes else 100)  # with no frame, spinning cannot be seen
    if group.fuel > 0:
        for index in range(machine.threads):
            other = thread_of(group, index)
            if other.state <= state.READY and not (other.state == state.READY and other.spinning):
                return False
    group.fuel = state.GROUP_FUEL
    return True


@inlined
def _random(machine: Machine, choices: int) -> int:
    machine.random = machine.random * 48271 % 0x7FFFFFFF  # Park and Miller's generator
    return (machine.random >> 8) % choices
