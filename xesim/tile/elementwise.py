"""Conversions, reductions and broadcasts of whole tiles."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from xesim.hardware.choices import ReduceOp, RegLayout
from xesim.hardware.dtypes import DTypeLike, as_dtype
from xesim.lang.constructors import as_vector, concatenate
from xesim.lang.functions import rint
from xesim.lang.numeric import Number, Operand, apply
from xesim.lang.vector import REDUCTIONS, Vector
from xesim.tile.shuffles import in_tiled_order, reordered, require, require_same_blocks
from xesim.tile.tile import Tile

_BROADCAST_OPS = {"plus": "add", "minus": "sub", "mul": "mul", "div": "div"}


def elemwise_cvt(dst: Tile, src: Tile, scale: Number | None = None) -> None:
    """Converts register by register, after multiplying by `scale` if there is one.

    Unlike `astype`, a float becomes the nearest integer, ties to even, and saturates.
    """
    require_same_blocks("elemwise_cvt", dst, src)
    require(
        RegLayout.linear not in (dst.desc.reg_layout, src.desc.reg_layout),
        "elemwise_cvt",
        "use tiles that are not 'linear'",
    )
    values = src.reg if scale is None else src.reg.astype(np.float32) * scale
    dst.reg = (rint(values) if values.dtype.is_float and dst.dtype.is_integer else values).astype(dst.dtype)


def _check_dim(function: str, dim: int) -> None:
    require(dim in (0, 1), function, f"make dim 0 (along y, for each column) or 1 (along x, for each row), not {dim!r}")


def tile_reduce(src: Tile, op: str, dim: int, *, dtype_out: DTypeLike = None, dtype_acc: DTypeLike = None) -> Vector:
    """Combines each row (`dim=1`) or each column (`dim=0`) by "sum", "prod", "min" or "max".

    It works in `dtype_acc`, by default the tile's type, and gives `dtype_out`, by default the same.
    """
    _check_dim("tile_reduce", dim)
    desc, name = src.desc, REDUCTIONS[ReduceOp(op)]
    values = in_tiled_order(src)
    values = values if dtype_acc is None or as_dtype(dtype_acc) is src.dtype else values.astype(dtype_acc)

    def combine(parts: list[Any]) -> Any:
        return functools.reduce(lambda total, part: apply(name, total, part), parts)

    results = []
    for block in desc.blocks[:: desc.num_block_x]:
        band = values.select(block.size * desc.num_block_x, offset=block.start).reshape(-1, block.height, block.width)
        results.append(combine(list(band)).reduce(op, axis=1) if dim else _fold_rows(band, name).reshape(-1))
    result: Vector = concatenate(results) if dim else combine(results)
    return result.astype(result.dtype if dtype_out is None else dtype_out)


def _fold_rows(band: Any, name: str) -> Any:
    """Halves the rows of each block until one is left."""
    while (rows := band.shape[1]) > 1:
        folded: Any = apply(name, band[:, : rows // 2], band[:, rows - rows // 2 :])
        if rows % 2:
            folded[:, :1] = apply(name, folded[:, :1], band[:, rows // 2 : rows // 2 + 1])
        band = folded
    return band


def tile_broadcast(tile: Tile, data: Operand, dim: int) -> Vector:
    """One value for each row (`dim=1`) or column (`dim=0`), spread over the tile in its register order.

    It undoes the shape of `tile_reduce`: `tile.reg - tile_broadcast(tile, tile_reduce(tile, "max", 1), 1)`.
    """
    _check_dim("tile_broadcast", dim)
    values, index = as_vector(data, "data"), tile.desc.register_index(tile.dtype.itemsize)
    length = index.shape[1 - dim]
    require(values.size == length, "tile_broadcast", f"give {length} values, one for each {('column', 'row')[dim]}")
    return reordered(values, np.indices(index.shape)[1 - dim], index)


def tile_broadcast_op(tile: Tile, data: Operand, op: str) -> None:
    """Applies "plus", "minus", "mul" or "div" between each row and its one value in `data`, in place."""
    require(op in _BROADCAST_OPS, "tile_broadcast_op", f"make op one of {', '.join(_BROADCAST_OPS)}, not {op!r}")
    result = apply(_BROADCAST_OPS[op], tile.reg, tile_broadcast(tile, data, 1))
    tile.reg = result if result.dtype is tile.dtype else result.astype(tile.dtype)
