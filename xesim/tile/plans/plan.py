"""What all payloads share."""

from __future__ import annotations

import abc
from typing import ClassVar, NamedTuple, NoReturn

import attrs
import numpy as np

from xesim.hardware.choices import MemLayout, MemSpace, MsgType, RegLayout
from xesim.hardware.dtypes import UNSIGNED, DType, int64, uint32
from xesim.hardware.errors import ConfigError
from xesim.lang.markers import Composite, Static
from xesim.lang.numeric import Int, Scalar, integer, report
from xesim.lang.pointer import Pointer
from xesim.tile.desc import TileDesc, packs_whole_groups, tile_index
from xesim.tile.mem_desc import MemDesc
from xesim.tile.tile import Tile


@attrs.frozen(eq=False)
class Position(Composite):
    """Where a payload is, in memory terms: x runs along the contiguous axis. Each plan reads what it needs."""

    base: Pointer
    width: Scalar
    height: Scalar
    pitch_bytes: Scalar
    """uint32, as in XeTLA. The other sizes and the coordinates are int32."""
    x: Scalar
    y: Scalar
    offset: Scalar
    """From the base, in bytes, as int64."""
    error: Scalar
    """How far XeTLA's arithmetic has put it from where it was meant to be."""


class Request(NamedTuple):
    """The options of one load or store."""

    l1: str
    l2: str
    oob_check: bool

    @property
    def hints(self) -> dict[str, str]:
        return {"l1": self.l1, "l2": self.l2}


def unsigned_offset(x: Scalar, y: Scalar, pitch_bytes: Scalar, elem_bytes: int) -> Scalar:
    """The byte offset as XeTLA's 1D payloads form it: from unsigned 32-bit coordinates, with a 32-bit product."""
    return (y.astype(uint32) * pitch_bytes).astype(int64) + x.astype(uint32).astype(int64) * elem_bytes


@attrs.frozen
class Plan(Static, abc.ABC):
    """All that is known of a payload while tracing."""

    message_type: ClassVar[MsgType]
    memory_space: ClassVar[MemSpace]
    STORE_HINTS: ClassVar[tuple[str, str]] = ("write_back", "write_back")

    dtype: DType
    tile_desc: TileDesc
    memory_layout: MemLayout
    alignment: int

    @property
    def elem_bytes(self) -> int:
        return self.dtype.itemsize

    @property
    def unit_bytes(self) -> int:
        return self.elem_bytes

    @property
    def mem_dtype(self) -> DType:
        """The type of a message's unit."""
        return self.dtype if self.unit_bytes == self.elem_bytes else UNSIGNED[self.unit_bytes]

    @property
    def scale_factor(self) -> int:
        """Elements to a unit."""
        return self.unit_bytes // self.elem_bytes

    @property
    def alignment_in_bytes(self) -> int:
        return self.alignment * self.elem_bytes

    @property
    def tile_bytes(self) -> int:
        return self.tile_desc.tile_elems * self.elem_bytes

    @property
    def block_bytes(self) -> int:
        return self.tile_desc.block_elems * self.elem_bytes

    @property
    def register_layout(self) -> RegLayout:
        return self.tile_desc.reg_layout

    @property
    def mem_transpose(self) -> bool:
        return self.memory_layout is MemLayout.col_major

    @property
    def reg_transpose(self) -> bool:
        return self.tile_desc.reg_transpose

    @property
    def trans(self) -> bool:
        return self.mem_transpose != self.reg_transpose

    @property
    def mem_transform(self) -> bool:
        """Whether a load packs rows for VNNI."""
        is_vnni = self.register_layout in (RegLayout.vnni_tiled, RegLayout.vnni_tiled_col_major)
        return is_vnni and self.elem_bytes < 4

    @property
    def swaps_axes(self) -> bool:
        """Whether the tile's y runs along the contiguous axis."""
        return self.mem_transpose

    def start(self, mem: MemDesc) -> Position:
        width, height, x, y = (integer(each, "a size") for each in (mem.width, mem.height, mem.x, mem.y))
        if self.swaps_axes:
            width, height, x, y = height, width, y, x
        pitch_bytes = integer(mem.pitch, "pitch", uint32) * self.elem_bytes
        offset = y.astype(int64) * pitch_bytes.astype(int64) + x.astype(int64) * self.elem_bytes
        return Position(mem.base, width, height, pitch_bytes, x, y, offset, integer(0, "error", int64))

    def moved(self, at: Position, x: Int, y: Int) -> Position:
        x, y = integer(x, "offset"), integer(y, "offset")
        offset = at.offset + x.astype(int64) * self.elem_bytes + y.astype(int64) * at.pitch_bytes.astype(int64)
        return attrs.evolve(at, x=at.x + x, y=at.y + y, offset=offset)

    def load(self, tile: Tile, at: Position, request: Request) -> None:
        self.refuse(f"{self.message_type} only stores; load with block_2d or unaligned_2d")

    @abc.abstractmethod
    def store(self, tile: Tile, at: Position, request: Request) -> None: ...

    def refuse(self, advice: str) -> NoReturn:
        where = f"{self.memory_layout} {self.memory_space} memory"
        raise ConfigError(f"{self.message_type} of {self.dtype} in {where} with {self.tile_desc}: {advice}")

    def warn_of_ignored_layout(self, tile: Tile) -> None:
        """Stores send registers as if they were tiled."""
        desc = tile.desc
        packed = 4 // self.elem_bytes if desc.reg_layout.startswith("vnni") and self.elem_bytes < 4 else 1
        is_tiled = packs_whole_groups(desc, transposed=False, packed=packed) and np.array_equal(
            desc.register_index(self.elem_bytes), tile_index(desc)
        )
        message = f"this {desc.reg_layout} tile is stored as if it were tiled, so it reaches memory still shuffled"
        report("store-ignores-reg-layout", not is_tiled and not (self.mem_transpose and desc.reg_transpose), message)
        report("store-ignores-col-major", self.mem_transpose, f"a {self.message_type} store does not transpose")
