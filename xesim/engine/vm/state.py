"""The machine's state. All of it is in these records, so a run can stop at any step and go on later."""

from __future__ import annotations

from xesim.engine.vm.primitives import WORD, Record, accessor, inlined

# Why a thread, a group or the machine stopped running.
GO_ON = 0
YIELDED = 1
OUT_OF_FUEL = 2
FINISHED = 3
SET_ASIDE = 4
# These reach Python, which sees to them and resumes.
PAUSED = 5
CROWDED = 6  # every resident group is busy, and more wait to start
DEADLOCKED = 7
LOG_FULL = 8
HOST_TURN = 9  # immediate mode: the current thread has run all that it was given

# A thread's state.
UNSTARTED = 0
READY = 1
AT_BARRIER = 2
AT_NAMED_BARRIER = 3
EXITED = 4

# Fuel is an estimate of nanoseconds that depends on nothing but the program, so schedules repeat.
THREAD_FUEL = 100_000
GROUP_FUEL = 200 * THREAD_FUEL

# A frame begins with the thread's ids, as int32: three axes and the linear id, for the group and then the thread.
ID_BYTES = 4
GROUP_IDS = 0
LOCAL_IDS = 4 * ID_BYTES
FRAME_HEADER_BYTES = 8 * ID_BYTES


class Machine(Record):
    """One worker."""

    buffers: int
    tallies: int
    entry: int
    """The first step of every thread."""
    threads: int
    frame_bytes: int
    slm_bytes: int
    range_y: int
    range_z: int
    """The number of groups along the two faster axes."""
    tickets: int
    """A counter, shared by all workers, of the groups that have started."""
    group_count: int
    group_order: int
    """A list of linear ids, or 0 for all of them in order."""
    current: int
    """The running group. Resident groups form a ring."""
    slots: int
    busy_slots: int
    max_slots: int
    fuel: int
    random: int
    """The state of a seeded schedule, or 0."""
    log_cursor: int
    log_end: int
    log_closed: int
    missed: int
    """Whether the current message has missed its buffer, as the tally for it; then where, and by how much."""
    missed_offset: int
    missed_bytes: int


class Group(Record):
    """A slot for one resident work-group."""

    next: int
    id: int
    live: int
    """The threads that have not exited. A slot with none is free."""
    cursor: int
    """The running thread."""
    at_barrier: int
    fuel: int
    faults: int
    threads: int
    barriers: int
    slm: int
    free_frames: int
    """A stack of frames. A thread takes the one that was freed last, which is still in the cache."""
    free_count: int
    all_frames: int


class Thread(Record):
    id: int
    state: int
    pc: int
    frame: int
    fuel: int
    digest: int
    """Of its frame when it last ran out of fuel."""
    spinning: int
    waiting_site: int
    waiting_id: int
    phases: int
    """For each named barrier, the phase that ends this thread's wait, or 0 if it has not arrived."""
    local_x: int
    local_y: int
    local_z: int


class NamedBarrier(Record):
    phase: int
    producers: int
    consumers: int
    """Those that have arrived in this phase."""
    wanted_producers: int
    wanted_consumers: int


class Memory(Record):
    """A buffer."""

    host: int
    size: int
    in_slm: int
    """Whether `host` counts from the running group's SLM."""
    run_bytes: int
    gap_axes: int
    axes: int
    """A strided view is runs of `run_bytes` along `gap_axes` pairs of (stride, count), widest first."""


TALLY_VALUES = 6


class Tally(Record):
    """How often something happened at one step. For a fault, the values of its first occurrence follow."""

    count: int
    group: int
    thread: int
    order: int


TALLY_HEADER_BYTES = Tally.SIZE
TALLY_BYTES = TALLY_HEADER_BYTES + WORD * TALLY_VALUES
# A message has three tallies.
SENT, OUTSIDE, IN_GAP = range(3)


class Entry(Record):
    """The head of an entry in the log. The recorded bytes follow."""

    size: int
    site: int
    group: int
    thread: int


machine_at = accessor(Machine)
group_at = accessor(Group)
memory_at = accessor(Memory)
tally_at = accessor(Tally)
entry_at = accessor(Entry)
_thread_at = accessor(Thread)
_barrier_at = accessor(NamedBarrier)

THREAD_BYTES, BARRIER_BYTES, MEMORY_BYTES, ENTRY_BYTES = Thread.SIZE, NamedBarrier.SIZE, Memory.SIZE, Entry.SIZE


@inlined
def thread_of(group: Group, index: int) -> Thread:
    return _thread_at(group.threads + index * THREAD_BYTES)


@inlined
def barrier_of(group: Group, index: int) -> NamedBarrier:
    return _barrier_at(group.barriers + index * BARRIER_BYTES)


@inlined
def count_fault(group: Group, address: int) -> int:
    """Counts a fault. Gives the address for its values if it is the one to describe, and otherwise 0.

    That is the first in the lowest group, which does not depend on how groups fall to workers.
    """
    tally = tally_at(address)
    tally.count += 1
    group.faults += 1
    if tally.count > 1 and tally.group <= group.id:
        return 0
    tally.group, tally.thread, tally.order = group.id, group.cursor, group.faults
    return address + TALLY_HEADER_BYTES
