"""A message as it was sent."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import attrs
import numpy as np

from xesim.hardware.block2d import Block2d
from xesim.hardware.choices import AtomicOp, CacheHint, MemSpace
from xesim.hardware.drawing import Drawable
from xesim.hardware.dtypes import Array

CLIPPED, PADDING, MASKED = range(-1 << 62, (-1 << 62) + 3)
"""Why a register byte has no address. They lie below any address, even one before its allocation."""
REASONS: dict[int, Any] = {CLIPPED: "clipped", PADDING: "padding", MASKED: "masked"}


class Kind(NamedTuple):
    """What one kind of message does."""

    action: Literal["load", "store", "prefetch", "atomic"]
    reads: bool
    """Whether the registers get what memory held."""
    writes: bool
    """Whether memory may change."""
    sends: bool
    """Whether it carries values from the registers."""
    space: MemSpace = MemSpace.global_


_LOAD = Kind("load", reads=True, writes=False, sends=False)
_STORE = Kind("store", reads=False, writes=True, sends=True)
_PREFETCH = Kind("prefetch", reads=False, writes=False, sends=False)
_ATOMIC = Kind("atomic", reads=True, writes=True, sends=True)
_GLOBAL_KINDS = {
    **{f"{shape}_{each.action}": each for shape in ("block2d", "block") for each in (_LOAD, _STORE, _PREFETCH)},
    "gather": _LOAD,
    "scatter": _STORE,
    **{f"atomic_{op}": _ATOMIC for op in AtomicOp},
    "atomic_iinc": _ATOMIC._replace(sends=False),
    "atomic_idec": _ATOMIC._replace(sends=False),
    "atomic_load": _ATOMIC._replace(sends=False, writes=False),
}
KINDS = _GLOBAL_KINDS | {f"slm_{name}": kind._replace(space=MemSpace.local) for name, kind in _GLOBAL_KINDS.items()}
"""Every kind of message. Whatever needs a message's direction asks here, and never reads it from the name."""


class WrappedName(str):
    """The name of an array that a record only wraps.

    As a string it is the array's path among the arguments, such as "a.base", which programs use as a key.
    People know the array by the record's name, which `label_of` gives.
    """

    __slots__ = ()


def label_of(name: str) -> str:
    """What findings and pictures call a buffer. One with no name stands for every address that is in no other."""
    return name.rpartition(".")[0] if isinstance(name, WrappedName) else name or "(no buffer)"


@attrs.frozen
class BarrierEvent:
    """A thread reaching a "barrier", an "arrive" or a "fence", or coming out of a "wait".

    The halves of a split work-group barrier are "barrier_arrive" and "barrier_wait".

    Attributes:
        kind: Which of these.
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
    """The register bytes that were sent, or if none were, those that were received."""
    found: Array | None = attrs.field(default=None, eq=False)
    """Of an atomic: the bytes that its lanes found in memory."""

    @property
    def action(self) -> str:
        """What it does: "load", "store", "prefetch" or "atomic"."""
        return KINDS[self.kind].action

    @property
    def reads(self) -> bool:
        """Whether the registers get what memory held."""
        return KINDS[self.kind].reads

    @property
    def writes(self) -> bool:
        """Whether it may change memory."""
        return KINDS[self.kind].writes

    def byte_addresses(self) -> Array:
        """For each byte of the register operand, its address, or else `CLIPPED`, `PADDING` or `MASKED`."""
        addresses, reasons = (each[:, None] for each in aim(self))
        return np.where(reasons, reasons, addresses + np.arange(self.elem_bytes)).ravel()

    def __repr__(self) -> str:
        head = f"{self.kind} d{8 * self.elem_bytes} {label_of(self.buffer)}"
        if self.addr is None and self.x is None:
            return f"<{head}>"
        if self.w is not None:
            flags = "".join(f" {flag}" for flag in ("transpose", "vnni") if getattr(self, flag))
            blocks = f"{self.array_len} x " if self.array_len != 1 else ""
            what = f"{blocks}{self.w} wide, {self.h} high{flags} at x={self.x}, y={self.y}"
        elif self.pred is not None:
            what = f"{self.pred.count('1')} of {len(self.pred)} lanes from byte {self.addr}"
        else:
            what = f"{self.count} units at byte {self.addr}"
        return f"<{head}: {what}>"


def aim(message: Message) -> tuple[Array, Array]:
    """For each unit of the register operand: the address that it is aimed at, and why it does not get there, or 0."""
    unit, start = message.elem_bytes, message.addr or 0
    if message.w is not None:
        rows, columns, is_padding = block_places(message)
        is_inside = (columns >= 0) & (columns < (message.width_bytes or 0) // unit)
        is_inside &= (rows >= 0) & (rows < (message.height or 0))
        addresses = (message.base or 0) + rows * (message.pitch_bytes or 0) + columns * unit
        return addresses, np.where(is_padding, PADDING, np.where(is_inside, 0, CLIPPED))
    if message.offsets is not None and message.pred is not None:
        lanes = np.array([(start + each) % (1 << 64) for each in message.offsets], np.uint64).view(np.int64)
        vector = message.vector or 1
        reasons = np.array([0 if each == "1" else MASKED for each in message.pred] * vector)
        return (lanes + unit * np.arange(vector)[:, None]).ravel(), reasons
    return start + unit * np.arange(message.count or 0), np.zeros(message.count or 0, np.int64)


def block_places(message: Message) -> tuple[Array, Array, Array]:
    """For each unit of a 2D message's operand: its row and column on the surface, and whether it is only padding."""
    shape = (message.w or 1, message.h or 1, message.array_len or 1)
    block = Block2d(message.elem_bytes, *shape, bool(message.transpose), bool(message.vnni))
    which, row, column = np.indices(block.register_index.shape)
    (rows, columns), is_padding = np.zeros((2, block.register_elems), np.int64), np.ones(block.register_elems, bool)
    rows[block.register_index] = (message.y or 0) + row
    columns[block.register_index] = (message.x or 0) + which * block.width + column
    is_padding[block.register_index] = False
    count = message.reg_bytes // message.elem_bytes if message.reg_bytes else None
    return rows[:count], columns[:count], is_padding[:count]
