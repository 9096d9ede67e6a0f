"""`tile_load`, `tile_store` and `tile_prefetch`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import attrs

from xesim.hardware.drawing import Drawable
from xesim.hardware.dtypes import fp32, tf32
from xesim.hardware.errors import ConfigError
from xesim.hardware.findings import Finding
from xesim.hardware.messages import Message
from xesim.lang.context import current
from xesim.lang.markers import Static
from xesim.tile.payload import MemPayload
from xesim.tile.plans.plan import Plan, Request
from xesim.tile.plans.prefetch import PrefetchPlan
from xesim.tile.prefetch import PrefetchPayload
from xesim.tile.tile import Tile

Action = Literal["load", "store", "prefetch"]


@attrs.frozen(eq=False, repr=False)
class Access(Static, Drawable):
    """One tile load, store or prefetch. Its lists are filled in immediate mode and under `debug=True`."""

    action: Action
    _plan: Plan
    messages: list[Message]
    findings: list[Finding]

    def __repr__(self) -> str:
        plan = self._plan
        head = f"tile_{self.action} of {plan.dtype} {plan.tile_desc} by {plan.message_type}"
        return "\n".join([head, *(f"  {each}" for each in self.messages), *map(str, self.findings)])


def _perform(action: Action, plan: Plan, send: Callable[[], None]) -> Access:
    with current().recording((action, plan)) as recording:
        send()
    return Access(action, plan, recording.messages, recording.findings)


def _plan_for(action: Action, tile: Tile, payload: MemPayload) -> Plan:
    if not (isinstance(tile, Tile) and isinstance(payload, MemPayload)):
        raise TypeError(
            f"tile_{action} takes a Tile and a MemPayload, not a {type(tile).__name__} and a {type(payload).__name__}"
        )
    plan = payload._plan
    if tile.dtype is not plan.dtype and {tile.dtype, plan.dtype} != {tf32, fp32}:
        raise ConfigError(f"the tile holds {tile.dtype} and the memory {plan.dtype}; convert in a tile of {plan.dtype}")
    desc = attrs.evolve(tile.desc, reg_layout=plan.register_layout) if action == "store" else tile.desc
    if desc != plan.tile_desc:
        raise ConfigError(f"the tile is a {tile.desc} and the payload is for a {plan.tile_desc}; use one for both")
    return plan


def tile_load(
    tile: Tile, payload: MemPayload, *, l1: str = "cached", l2: str = "cached", oob_check: bool = True
) -> Access:
    """Fills a tile from memory.

    What lies outside the surface loads as zero with `block_2d`, and with `unaligned_2d` unless `oob_check` is off.
    The other messages ignore the surface's size. Cache hints are for global memory.
    """
    plan, request = _plan_for("load", tile, payload), Request(l1, l2, bool(oob_check))
    return _perform("load", plan, lambda: plan.load(tile, payload._where(), request))


def tile_store(
    tile: Tile, payload: MemPayload, *, l1: str | None = None, l2: str | None = None, oob_check: bool = True
) -> Access:
    """Writes a tile to memory, or with `atomic_add` adds it.

    What lies outside the surface is dropped by `block_2d`, and by `unaligned_2d` and `atomic_add` unless
    `oob_check` is off. Both hints default to "write_back", except that an atomic's `l1` is "uncached".
    """
    plan = _plan_for("store", tile, payload)
    request = Request(l1 or plan.STORE_HINTS[0], l2 or plan.STORE_HINTS[1], bool(oob_check))
    return _perform("store", plan, lambda: plan.store(tile, payload._where(), request))


def tile_prefetch(payload: PrefetchPayload, *, l1: str = "cached", l2: str = "cached") -> Access:
    """Asks for this thread's share of a tile to be brought into the caches."""
    plan = getattr(payload, "_plan", None)
    if not isinstance(plan, PrefetchPlan):
        raise TypeError(f"tile_prefetch takes a PrefetchPayload, not a {type(payload).__name__}")
    return _perform("prefetch", plan, lambda: plan.prefetch(payload._where(), Request(l1, l2, False)))
