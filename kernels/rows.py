"""Walks along an array's last axis a chunk at a time, whatever the array holds and however it lies."""

from __future__ import annotations

import abc
import math
import operator
from collections.abc import Iterator
from typing import Any

import attrs

import xesim as xe

from .host import Array, as_matrix, has_dense_rows, row_alignment

_LANES = 16
_BLOCK_UNITS = 64
"""XeTLA's `block_1d` sends this many units at once, and makes a unit as wide as the declared alignment."""
_LONGEST_CHUNK = 1024
_RAGGED_CHUNK = 64


def choose_chunk(columns: int, given: int | None = None, longest: int = 256) -> int:
    """Unless one is given, a chunk size that divides the row, so that block messages serve, or that suits gathers."""
    if given is not None:
        if not 1 <= given <= _LONGEST_CHUNK:
            raise ValueError(f"chunk_size must be from 1 to {_LONGEST_CHUNK}, to fit in registers, not {given}")
        return operator.index(given)
    chunk = math.gcd(columns, longest)
    return chunk if chunk >= _LANES else _LANES if columns < _LANES else _RAGGED_CHUNK


@attrs.frozen
class Rows:
    """An array as a kernel's argument: rows of its last axis, numbered through all its other axes."""

    data: Any
    """An array on the host, and so a pointer in the kernel."""
    alignment: xe.Const[int]
    """In bytes, and 0 if `block_1d` cannot reach it."""

    @classmethod
    def of(cls, array: Any, chunk_size: int, arch: xe.Arch | str = "pvc") -> Rows:
        """For the host. `block_1d` has no bounds check, so it is used if chunks are whole and are aligned dwords."""
        whole: Array = xe.asarray(array, fetch=False)
        matrix = as_matrix(whole)
        data = whole if matrix is None else matrix
        alignment = min(row_alignment(data), xe.get_arch(arch).max_block_1d_bytes // _BLOCK_UNITS)
        is_whole = data.shape[-1] % chunk_size == chunk_size * data.itemsize % 4 == 0
        return cls(data, alignment if has_dense_rows(data) and is_whole and alignment >= 4 else 0)

    @property
    def count(self) -> Any:
        """The number of rows."""
        return math.prod(self.data.shape[1:-1], start=self.data.shape[0])

    @property
    def length(self) -> Any:
        """The number of elements in a row."""
        return self.data.shape[-1]

    def start_of(self, y: Any) -> xe.Pointer:
        """A pointer to row `y`."""
        data: xe.Pointer = self.data
        strides, offset = [stride.astype(xe.int64) for stride in data.strides], 0
        for axis in reversed(range(1, len(strides) - 1)):
            y, index = divmod(y, self.data.shape[axis])
            offset += strides[axis] * index
        total: xe.Int = offset + strides[0] * y
        return data + total

    def cursor(self, chunk_size: int, x: xe.Int, y: xe.Int = 0) -> Cursor:
        """Starts at element `x` of row `y`. `x` is a multiple of the chunk size that `of` was given."""
        return (BlockCursor if self.alignment else LaneCursor)(self, chunk_size, x, y)

    def load(self, chunk_size: int, x: xe.Int, y: xe.Int = 0, dtype: xe.DType = xe.fp32, other: float = 0) -> xe.Vector:
        """One chunk, converted to `dtype`, with `other` past the row's end."""
        values = self.cursor(chunk_size, x, y).load(dtype)
        if other and not self.alignment:
            values = xe.where(xe.arange(chunk_size) + x < self.length, values, other)
        return values

    def store(self, values: xe.Vector, x: xe.Int, y: xe.Int = 0) -> None:
        """One chunk, converted to the array's type."""
        self.cursor(values.size, x, y).store(values)


class Cursor(abc.ABC):
    """Each load or store takes the next chunk of the row."""

    def __init__(self, rows: Rows, chunk_size: int) -> None:
        self._dtype, self._chunk_size = rows.data.dtype, chunk_size

    def load(self, dtype: xe.DType = xe.fp32) -> xe.Vector:
        """The next chunk, converted to `dtype`."""
        values = self._read()
        self._advance()
        return values.astype(dtype)

    def store(self, values: xe.Vector) -> None:
        """Writes the next chunk, converted to the array's type."""
        self._write(values.astype(self._dtype))
        self._advance()

    @abc.abstractmethod
    def _advance(self) -> None: ...

    @abc.abstractmethod
    def _read(self) -> xe.Vector: ...

    @abc.abstractmethod
    def _write(self, values: xe.Vector) -> None: ...


class BlockCursor(Cursor):
    """XeTLA's way: a tile of one row, and a `block_1d` payload."""

    def __init__(self, rows: Rows, chunk_size: int, x: xe.Int, y: xe.Int) -> None:
        super().__init__(rows, chunk_size)
        self.desc = xe.TileDesc(chunk_size, 1, chunk_size, 1)
        alignment = max(rows.alignment // self._dtype.itemsize, 1)
        row = xe.MemDesc(rows.start_of(y), rows.length, 1, rows.length, x, alignment=alignment)
        self.payload = xe.MemPayload(row, self.desc, "block_1d")

    def _advance(self) -> None:
        self.payload.update_tdesc(self._chunk_size)

    def _read(self) -> xe.Vector:
        tile = xe.Tile(self._dtype, self.desc)
        xe.tile_load(tile, self.payload)
        return tile.reg

    def _write(self, values: xe.Vector) -> None:
        tile = xe.Tile(self._dtype, self.desc)
        tile.reg = values
        xe.tile_store(tile, self.payload, l1="uncached")


class LaneCursor(Cursor):
    """For any strides and any length: an element to a lane. Past the row's end, loads are zero and stores dropped."""

    def __init__(self, rows: Rows, chunk_size: int, x: xe.Int, y: xe.Int) -> None:
        super().__init__(rows, chunk_size)
        self.row, self.length = rows.start_of(y), rows.length
        self.step_bytes = rows.data.strides[-1].astype(xe.int64) * self._dtype.itemsize
        self.x: Any = x

    def _advance(self) -> None:
        self.x = self.x + self._chunk_size

    def _messages(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """For each message, its first element in the chunk, and its lanes."""
        end = xe.minimum(self.x + self._chunk_size, self.length)
        for start in range(0, self._chunk_size, _LANES):
            column = xe.arange(_LANES) + (self.x + start)
            yield start, {"byte_offsets": column * self.step_bytes, "pred": column < end}

    def _read(self) -> xe.Vector:
        parts = [xe.gather(self.row, other=0, **lanes) for _, lanes in self._messages()]
        return xe.concatenate(parts).select(self._chunk_size)

    def _write(self, values: xe.Vector) -> None:
        padded = xe.concatenate([values, xe.zeros(_LANES, values.dtype)])
        for start, lanes in self._messages():
            xe.scatter(self.row, padded[start : start + _LANES], **lanes)
