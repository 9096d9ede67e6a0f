"""A message as it was sent."""

from __future__ import annotations

import attrs

from xesim.hardware.choices import CacheHint
from xesim.hardware.drawing import Drawable
from xesim.hardware.dtypes import Array


@attrs.frozen(kw_only=True, repr=False)
class Message(Drawable):
    """One hardware message. Fields that its kind lacks are None.

    Addresses count bytes from the start of the allocation, or of SLM.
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
    data: Array | None = attrs.field(default=None, eq=False)
    """The register bytes that were sent or received."""

    def __repr__(self) -> str:
        if self.w is not None:
            flags = "".join(f" {flag}" for flag in ("transpose", "vnni") if getattr(self, flag))
            blocks = f"{self.array_len} x " if self.array_len != 1 else ""
            what = f"{blocks}{self.w} wide, {self.h} high{flags} at x={self.x}, y={self.y}"
        elif self.pred is not None:
            what = f"{self.pred.count('1')} of {len(self.pred)} lanes from byte {self.addr}"
        else:
            what = f"{self.count} units at byte {self.addr}"
        return f"<{self.kind} d{8 * self.elem_bytes} {self.buffer}: {what}>"
