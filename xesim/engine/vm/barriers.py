"""Work-group and named barriers."""

from __future__ import annotations

from xesim.engine.vm import steps
from xesim.engine.vm.primitives import WORD, compiled, inlined, read32, read64, write64
from xesim.engine.vm.state import (
    AT_BARRIER,
    AT_NAMED_BARRIER,
    READY,
    Group,
    Machine,
    Thread,
    barrier_of,
    count_fault,
    thread_of,
)
from xesim.hardware.arch import NAMED_BARRIERS
from xesim.hardware.choices import BarrierRole

PRODUCER, CONSUMER = BarrierRole.producer.code, BarrierRole.consumer.code


@compiled
def meet(machine: Machine, group: Group, thread: Thread, step: steps.Sync) -> None:
    """Holds a thread at the work-group barrier. The last to come releases them all."""
    thread.state, thread.waiting_site = AT_BARRIER, step.site
    group.at_barrier += 1
    if group.at_barrier == machine.threads:
        group.at_barrier = 0
        for index in range(machine.threads):
            thread_of(group, index).state = READY


@inlined
def _checked_id(machine: Machine, group: Group, thread: Thread, step: steps.Sync) -> int:
    """The barrier's id, or -1 if there is no such barrier."""
    index = read32(thread.frame + step.id)
    if 0 <= index < NAMED_BARRIERS:
        return index
    values = count_fault(group, machine.tallies + step.tallies)
    if values:
        write64(values, index)
    return -1


@compiled
def arrive(machine: Machine, group: Group, thread: Thread, step: steps.Sync) -> None:
    """A phase ends when all its producers and all its consumers have arrived."""
    index = _checked_id(machine, group, thread, step)
    if index < 0:
        return
    barrier, role = barrier_of(group, index), read32(thread.frame + step.role)
    barrier.wanted_producers = read32(thread.frame + step.producers)
    barrier.wanted_consumers = read32(thread.frame + step.consumers)
    barrier.producers += role != CONSUMER
    barrier.consumers += role != PRODUCER
    write64(thread.phases + WORD * index, barrier.phase + 1)
    if barrier.producers >= barrier.wanted_producers and barrier.consumers >= barrier.wanted_consumers:
        barrier.producers -= barrier.wanted_producers
        barrier.consumers -= barrier.wanted_consumers
        barrier.phase += 1
        for other in range(machine.threads):
            waiter = thread_of(group, other)
            if waiter.state == AT_NAMED_BARRIER and waiter.waiting_id == index:
                waiter.state = READY


@compiled
def must_wait(machine: Machine, group: Group, thread: Thread, step: steps.Sync) -> bool:
    """Holds the thread unless its phase has ended. One that has not arrived waits for ever."""
    index = _checked_id(machine, group, thread, step)
    if index < 0:
        return False
    if 0 < read64(thread.phases + WORD * index) <= barrier_of(group, index).phase:
        write64(thread.phases + WORD * index, 0)
        return False
    thread.state, thread.waiting_site, thread.waiting_id = AT_NAMED_BARRIER, step.site, index
    return True
