"""Compares what XeTLA does with a tile to the plain meaning of its layout.

XeTLA accepts some layouts that it does not honour. Whether that matters depends on where the tile is, so
the comparison is made at run time, element by element. It is emitted only for those layouts.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from xesim.hardware.choices import RegLayout
from xesim.hardware.dtypes import Array, int64, uint32
from xesim.hardware.layouts import vnni_rows
from xesim.lang.functions import where
from xesim.lang.numeric import Scalar
from xesim.tile.desc import TileDesc, packs_whole_groups, tile_index


class Window(NamedTuple):
    """A position on a surface, in memory terms and elements."""

    x: Scalar
    y: Scalar
    width: Scalar
    height: Scalar

    def touches(self, columns: int, rows: int) -> Scalar:
        """Whether a rectangle that starts here has any element on the surface."""
        return (self.x < self.width) & (self.x > -columns) & (self.y < self.height) & (self.y > -rows)

    def places(self, columns: Array, rows: Array, pitch_bytes: Scalar, elem_bytes: int, *, clipped: bool) -> Any:
        """The byte offset of each element that far from here, or NOWHERE if it is clipped."""
        x, y = self.x + columns.astype(np.int32), self.y + rows.astype(np.int32)
        offsets = y.astype(int64) * pitch_bytes.astype(int64) + x.astype(int64) * elem_bytes
        inside = (x.astype(uint32) < self.width.astype(uint32)) & (y.astype(uint32) < self.height.astype(uint32))
        return where(inside, offsets, NOWHERE) if clipped else offsets


NOWHERE = np.int64(-1 << 62)


def coordinates(index: Array) -> tuple[Array, Array]:
    """The (column, row) of each register, from the register of each (row, column)."""
    row, column = np.divmod(np.argsort(index, axis=None), index.shape[1])
    return column, row


def named_order(desc: TileDesc, elem_bytes: int) -> Array:
    """The order that a descriptor names. VNNI with an incomplete group names none, and gets a reversed one."""
    is_vnni = desc.reg_layout in (RegLayout.vnni_tiled, RegLayout.vnni_tiled_col_major)
    if is_vnni and not packs_whole_groups(desc, transposed=False, packed=vnni_rows(elem_bytes)):
        return tile_index(desc)[::-1]
    return desc.register_index(elem_bytes)


def is_tiled_order(desc: TileDesc, elem_bytes: int) -> bool:
    return desc.reg_layout is RegLayout.tiled or np.array_equal(named_order(desc, elem_bytes), tile_index(desc))
