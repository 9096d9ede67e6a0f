"""Brings one operand of a matrix product into SLM, a piece from each thread."""

from __future__ import annotations

from typing import Any

import xesim as xe

from ..matrices import Matrix, TileReader


class Stage:
    """Two halves of SLM, each with `tiles` tiles one above another. This thread reads number `tile`.

    So do `sharers` threads in all, and the cooperative load helper gives each a piece of it to fetch.
    """

    def __init__(
        self, name: str, source: Matrix, desc: xe.TileDesc, tiles: int, tile: Any, sharers: int, sharer: Any
    ) -> None:
        helper = xe.CooperativeLoadHelper(desc, source.layout, sharers)
        if helper.has_redundant_wg:
            raise xe.ConfigError(f"{sharers} threads cannot each load a piece 16 long of {desc}; make the tile larger")
        self.source, self.desc, self.piece = source, desc, helper.co_tile_desc
        self.piece_x, self.piece_y = helper.get_offset_x(sharer), helper.get_offset_y(sharer)
        self.top, self.half_height = tile * desc.tile_size_y, tiles * desc.tile_size_y
        self.slm = Matrix.local(2 * self.half_height, desc.tile_size_x, source.dtype, name)

    def fill(self, half: Any, x: Any, y: Any) -> None:
        """Copies this thread's piece of the tile at (`x`, `y`) of the source."""
        piece = self.source.load(self.piece.tile_size_y, self.piece.tile_size_x, x + self.piece_x, y + self.piece_y)
        self.slm.store(piece, self.piece_x, half * self.half_height + self.top + self.piece_y)

    def reader(self, half: Any) -> TileReader:
        return self.slm.reader(self.desc, 0, half * self.half_height + self.top)
