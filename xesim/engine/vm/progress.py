"""Tells a work-group that is getting somewhere from one that goes round and round.

What a loop does next depends only on memory and on the few variables that steer it, which the assembler lists. A count
of tries is not among them. So a thread that comes round with the same values in those, while memory stays as it is,
will do so for ever. A group is *watched* for that, and its watch begins again whenever it changes memory.
"""

from __future__ import annotations

from xesim.engine.vm import state, steps
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.primitives import SCRAMBLE, WORD, read8, read64
from xesim.engine.vm.state import Budget, Group, Machine, Thread, budget_at, rounds_at, thread_of

NO_LOOP = -1
_FIRST_AGE = 2
"""A watch also begins again whenever its age doubles, since a thread may have left the loop that it is watched in."""


@inlined
def forget_laps(thread: Thread) -> None:
    thread.watched_loop, thread.attends_to = NO_LOOP, 0
    thread.watched_lap = thread.repeats = thread.has_moved = 0


@compiled
def note_lap(thread: Thread, pc: int) -> None:
    lap = steps.lap_at(pc)
    digest = _digest(thread.frame, pc)
    if lap.loop > thread.watched_loop:
        thread.watched_loop, thread.watched_lap, thread.digest, thread.repeats = lap.loop, pc, digest, 0
        thread.attends_to = lap.loop + (lap.is_open == 0)  # most loops that repeat do so at once
    else:
        thread.repeats |= lap.is_open != 0 and digest == thread.digest
        thread.attends_to = lap.loop + 1


@inlined
def _mixed(bits: int) -> int:
    return (bits ^ bits >> 32 & 0xFFFFFFFF) * SCRAMBLE


@inlined
def _digest(frame: int, pc: int) -> int:
    digest = 0
    for index in range(steps.lap_at(pc).count):
        row = pc + steps.LAP_BYTES + 2 * WORD * index
        start, nbytes = frame + read64(row), read64(row + WORD)
        words = 0
        for word in range(nbytes // WORD):  # no word waits for the last, as a compiled kernel's variables are long
            words += _mixed(_mixed(read64(start + WORD * word)) + word)
        digest = _mixed(digest) + words
        for at in range(start + (nbytes & -WORD), start + nbytes):
            digest = _mixed(digest) + read8(at)
    return digest


@compiled
def begin_watch(machine: Machine, group: Group) -> None:
    group.is_quiet, group.watch_age = 1, _FIRST_AGE
    group.watch_version = rounds_at(machine.rounds).version if machine.rounds else 0
    for index in range(machine.threads):
        forget_laps(thread_of(group, index))


@compiled
def keep_watch(machine: Machine, group: Group) -> None:
    """Has each thread look at its next lap."""
    age = group.watch_age + 1 if group.is_quiet else _FIRST_AGE
    if age & age - 1 == 0 and not budget_at(machine.budget).is_late:
        begin_watch(machine, group)
    group.watch_age = age
    for index in range(machine.threads):
        thread_of(group, index).attends_to = max(thread_of(group, index).watched_loop, 0)


@compiled
def only_repeats(machine: Machine, group: Group) -> bool:
    """Whether each thread goes round and round, or has been held at a barrier for the whole watch."""
    for index in range(machine.threads if group.is_quiet else 0):
        thread = thread_of(group, index)
        is_held = not thread.has_moved and (thread.state == state.AT_BARRIER or thread.state == state.AT_NAMED_BARRIER)
        if not (is_held or thread.state == state.EXITED or (thread.repeats and _is_in_watched_loop(thread))):
            return False
    return group.is_quiet != 0


@inlined
def _is_in_watched_loop(thread: Thread) -> bool:
    lap = steps.lap_at(thread.watched_lap)
    return lap.distance <= thread.pc - thread.watched_lap < lap.end


@inlined
def charge(budget: Budget, group: Group) -> None:
    """For a turn. A group that ends shows that the launch is getting somewhere."""
    budget.steps, group.steps = budget.steps + group.steps if group.live else 0, 0
    budget.is_late &= group.live > 0


@inlined
def is_spent(budget: Budget) -> bool:
    """Only after a turn in which it was late, so that there is a loop to blame."""
    was_late, budget.is_late = budget.is_late, budget.steps > budget.limit - budget.limit // 8
    return was_late != 0 and budget.steps > budget.limit
