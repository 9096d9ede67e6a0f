"""Tells a broken hand-over step by step: what each side does, which step is wrong or missing, and what to change."""

from __future__ import annotations

import functools
import itertools
from typing import Literal

from xesim.analysis.dialects import dialect_of
from xesim.analysis.parties import party_of
from xesim.analysis.places import place_of
from xesim.engine.handovers import Chain, Gap
from xesim.engine.log import Log
from xesim.engine.vm import order, steps
from xesim.hardware.choices import MemoryKind, MemSpace
from xesim.hardware.dtypes import Array
from xesim.hardware.findings import Handover, Link
from xesim.ir import operations as ops

_Side = Literal["giver", "taker"]
_NOUNS = {steps.LOAD: "read", steps.STORE: "write", steps.ATOMIC: "update", steps.ATOMIC_LOAD: "read"}


def _with_barriers(links: list[Link]) -> list[Link]:
    """Steps of two threads follow each other only because a barrier lies between them."""
    result = links[:1]
    for before, after in itertools.pairwise(links):
        if before.where and after.where and before.where.thread != after.where.thread and before.part != "load":
            result.append(Link(after.side, "barrier", "passes a barrier"))
        result.append(after)
    return result


class Story:
    """`verdict` is the race's, and `witness` the load that makes a read stale."""

    def __init__(self, chain: Chain, log: Log, verdict: int, witness: Array) -> None:
        self._chain, self._log, self._verdict, self._witness = chain, log, verdict, witness
        self._is_stale = verdict in (order.STALE_READ, order.STALE_AFTER_FENCE)
        self._dialect = dialect_of(log)

    @property
    def hint(self) -> str:
        if self._chain.has_two_writers:
            return f"{self._remedy()} If the two are not meant to take turns, give each byte one owner instead."
        return self._remedy()

    def _remedy(self) -> str:
        chain = self._chain
        data, use = (f"the {_NOUNS[int(each['action'])]} at {self._line(each)}" for each in (chain.data, chain.use))
        signal, wait, flag = self._line(chain.signal), self._line(chain.wait), self._element(chain.signal)
        giver, taker = self._name(chain.data, chain.use), self._name(chain.use, chain.data)
        full_fence, barrier = self._dialect.fence, self._dialect.barrier
        if self._is_stale:
            return self._stale_hint(wait)
        if self._verdict == order.IN_CACHE:
            fence = f"fence at {self._line(chain.fence)}" if chain.is_fence_in_place else "fence"
            return f"The {fence} does not write L1 out. " + self._mend(
                'Give it op="evict", or give the store l1="uncached".'
            )
        widen = 'Give it scope="gpu"' + (' and op="evict".' if not self._fence().op.writes_out else ".")
        scope = f"{self._fence().scope} scope" if self._dialect.is_compiled else f'scope="{self._fence().scope}"'
        signals = f"{giver} signals on {flag} at {signal}"
        return {
            Gap.NO_RELEASE: f"No release: {signals}, with no fence after {data}. {self._false_fence()}"
            f"Call {full_fence} just before {signal}.{self._weak_barrier()}",
            Gap.NARROW_SCOPE: f"Too narrow a scope: the fence at {self._line(chain.fence)} has "
            f"{scope}, which other work-groups cannot rely on. {self._mend(widen)}",
            Gap.AFTER_SIGNAL: f"Data {'written' if self._writes(chain.data) else 'read'} after the signal: {signals}, "
            f"before {data}. Signal only after that, with {full_fence} between.",
            Gap.NO_BARRIER_BEFORE_SIGNAL: f"The signal does not wait for the data: thread {chain.signal['thread']} of "
            f"{signals}, and may do so before {data} in thread {chain.data['thread']}. "
            f"Have every {self._dialect.member} call {full_fence} and then {barrier} between the two.",
            Gap.NOT_AWAITED: f"The wait ends too early: {taker} goes on from {wait} before {signals}. "
            f"Check what it waits for: {flag} must not get there until all whose data is used have signalled.",
            Gap.SIGNAL_LOST: f"The signal is lost: {signals}, but that leaves {flag} as it was, or a store replaces it "
            f"before {wait} reads it. Give each signal its own flag, or let each add to the flag.",
            Gap.BEFORE_WAIT: f"Data used before the wait: {taker} makes {use} before it waits for {flag} at {wait}. "
            f"Wait first, and then call {full_fence}.",
            Gap.NO_BARRIER_AFTER_WAIT: f"Only one thread waits: thread {chain.wait['thread']} of {taker} waits for "
            f"{flag} at {wait}, and thread {chain.use['thread']} may get to {use} sooner. Call {barrier} between them.",
        }[chain.gap]

    def _mend(self, in_python: str) -> str:
        """Of a fence that is too weak. Other languages do not all let one choose what it does to a cache."""
        return f"Make it {self._dialect.fence}." if self._dialect.is_compiled else in_python

    @property
    def handover(self) -> Handover:
        return Handover(self._chain.gap.value, (*_with_barriers(self._giving()), *_with_barriers(self._taking())))

    def _giving(self) -> list[Link]:
        chain, link = self._chain, functools.partial(self._link, "giver")
        data = link("data", chain.data, self._access(chain.data), is_wrong=chain.gap is Gap.AFTER_SIGNAL)
        signal = link("signal", chain.signal, f"signals on {self._element(chain.signal)}", chain.gap is Gap.SIGNAL_LOST)
        if chain.gap is Gap.AFTER_SIGNAL:
            return [signal, data]
        if chain.gap is Gap.NO_BARRIER_BEFORE_SIGNAL:
            return [data, Link("giver", "barrier", "no fence and barrier", "missing"), signal]
        if not chain.is_fence_in_place:
            return [data, Link("giver", "fence", "no fence", "missing"), signal]
        is_wrong = chain.gap is Gap.NARROW_SCOPE or self._verdict == order.IN_CACHE
        text = f"fences, with op {self._fence().op} and scope {self._fence().scope}"
        return [data, link("fence", chain.fence, text, is_wrong), signal]

    def _taking(self) -> list[Link]:
        chain, link = self._chain, functools.partial(self._link, "taker")
        wait = link("wait", chain.wait, f"looks at {self._element(chain.wait)}", chain.gap is Gap.NOT_AWAITED)
        use = link("use", chain.use, self._access(chain.use), is_wrong=chain.gap is Gap.BEFORE_WAIT)
        if chain.gap is Gap.BEFORE_WAIT:
            return [use, wait]
        if chain.gap is Gap.NO_BARRIER_AFTER_WAIT:
            return [wait, Link("taker", "barrier", "no barrier", "missing"), use]
        if not self._is_stale:
            return [wait, use]
        is_own = self._witness["group"] == chain.use["group"]
        load = [link("load", self._witness, "may leave the old line in L1")] * bool(is_own)
        return [*load, wait, Link("taker", "fence", "no fence that drops L1's lines", "missing"), use]

    def _stale_hint(self, wait: str) -> str:
        load = party_of(self._witness, self._log)
        cause = f"Group {load.group} may load that cache line before the write, at {self._line(self._witness)}."
        if self._verdict == order.STALE_AFTER_FENCE:
            mend = self._mend('Give it op="invalidate".')
            return f"{cause} The fence after the wait at {wait} keeps the lines of L1. {mend}"
        return f"{cause} Call {self._dialect.fence} after the wait at {wait}, before {self._line(self._chain.use)}."

    def _false_fence(self) -> str:
        """What the user may have taken for the release."""
        if self._chain.fence is not None:
            return f"The fence at {self._line(self._chain.fence)} does not lie between the two. "
        reached = [op for op, _ in self._log.visits]
        if any(isinstance(op, ops.Fence) and op.space is MemSpace.local for op in reached):
            return "A fence of SLM orders no global memory. "
        has_barrier = any(isinstance(op, ops.Barrier) for op in reached)
        is_across = self._chain.data["group"] != self._chain.use["group"]
        barrier = "A barrier" if self._dialect.is_compiled else "barrier()"
        return f"{barrier} fences only for its own work-group. " * bool(is_across and has_barrier)

    def _weak_barrier(self) -> str:
        """A compiled kernel may gather its writers at a barrier that leaves out global memory."""
        reached = [op for op, _ in self._log.visits]
        barriers = [op for op in reached if isinstance(op, ops.Barrier)]
        has_fence = any(isinstance(op, ops.Fence) and op.space is MemSpace.global_ for op in reached)
        if not barriers or has_fence or any(op.fences_global for op in barriers):
            return ""
        return f" No barrier here fences global memory: one that gathers the writers must be {self._dialect.barrier}."

    def _link(self, side: _Side, part: str, touch: Array | None, text: str, is_wrong: bool = False) -> Link:
        assert touch is not None
        return Link(side, part, text, "wrong" if is_wrong else "ok", party_of(touch, self._log))

    def _fence(self) -> ops.Fence:
        fence = self._chain.fence
        op = None if fence is None else self._log.sites[int(fence["site"])].instruction.op
        return op if isinstance(op, ops.Fence) else ops.Fence(MemoryKind.untyped_global)

    def _line(self, touch: Array | None) -> str:
        """With its function, if that lies in another file or cell than the data's access."""
        if touch is None:
            return ""
        own, data = (self._log.sites[int(each["site"])].instruction.origin for each in (touch, self._chain.data))
        return f"line {own.line}" + (f" of {own.stack[0].function}" if own.file != data.file and own.stack else "")

    def _element(self, touch: Array) -> str:
        return str(place_of(touch, self._log, int(touch["offset"]), int(touch["offset"])))

    def _access(self, touch: Array) -> str:
        return f"{_NOUNS[int(touch['action'])]}s {place_of(touch, self._log, 0, 0).buffer}"

    @staticmethod
    def _writes(touch: Array) -> bool:
        return int(touch["action"]) in (steps.STORE, steps.ATOMIC)

    @staticmethod
    def _name(touch: Array, other: Array) -> str:
        return f"thread {touch['thread']}" if touch["group"] == other["group"] else f"group {touch['group']}"
