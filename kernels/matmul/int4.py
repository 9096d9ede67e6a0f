"""A matrix product whose weights have 4 bits, and are turned into floats in registers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import xesim as xe

from ..host import FLOATS, Array, arch_of, ceil_div, checked_2d, elements, widened
from ..matrices import Matrix, Prefetcher
from .dense import checked_result, gemm_reference, launch_gemm
from .epilogues import EpilogueOp
from .group import GroupGemm
from .tiling import GemmTiling

_MIDDLE = 8
"""The zero point of symmetric weights."""


@attrs.frozen
class Int4Weights:
    """Stands in for the `Matrix` B of a `GroupGemm`."""

    packed: Matrix
    scales: Matrix
    zero_points: Matrix | None
    group_size: int
    dtype: xe.DType

    def reader(self, desc: xe.TileDesc, x: xe.Int, y: xe.Int, along: str) -> Int4Reader:
        return Int4Reader(self, desc, x, y)

    def prefetcher(self, desc: xe.TileDesc, x: Any, y: xe.Int, along: str, threads: int, own: xe.Int) -> Prefetcher:
        packed = xe.TileDesc(desc.tile_size_x // 2, desc.tile_size_y, 1, 1)
        return self.packed.prefetcher(packed, x // 2, y, along, threads, own)


class Int4Reader:
    """Gives tiles down K, each within one group, ready for DPAS."""

    def __init__(self, weights: Int4Weights, desc: xe.TileDesc, x: Any, y: Any) -> None:
        self.weights, self.desc, self.x, self.y = weights, desc, x, y

    def next(self, _: None = None) -> xe.Tile:
        weights, rows, columns = self.weights, self.desc.tile_size_y, self.desc.tile_size_x
        pairs, group = weights.packed.load(rows, columns // 2, self.x // 2, self.y), self.y // weights.group_size
        self.y = self.y + rows

        levels = xe.empty((rows, columns), xe.uint8)
        levels[:, 0::2], levels[:, 1::2] = pairs & 15, pairs >> 4
        zero = _MIDDLE if weights.zero_points is None else weights.zero_points.load(1, columns, self.x, group)
        scale = weights.scales.load(1, columns, self.x, group).astype(weights.dtype)
        tile = xe.Tile(weights.dtype, self.desc)
        tile.matrix = (levels.astype(weights.dtype) - zero) * scale
        return tile


def gemm_int4(
    a: Any,
    packed: Any,
    scales: Any,
    out: Any,
    *,
    zero_points: Any = None,
    group_size: int | None = None,
    epilogue: Sequence[EpilogueOp] = (),
    tiling: GemmTiling | None = None,
    split_k: int = 1,
    **options: Any,
) -> xe.Run:
    """`out = a @ ((levels - zero_points) * scales)`, where `a` is fp16 or bf16 and the weights are rounded to its type.

    Args:
        packed: uint8, from `pack_int4`. As in XeTLA a byte holds two neighbours of a row, the first in its low bits.
        scales: One for each column and each group of `group_size` rows.
        zero_points: uint8, of the same shape. Without them every zero point is 8.
        group_size: A multiple of 16, unless one group has all of K. By default the groups divide K evenly.
        epilogue, tiling, split_k: As for `gemm`.
    """
    left, factors = checked_2d(a, "a", None, (xe.fp16, xe.bf16)), checked_2d(scales, "scales", None, FLOATS)
    (m, k), (groups, n), arch, dtype = left.shape, factors.shape, arch_of(options), xe.as_dtype(left.dtype)
    levels = checked_2d(packed, "packed", (k, ceil_div(n, 2)), [xe.uint8])
    zeros = None if zero_points is None else checked_2d(zero_points, "zero_points", factors.shape, [xe.uint8])
    result = checked_result(out, (m, n), {"a": left, "packed": levels, "scales": factors, "zero_points": zeros})
    group_size = _group_size(group_size, k, groups)
    tiling = tiling or GemmTiling.choose(m, n, dtype, arch, compact=True)
    if groups > 1 and group_size % tiling.k_stride:
        raise ValueError(f"a step of {tiling.k_stride} rows must lie in one group; make group_size a multiple of it")
    weights = Int4Weights(
        Matrix.of(levels, arch, "packed"),
        _by_group(factors, arch, "scales"),
        None if zeros is None else _by_group(zeros, arch, "zero_points"),
        group_size,
        dtype,
    )
    activations, target = Matrix.of(left, arch, "a"), Matrix.of(result, arch, "out")
    return launch_gemm(activations, weights, target, GroupGemm(tiling, arch), epilogue, split_k, options)


def _by_group(array: Array, arch: xe.Arch, name: str) -> Matrix:
    """These are read a row at a time, which in column-major memory is too narrow for a 2D block."""
    return Matrix.of(array, arch, name).first_rows(len(array))


def _group_size(given: int | None, k: int, groups: int) -> int:
    if given is None and k % max(groups, 1):
        raise ValueError(f"{groups} rows of scales do not divide K = {k}; give group_size")
    size = max(k // max(groups, 1), 1) if given is None else given
    if size < 1 or (k and ceil_div(k, size) != groups):
        raise ValueError(f"scales has {groups} rows, which is not one for each group of {size} in K = {k}")
    return size


def pack_int4(levels: Any) -> Array:
    """A K x N matrix of integers from 0 to 15, as the bytes that `gemm_int4` takes."""
    array = elements(levels)
    if array.ndim != 2 or array.dtype.kind not in "iu" or ((array < 0) | (array > 15)).any():
        raise ValueError("levels must be a matrix of integers from 0 to 15; add 8 to signed ones")
    padded = np.pad(array.astype(np.uint8), ((0, 0), (0, array.shape[1] % 2)))
    packed: Array = padded[:, 0::2] | padded[:, 1::2] << 4
    return packed


def gemm_int4_reference(
    a: Any,
    packed: Any,
    scales: Any,
    *,
    zero_points: Any = None,
    group_size: int | None = None,
    epilogue: Sequence[EpilogueOp] = (),
) -> Array:
    """What `gemm_int4` should give, in fp64, with the weights unrounded."""
    pairs, factors = elements(packed), widened(scales)
    levels = np.stack([pairs % 16, pairs // 16], -1).reshape(len(pairs), math.prod(pairs.shape[1:]) * 2)
    group = np.arange(len(pairs)) // _group_size(group_size, len(pairs), len(factors))
    zero = _MIDDLE if zero_points is None else widened(zero_points)[group]
    return gemm_reference(a, (widened(levels[:, : factors.shape[1]]) - zero) * factors[group], epilogue=epilogue)
