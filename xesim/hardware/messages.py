"""A message as it was sent."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from xesim.hardware.block2d import Block2d
from xesim.hardware.choices import AtomicOp, CacheHint
from xesim.hardware.drawing import Drawable
from xesim.hardware.dtypes import Array, int64

CLIPPED, PADDING, MASKED = range(-1 << 62, (-1 << 62) + 3)
"""Why a register byte has no address. They lie below any address, even one before its allocation."""
KINDS = frozenset(
    prefix + kind
    for prefix in ("", "slm_")
    for kind in (
        *(f"{shape}_{action}" for shape in ("block2d", "block") for action in ("load", "store", "prefetch")),
        *("gather", "scatter"),
        *(f"atomic_{op}" for op in AtomicOp),
    )
)
REASONS: dict[int, Any] = {CLIPPED: "clipped", PADDING: "padding", MASKED: "masked"}


@attrs.frozen
class BarrierEvent:
    """A thread reaching a "barrier", an "arrive" or a "fence", or coming out of a "wait".

    Attributes:
        kind: Which of the four.
        group, thread: Linear ids.
        file, line: The place in the source.
    """

    group: int
    thread: int
    kind: str
    id: int | None
    """Of a named barrier."""
    file: str
    line: int
    order: int
    """Its place among the traced events of its work-group."""


@attrs.frozen(kw_only=True, repr=False)
class Message(Drawable):
    """One hardware message. Fields that its kind lacks are None.

    Addresses count bytes from the start of the allocation, or of SLM.

    Attributes:
        kind: Such as "block_load".
        x, y, w, h, array_len: Of a 2D message: the corner, size and number of its blocks. Widths are in units.
        transpose, vnni: Whether a 2D load transposes, or packs for VNNI.
        reg_bytes: The size of a 2D message's register image.
        base, width_bytes, height, pitch_bytes: The surface of a 2D message.
        addr, count: Where a 1D block starts, and its number of units.
        offsets, pred, vector: Of a lane message: each lane's offset in bytes, which are enabled, and units to a lane.
        l1, l2: Its cache hints.
        buffer: The name of the argument or of the SLM allocation.
        group, thread: Linear ids.
        file, line: The place in the source.
    """

    kind: str
    elem_bytes: int
    """The message's unit, which is often wider than the tile's element."""

    # 2D block messages, in memory terms and message units.
    x: int | None = None
    y: int | None = None
    w: int | None = None
    h: int | None = None
    array_len: int | None = None
    transpose: bool | None = None
    vnni: bool | None = None
    reg_bytes: int | None = None
    base: int | None = None
    width_bytes: int | None = None
    height: int | None = None
    pitch_bytes: int | None = None

    # A 1D block is `count` units from `addr`. Lane i moves `vector` units at `addr + offsets[i]`,
    # if character i of `pred` is "1".
    addr: int | None = None
    count: int | None = None
    offsets: list[int] | None = None
    pred: str | None = None
    vector: int | None = None

    l1: CacheHint
    l2: CacheHint
    buffer: str
    group: int
    thread: int
    file: str
    line: int
    order: int = 0
    """Its place among the traced events of its work-group."""
    data: Array | None = attrs.field(default=None, eq=False)
    """The register bytes that were sent or received."""

    def byte_addresses(self) -> Array:
        """For each byte of the register operand, its address, or else `CLIPPED`, `PADDING` or `MASKED`."""
        within_unit = np.arange(self.elem_bytes)
        if self.w is not None:
            units = self._block_addresses()
        elif self.offsets is not None and self.pred is not None:
            lanes = np.array([int64.wrap((self.addr or 0) + each) for each in self.offsets])
            enabled = np.array([each == "1" for each in self.pred])
            units = np.where(enabled, lanes + self.elem_bytes * np.arange(self.vector or 1)[:, None], MASKED).ravel()
        else:
            units = (self.addr or 0) + self.elem_bytes * np.arange(self.count or 0)
        addresses: Array = (units[:, None] + np.where(units[:, None] <= MASKED, 0, within_unit)).ravel()
        return addresses

    def _block_addresses(self) -> Array:
        shape = (self.w or 1, self.h or 1, self.array_len or 1)
        block = Block2d(self.elem_bytes, *shape, bool(self.transpose), bool(self.vnni))
        which, row, column = np.indices(block.register_index.shape)
        x, y = (self.x or 0) + which * block.width + column, (self.y or 0) + row
        inside = (x >= 0) & (x < (self.width_bytes or 0) // self.elem_bytes) & (y >= 0) & (y < (self.height or 0))
        units = np.full(block.register_elems, PADDING)
        addresses = (self.base or 0) + y * (self.pitch_bytes or 0) + x * self.elem_bytes
        units[block.register_index] = np.where(inside, addresses, CLIPPED)
        return units[: self.reg_bytes // self.elem_bytes] if self.reg_bytes else units

    def __repr__(self) -> str:
        if self.addr is None and self.x is None:
            return f"<{self.kind} d{8 * self.elem_bytes} {self.buffer}>"
        if self.w is not None:
            flags = "".join(f" {flag}" for flag in ("transpose", "vnni") if getattr(self, flag))
            blocks = f"{self.array_len} x " if self.array_len != 1 else ""
            what = f"{blocks}{self.w} wide, {self.h} high{flags} at x={self.x}, y={self.y}"
        elif self.pred is not None:
            what = f"{self.pred.count('1')} of {len(self.pred)} lanes from byte {self.addr}"
        else:
            what = f"{self.count} units at byte {self.addr}"
        return f"<{self.kind} d{8 * self.elem_bytes} {self.buffer}: {what}>"
