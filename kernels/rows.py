"""Walks along a matrix's rows a chunk at a time, in fp32, whatever the matrix holds and however it lies."""

from __future__ import annotations

import abc
from collections.abc import Iterator
from typing import Any

import attrs

import xesim as xe

from .host import Array, has_dense_rows, row_alignment

_LANES = 16
_BLOCK_REACH_BYTES = 1 << 32


@attrs.frozen
class Rows:
    """A matrix, or one row, as a kernel's argument. `alignment` is in bytes, and 0 if `block_1d` cannot reach it."""

    data: Any
    """An array on the host, and so a pointer in the kernel."""
    alignment: xe.Const[int]

    @classmethod
    def of(cls, array: Array, chunk_size: int) -> Rows:
        """For the host. `block_1d` needs whole, aligned dwords, has no bounds check, and reaches 4 GiB."""
        matrix = array.reshape(1, -1) if array.ndim == 1 else array
        alignment = min(row_alignment(matrix), 8)
        is_whole = matrix.shape[1] % chunk_size == chunk_size * matrix.itemsize % 4 == 0
        is_near = len(matrix) * matrix.strides[0] <= _BLOCK_REACH_BYTES
        return cls(matrix, alignment if has_dense_rows(matrix) and is_whole and is_near and alignment >= 4 else 0)

    def cursor(self, chunk_size: int, x: xe.Int, y: xe.Int = 0) -> Cursor:
        return (BlockCursor if self.alignment else LaneCursor)(self, chunk_size, x, y)


class Cursor(abc.ABC):
    """Each load or store takes the next chunk of the row."""

    def __init__(self, rows: Rows, chunk_size: int, x: xe.Int, y: xe.Int) -> None:
        self.data, self.chunk_size = rows.data, chunk_size

    def load(self, dtype: xe.DType = xe.fp32) -> xe.Vector:
        values = self._read()
        self.move(self.chunk_size)
        return values.astype(dtype)

    def store(self, values: xe.Vector) -> None:
        self._write(values.astype(self.data.dtype))
        self.move(self.chunk_size)

    @abc.abstractmethod
    def move(self, x: xe.Int, y: xe.Int = 0) -> None: ...

    @abc.abstractmethod
    def _read(self) -> xe.Vector: ...

    @abc.abstractmethod
    def _write(self, values: xe.Vector) -> None: ...


class BlockCursor(Cursor):
    """XeTLA's way: a tile of one row, and a `block_1d` payload."""

    def __init__(self, rows: Rows, chunk_size: int, x: xe.Int, y: xe.Int) -> None:
        super().__init__(rows, chunk_size, x, y)
        self.desc, (height, width) = xe.TileDesc(chunk_size, 1, chunk_size, 1), self.data.shape
        alignment = rows.alignment // self.data.dtype.itemsize
        surface = xe.MemDesc(self.data, width, height, self.data.strides[0], x, y, alignment=alignment)
        self.payload = xe.MemPayload(surface, self.desc, "block_1d")

    def move(self, x: xe.Int, y: xe.Int = 0) -> None:
        self.payload.update_tdesc(x, "x_dir")
        self.payload.update_tdesc(y, "y_dir")

    def _read(self) -> xe.Vector:
        tile = xe.Tile(self.data.dtype, self.desc)
        xe.tile_load(tile, self.payload)
        return tile.reg

    def _write(self, values: xe.Vector) -> None:
        tile = xe.Tile(self.data.dtype, self.desc)
        tile.reg = values
        xe.tile_store(tile, self.payload, l1="uncached")


class LaneCursor(Cursor):
    """For any strides and any length: an element to a lane. Past the row's end, loads are zero and stores dropped."""

    def __init__(self, rows: Rows, chunk_size: int, x: xe.Int, y: xe.Int) -> None:
        super().__init__(rows, chunk_size, x, y)
        self.x: Any = x
        self.y: Any = y

    def move(self, x: xe.Int, y: xe.Int = 0) -> None:
        self.x, self.y = self.x + x, self.y + y

    def _messages(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """For each message, its first element in the chunk, and its lanes."""
        pitch, step = (stride.astype(xe.int64) * self.data.dtype.itemsize for stride in self.data.strides)
        end = xe.minimum(self.x + self.chunk_size, self.data.shape[1])
        for start in range(0, self.chunk_size, _LANES):
            column = xe.arange(_LANES) + (self.x + start)
            yield start, {"byte_offsets": column * step + self.y * pitch, "pred": column < end}

    def _read(self) -> xe.Vector:
        parts = [xe.gather(self.data, other=0, **lanes) for _, lanes in self._messages()]
        return xe.concatenate(parts).select(self.chunk_size)

    def _write(self, values: xe.Vector) -> None:
        padded = xe.concatenate([values, xe.zeros(_LANES, values.dtype)])
        for start, lanes in self._messages():
            xe.scatter(self.data, padded[start : start + _LANES], **lanes)
