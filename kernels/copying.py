"""A copy: the smallest kernel that moves tiles, by the best message that the arrays allow."""

from __future__ import annotations

from typing import Any

import xesim as xe

from .host import Array, arch_of, as_matrix, ceil_div, check_apart, checked, fits_block_2d, has_dense_rows

_THREADS = 8
_LANES = 16
_UNALIGNED_REACH_BYTES = 1 << 32


@xe.kernel
def copy_tiles(item: xe.NdItem, src: xe.Pointer, dst: xe.Pointer, desc: xe.TileDesc, msg_type: str) -> None:
    """Each thread takes a band of rows, and walks along it. The messages clip at the edges."""
    rows, columns = src.shape
    y = (item.get_group(0) * item.get_local_range(0) + item.get_local_id(0)) * desc.tile_size_y
    if y >= rows:
        return
    alignment = 1 if msg_type == "unaligned_2d" else 8  # lanes of several elements would cross the edges
    load, store = (
        xe.MemPayload(xe.MemDesc(each, columns, rows, each.strides[0], 0, y, alignment=alignment), desc, msg_type)
        for each in (src, dst)
    )
    tile = xe.Tile(src.dtype, desc)
    for _ in range(0, columns, desc.tile_size_x):
        xe.tile_load(tile, load)
        xe.tile_store(tile, store)
        load.update_tdesc(desc.tile_size_x)
        store.update_tdesc(desc.tile_size_x)


@xe.kernel
def copy_elements(item: xe.NdItem, src: xe.Pointer, dst: xe.Pointer, size: xe.Scalar) -> None:
    """For any strides: each lane works out where its own element lies in both arrays."""
    thread = item.get_group(0).astype(xe.int64) * item.get_local_range(0) + item.get_local_id(0)
    number = thread * _LANES + xe.arange(_LANES)
    exists = number < size
    source, target = xe.zeros(_LANES, xe.int64), xe.zeros(_LANES, xe.int64)
    for axis in reversed(range(len(src.shape))):
        number, index = divmod(number, xe.maximum(src.shape[axis], 1))
        source += index * src.strides[axis]
        target += index * dst.strides[axis]
    values = xe.gather(src, byte_offsets=source * src.dtype.itemsize, pred=exists)
    xe.scatter(dst, values, byte_offsets=target * dst.dtype.itemsize, pred=exists)


def copy(src: Any, dst: Any, *, tile: xe.TileDesc | None = None, msg_type: str | None = None, **options: Any) -> xe.Run:
    """Copies `src` to `dst`, which has the same shape and type. They may have any strides, and must not overlap.

    Matrices go by "block_2d" if they are legal surfaces, and otherwise by "unaligned_2d". Arrays that do not share
    a contiguous axis go element by element. `tile` and `msg_type` override the choice, for better or worse.
    """
    source = checked(src, "src")
    target = checked(dst, "dst", source.shape, [xe.as_dtype(source.dtype)])
    check_apart("dst", target, {"src": source}, may_be_same=True)
    matrices = _as_matrices(source, target) or _as_matrices(source.T, target.T)
    if matrices and msg_type is None:
        if all(fits_block_2d(each, arch_of(options)) for each in matrices):
            msg_type = "block_2d"
        elif tile or all(len(each) * each.strides[0] <= _UNALIGNED_REACH_BYTES for each in matrices):
            msg_type = "unaligned_2d"
    if not matrices and (tile or msg_type):
        raise ValueError("tile= and msg_type= need src and dst to be matrices with the same contiguous axis")
    if not matrices or msg_type is None:
        groups = max(ceil_div(source.size, _THREADS * _LANES), 1)
        size = xe.int64(source.size)
        return xe.launch(copy_elements, source, target, size, **{"groups": groups, "threads": _THREADS, **options})
    tile = tile or _default_tile(matrices[0], msg_type)
    bands = ceil_div(len(matrices[0]), tile.tile_size_y)
    grid: dict[str, Any] = {"groups": ceil_div(bands, _THREADS), "threads": min(bands, _THREADS)}
    return xe.launch(copy_tiles, *matrices, tile, msg_type, **grid | options)


def _as_matrices(source: Array, target: Array) -> tuple[Array, Array] | None:
    first, second = as_matrix(source), as_matrix(target)
    if first is None or second is None or not (source.size and has_dense_rows(first) and has_dense_rows(second)):
        return None
    return first, second


def _default_tile(matrix: Array, msg_type: str) -> xe.TileDesc:
    rows = min(len(matrix), 8)
    if msg_type != "block_2d":
        return xe.TileDesc(2 * _LANES, rows, 2 * _LANES, 1)
    line = 64 // matrix.itemsize
    return xe.TileDesc(line * min(ceil_div(matrix.shape[1], line), 8), rows, line, rows)
