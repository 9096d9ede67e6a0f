"""Barriers and fences."""

from __future__ import annotations

import attrs

from xesim.hardware.choices import BarrierRole, MemoryKind
from xesim.ir import operations as ops
from xesim.lang.context import perform
from xesim.lang.markers import Composite
from xesim.lang.numeric import Int, integer


def barrier() -> None:
    """Waits for every thread of the work-group. It also fences SLM and global memory."""
    perform(ops.Barrier())


def fence(kind: str = "untyped_global") -> None:
    """Completes this thread's accesses to "shared_local" or "untyped_global" memory before any that follow."""
    aliases = {"local": MemoryKind.shared_local, "global": MemoryKind.untyped_global}
    perform(ops.Fence(MemoryKind(aliases.get(kind, kind))))


def _role_code(role: Int | str) -> Int:
    return BarrierRole(role).code if isinstance(role, str) else role


@attrs.frozen(eq=False)
class NamedBarrier(Composite):
    """One of a work-group's 32 barriers for some of its threads. It fences nothing.

    A phase ends when `producers` and `consumers` threads have arrived, and a "producer_consumer" counts as both.
    Consumers arrive and then wait, and producers only arrive. `id` and `role` may be run-time values, the role
    as the hardware's code: 0 for "producer_consumer", 1 for "producer" and 2 for "consumer".
    """

    id: Int
    producers: Int
    consumers: Int
    role: Int = attrs.field(default=BarrierRole.producer_consumer.code, converter=_role_code)

    def arrive(self) -> None:
        """Signals the barrier, and goes on."""
        fields = ("id", "role", "producers", "consumers")
        perform(ops.Arrive(), *(integer(getattr(self, name), name)._read() for name in fields))

    def wait(self) -> None:
        """Waits for the end of the phase in which this thread arrived."""
        perform(ops.Wait(), integer(self.id, "id")._read(), integer(self.role, "role")._read())

    def arrive_wait(self) -> None:
        """Arrives, and then waits."""
        self.arrive()
        self.wait()
