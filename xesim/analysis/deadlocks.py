"""Says who waits where, and for whom, in a work-group that can never finish."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import attrs

from xesim.engine.log import Log
from xesim.engine.worker import Deadlock, Waiter
from xesim.hardware.findings import Finding, Party
from xesim.hardware.rules import RULES


def describe_deadlocks(log: Log) -> list[Finding]:
    """The lowest group stands for them all."""
    if not log.deadlocks:
        return []
    finding = _describe(min(log.deadlocks, key=lambda each: each.group), log)
    return [attrs.evolve(finding, count=log.deadlock_count)]


def name_threads(threads: Sequence[int], singular: str, plural: str) -> str:
    """As in "threads 0-3 and 7 wait"."""
    runs = [
        [thread for _, thread in run]
        for _, run in itertools.groupby(enumerate(threads), lambda each: each[1] - each[0])
    ]
    *others, last = (str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
    names = f"{', '.join(others)} and {last}" if others else last
    return f"thread {names} {singular}" if len(threads) == 1 else f"threads {names} {plural}"


def _describe(deadlock: Deadlock, log: Log) -> Finding:
    places: dict[tuple[Party, int | None], list[Waiter]] = {}
    for waiter in sorted(deadlock.waiters, key=lambda each: each.barrier is None):  # a named barrier is the cause
        origin = log.sites[waiter.site].instruction.origin
        places.setdefault((Party(origin.file, origin.line), waiter.barrier), []).append(waiter)
    clauses = [
        f"{name_threads([each.thread for each in waiters], 'waits', 'wait')} {_at(waiters[0], place)}"
        for (place, _), waiters in places.items()
    ]
    if deadlock.exited:
        clauses.append(name_threads(deadlock.exited, "has exited", "have exited"))
    own, *others = (
        attrs.evolve(place, thread=waiters[0].thread, group=deadlock.group) for (place, _), waiters in places.items()
    )
    rule = "barrier-divergence" if all(barrier is None for _, barrier in places) else "nbarrier-deadlock"
    return RULES[rule].finding("; ".join(clauses), other=next(iter(others), None), **attrs.asdict(own))


def _at(waiter: Waiter, place: Party) -> str:
    if waiter.barrier is None:
        return f"at the barrier on line {place.line}"
    where = f"at named barrier {waiter.barrier} on line {place.line}"
    if not waiter.has_arrived:
        return f"{where} without having arrived"
    (producers, all_producers), (consumers, all_consumers) = waiter.producers, waiter.consumers
    return f"{where}, where {producers} of {all_producers} producers and {consumers} of {all_consumers} consumers came"
