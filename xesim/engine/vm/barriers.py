"""Work-group barriers, named barriers and fences, and the faults in using them."""

from __future__ import annotations

from xesim.engine.vm import clocks, state, steps
from xesim.engine.vm.clocks import GATHERING, RELEASED, barrier_clock, clock_bytes
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.primitives import WORD, copy, read32, read64, write64
from xesim.engine.vm.state import Group, Machine, Thread, barrier_of, thread_of
from xesim.hardware.arch import NAMED_BARRIERS
from xesim.hardware.choices import BarrierRole

PRODUCER, CONSUMER = BarrierRole.producer.code, BarrierRole.consumer.code


@compiled
def synchronise(machine: Machine, group: Group, thread: Thread, step: steps.Sync) -> bool:
    """Says whether the thread must stop for now."""
    state.count_visit(group, machine.tallies + step.tallies)
    if step.opcode == steps.FENCE:
        if machine.checking:
            clocks.tick(machine, thread, step.role)
        return False
    if step.opcode == steps.BARRIER:
        _meet_all(machine, group, thread, step)
        return True
    index = read32(thread.frame + step.id)
    if not 0 <= index < NAMED_BARRIERS:
        _fault(machine, group, thread, step, state.BAD_ID, index)
        return False
    if step.opcode == steps.WAIT:
        return _must_wait(machine, group, thread, step, index)
    _arrive(machine, group, thread, step, index)
    return False


@compiled
def _fault(machine: Machine, group: Group, thread: Thread, step: steps.Sync, kind: int, index: int) -> None:
    """Its values are the id, the role, the counts given and the counts wanted, and the last other arrival."""
    barrier, frame = barrier_of(group, min(max(index, 0), NAMED_BARRIERS - 1)), thread.frame
    role = read32(frame + step.role) if step.opcode != steps.BARRIER else 0
    given = 0
    if step.opcode == steps.ARRIVE:
        given = _pair(read32(frame + step.producers), read32(frame + step.consumers))
    wanted = _pair(barrier.wanted_producers, barrier.wanted_consumers)
    address = machine.tallies + step.tallies + kind * state.TALLY_BYTES
    state.note_fault(group, address, index, role, given, wanted, barrier.last_site, barrier.last_thread)


@inlined
def _pair(producers: int, consumers: int) -> int:
    return producers & 0xFFFFFFFF | consumers << 32


@compiled
def _meet_all(machine: Machine, group: Group, thread: Thread, step: steps.Sync) -> None:
    """The last to come releases them all, and each then knows all that any did."""
    thread.state, thread.waiting_site = state.AT_BARRIER, step.site
    group.at_barrier += 1
    if machine.checking:
        zero = barrier_of(group, 0)
        is_over = zero.phase == 0 or clocks.knows(machine, thread, barrier_clock(machine, group, 0, RELEASED))
        if zero.producers or zero.consumers or not is_over:
            _fault(machine, group, thread, step, state.ZERO_ALIAS, 0)
        for part in range(state.CLOCK_PARTS):
            clocks.tick(machine, thread, part)
    if group.at_barrier < machine.threads:
        return
    for index in range(machine.threads if machine.checking else 0):
        clocks.join(machine, thread.clock, thread_of(group, index).clock)
    for index in range(machine.threads):
        other = thread_of(group, index)
        other.state = state.READY
        if machine.checking:
            copy(other.clock, thread.clock, clock_bytes(machine))
            clocks.learnt(other, other.waiting_site)


@compiled
def _arrive(machine: Machine, group: Group, thread: Thread, step: steps.Sync, index: int) -> None:
    """A phase ends when all its producers and all its consumers have arrived."""
    barrier, role = barrier_of(group, index), read32(thread.frame + step.role)
    producers, consumers = read32(thread.frame + step.producers), read32(thread.frame + step.consumers)
    is_first = barrier.producers == 0 and barrier.consumers == 0
    gathering, released = (
        barrier_clock(machine, group, index, GATHERING),
        barrier_clock(machine, group, index, RELEASED),
    )
    if machine.checking:
        faults = (not 0 <= role <= CONSUMER) << state.BAD_ROLE
        faults |= (min(producers, consumers) < 1 or max(producers, consumers) > machine.threads) << state.BAD_COUNTS
        differs = producers != barrier.wanted_producers or consumers != barrier.wanted_consumers
        faults |= (differs and not is_first) << state.MISMATCH
        is_again = read64(thread.phases + WORD * index) > barrier.phase
        faults |= (is_again or (barrier.phase > 0 and not clocks.knows(machine, thread, released))) << state.EARLY_REUSE
        faults |= (index == 0 and group.at_barrier > 0) << state.ZERO_ALIAS
        for kind in range(state.SYNC_TALLIES if faults else 0):
            if faults >> kind & 1:
                _fault(machine, group, thread, step, kind, index)
        clocks.tick(machine, thread, state.SYNCED)
        if is_first:
            copy(gathering, thread.clock, clock_bytes(machine))
        else:
            clocks.join(machine, gathering, thread.clock)
    if is_first:
        barrier.wanted_producers, barrier.wanted_consumers = producers, consumers
    barrier.producers += role != CONSUMER
    barrier.consumers += role != PRODUCER
    barrier.last_site, barrier.last_thread = step.site, thread.id
    write64(thread.phases + WORD * index, barrier.phase + 1)
    if barrier.producers >= barrier.wanted_producers and barrier.consumers >= barrier.wanted_consumers:
        barrier.producers -= max(barrier.wanted_producers, 0)
        barrier.consumers -= max(barrier.wanted_consumers, 0)
        barrier.phase += 1
        copy(released, gathering, clock_bytes(machine) * machine.checking)
        for other in range(machine.threads):
            waiter = thread_of(group, other)
            if waiter.state == state.AT_NAMED_BARRIER and waiter.waiting_id == index:
                waiter.state = state.READY


@compiled
def _must_wait(machine: Machine, group: Group, thread: Thread, step: steps.Sync, index: int) -> bool:
    """Holds the thread unless its phase has ended. One that has not arrived waits for ever."""
    phase, barrier = read64(thread.phases + WORD * index), barrier_of(group, index)
    if not 0 < phase <= barrier.phase:
        thread.state, thread.waiting_site, thread.waiting_id = state.AT_NAMED_BARRIER, step.site, index
        return True
    write64(thread.phases + WORD * index, 0)
    if machine.checking:
        is_producer = read32(thread.frame + step.role) == PRODUCER
        if is_producer or phase < barrier.phase:
            _fault(machine, group, thread, step, state.PRODUCER_WAITS if is_producer else state.EARLY_REUSE, index)
        clocks.join(machine, thread.clock, barrier_clock(machine, group, index, RELEASED))
        clocks.learnt(thread, step.site)
    return False
