"""Words for a loop that does not end, and for work-groups that wait for one that has no room to start."""

from __future__ import annotations

from typing import Any

from xesim.analysis.dialects import dialect_of
from xesim.analysis.parties import party_at
from xesim.analysis.places import Place
from xesim.analysis.registers import residency_of
from xesim.engine.log import Log
from xesim.engine.stalls import Stall
from xesim.hardware.arch import Arch
from xesim.hardware.choices import AtomicOp
from xesim.hardware.findings import Finding
from xesim.hardware.residency import Residency
from xesim.hardware.rules import RULES
from xesim.ir import operations as ops

_IN_STEP = (
    " If this takes a lock, the work-item that has it cannot leave the loop before the rest of its sub-group does: "
    "let only one work-item of each sub-group take it."
)


def describe_stall(log: Log, arch: Arch) -> list[Finding]:
    stall = log.stall
    if stall is None or (stall.residency and stall.residency.arch != arch):
        return []
    if log.deadlocks and stall.loop.polls:  # it may only be waiting for a group that hangs
        return []
    loop, polling = stall.loop.origin, ""
    own, fields = party_at(loop, log, stall.thread, stall.group), dict[str, Any](count=stall.groups)
    if poll := stall.poll:
        place, origin = Place.of(log.bindings[poll.buffer], poll.offset), log.sites[poll.site].instruction.origin
        polling = f"keeps going back to {place}" + ("" if poll.value is None else f", which holds {poll.value}")
        fields |= place.fields
        if (polled := party_at(origin, log, stall.thread, stall.group)) != own:  # both lines are marked
            own, fields["other"] = (polled, own) if len(origin.stack) == len(loop.stack) else (own, polled)
    fields |= own.fields
    if stall.residency:
        return [RULES["groups-not-resident"].finding(*_lack_of_room(stall, stall.residency, polling, log), **fields)]
    words = _over_limit(stall, polling, log) if stall.limit else _endless(stall, polling, log)
    return [RULES["no-progress"].finding(*words, **fields)]


def describe_residency_elsewhere(log: Log, arch: Arch) -> list[Finding]:
    """For a GPU other than the launch's, on which only a launch can show whether the waits end."""
    launch = log.launch
    if launch is None or not log.has_waited or (log.stall and not log.stall.residency):
        return []
    residency = residency_of(launch.program, launch.grid.thread_count, arch, launch.grid.cores)
    if launch.grid.group_count <= residency.groups:
        return []
    message = f"work-groups wait for each other, and {_room(residency)}, of {launch.grid.group_count:,}"
    return [RULES["groups-not-resident"].finding(message, f'Launch with arch="{arch}" to see if they end.', "warning")]


def _room(residency: Residency) -> str:
    cores = f"{residency.cores:,} Xe-core{'s' * (residency.cores > 1)}"
    return f"{residency.arch} with {cores} holds {residency.groups:,} at once, as {residency.reason}"


def _lack_of_room(stall: Stall, residency: Residency, polling: str, log: Log) -> tuple[str, str]:
    message = f"every resident work-group waits, and {stall.unstarted:,} more cannot start until one ends"
    message += f"; thread {stall.thread} of group {stall.group} {polling}" * bool(polling)
    hint = (
        f"A GPU would hang: {_room(residency)}. Launch no more than that and loop over the work, "
        "or let each wait only for lower ones."
    )
    hint += " For a GPU of another size, give cores=." * (not dialect_of(log).is_compiled)
    return message, hint + " There are too many to show that they would end with room for all." * (
        not stall.ends_with_room
    )


def _endless(stall: Stall, polling: str, log: Log) -> tuple[str, str]:
    polls = [each.op for each in stall.loop.polls]
    if not polls:
        message = f"thread {stall.thread} never leaves this loop: a pass changes nothing on which its condition depends"
        return message, "A GPU would hang. See that the loop's counter is stepped on every path, and not by 0."
    message = "every thread repeats itself or waits, and no memory changes"
    message += f"; thread {stall.thread} {polling}" * bool(polling)
    hint = "A GPU would hang. Nothing is left to write what the loop waits for: check who should, and what it writes."
    swaps = any(isinstance(op, ops.SendAtomic) and op.op in (AtomicOp.cmpxchg, AtomicOp.fcmpxchg) for op in polls)
    if swaps and stall.poll and stall.poll.value != stall.poll.value:
        hint = "A GPU would hang. A compare-and-swap loop must compare bits, since NaN never equals itself."
    elif log.launch and log.launch.grid.only_groups is not None:
        hint = "The loop may wait for a work-group that only_groups leaves out. Run that one too."
    elif swaps or any(isinstance(op, ops.SendAtomic) and op.op is AtomicOp.store for op in polls):
        compiled = log.launch and log.launch.program.compiled
        hint += _IN_STEP * bool(compiled and compiled.simd > 1)
    return message, hint + _of_the_unstarted(stall)


def _of_the_unstarted(stall: Stall) -> str:
    may_wait = bool(stall.unstarted and stall.loop.polls)
    return " It may also wait for a work-group that has no room to start until another ends." * may_wait


def _over_limit(stall: Stall, polling: str, log: Log) -> tuple[str, str]:
    message = f"thread {stall.thread} is still in this loop after {stall.limit:,} steps in which no work-group ended"
    message += f"; it {polling}" * bool(polling)
    hint = "If the loop should have ended, a GPU would hang: check that its condition can become false."
    more = "give launch a larger max_steps" + ", or xesim exec a larger --max-steps" * dialect_of(log).is_compiled
    return message, f"{hint}{_of_the_unstarted(stall)} If it is only long, {more}."
