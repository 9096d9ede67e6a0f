"""A matrix product whose weights have 4 bits, and are turned into floats in registers."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from typing import Any, ClassVar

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
class Int4Weights(abc.ABC):
    """Stands in for the `Matrix` B of a `GroupGemm`. Each packing says how its levels and zero points are read."""

    ELEMENT: ClassVar[tuple[int, int]]
    """How many rows and columns of levels lie in one element of `packed`."""

    packed: Matrix
    scales: Matrix
    zero_points: Matrix | None
    group_size: int

    @abc.abstractmethod
    def levels(self, packed: xe.Vector) -> Any:
        """The rows and columns of levels that lie in this tile of `packed`."""

    @abc.abstractmethod
    def zeros(self, columns: int, x: Any, group: Any) -> xe.Vector:
        """The zero points of one group, from column `x`."""

    def groups(self, rows: int, y: Any) -> Any:
        """The group of each row from `y`, or one group for all."""
        return [y // self.group_size]

    def load(self, rows: int, columns: int, x: Any, y: Any, dtype: xe.DType) -> Any:
        """A tile of the weights."""
        (down, across), groups = self.ELEMENT, self.groups(rows, y)
        levels = self.levels(self.packed.load(rows // down, columns // across, x // across, y // down))
        zeros = xe.concatenate([self.zeros(columns, x, group) for group in groups]).reshape(-1, columns)
        scales = xe.concatenate([self.scales.load(1, columns, x, group) for group in groups]).reshape(-1, columns)
        return (levels.astype(dtype) - zeros.astype(dtype)) * scales.astype(dtype)

    def reader(self, desc: xe.TileDesc, x: xe.Int, y: xe.Int, along: str) -> Int4Reader:
        return Int4Reader(self, desc, x, y)

    def prefetcher(self, desc: xe.TileDesc, x: Any, y: Any, along: str, threads: int, own: xe.Int) -> Prefetcher:
        down, across = self.ELEMENT
        packed = xe.TileDesc(desc.tile_size_x // across, desc.tile_size_y // down, 1, 1)
        return self.packed.prefetcher(packed, x // across, y // down, along, threads, own)


class Int4Reader:
    """Gives tiles down K, ready for DPAS."""

    def __init__(self, weights: Int4Weights, desc: xe.TileDesc, x: Any, y: Any) -> None:
        self.weights, self.desc, self.x, self.y = weights, desc, x, y

    def next(self, dtype: xe.DType) -> xe.Tile:
        tile = xe.Tile(dtype, self.desc)
        tile.matrix = self.weights.load(self.desc.tile_size_y, self.desc.tile_size_x, self.x, self.y, dtype)
        self.y = self.y + self.desc.tile_size_y
        return tile


@attrs.frozen
class XetlaWeights(Int4Weights):
    """A byte holds two neighbours of a row, and each zero point has a byte to itself."""

    ELEMENT = 1, 2

    def levels(self, packed: xe.Vector) -> Any:
        return xe.unpack(packed, xe.uint4)

    def zeros(self, columns: int, x: Any, group: Any) -> xe.Vector:
        if self.zero_points is None:
            return xe.full(columns, _MIDDLE, xe.uint8)
        return self.zero_points.load(1, columns, x, group)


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
    left, factors = checked_activations_and_scales(a, scales)
    (m, k), (groups, n), arch = left.shape, factors.shape, arch_of(options)
    levels = checked_2d(packed, "packed", (k, ceil_div(n, 2)), [xe.uint8])
    zeros = None if zero_points is None else checked_2d(zero_points, "zero_points", factors.shape, [xe.uint8])
    result = checked_result(out, (m, n), {"a": left, "packed": levels, "scales": factors, "zero_points": zeros})
    weights = XetlaWeights(
        Matrix.of(levels, arch, "packed"),
        by_group(factors, arch, "scales"),
        None if zeros is None else by_group(zeros, arch, "zero_points"),
        checked_group_size(group_size, k, groups),
    )
    return launch_int4(left, weights, result, epilogue, tiling, split_k, options)


def launch_int4(
    a: Array,
    weights: Int4Weights,
    out: Array,
    epilogue: Sequence[EpilogueOp],
    tiling: GemmTiling | None,
    split_k: int,
    options: dict[str, Any],
) -> xe.Run:
    arch = arch_of(options)
    tiling = tiling or GemmTiling.choose(len(out), out.shape[1], xe.as_dtype(a.dtype), arch, compact=True)
    if weights.group_size < a.shape[1] and weights.group_size % tiling.k_stride:
        raise ValueError(f"a step of {tiling.k_stride} rows must lie in one group; make group_size a multiple of it")
    activations, target = Matrix.of(a, arch, "a"), Matrix.of(out, arch, "out")
    return launch_gemm(activations, weights, target, GroupGemm(tiling, arch), epilogue, split_k, options)


def checked_activations_and_scales(a: Any, scales: Any) -> tuple[Array, Array]:
    return checked_2d(a, "a", None, (xe.fp16, xe.bf16)), checked_2d(scales, "scales", None, FLOATS)


def by_group(array: Array, arch: xe.Arch, name: str) -> Matrix:
    """These are read a row at a time, which in column-major memory is too narrow for a 2D block."""
    return Matrix.of(array, arch, name).first_rows(len(array))


def checked_group_size(given: int | None, k: int, groups: int) -> int:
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
    group = np.arange(len(pairs)) // checked_group_size(group_size, len(pairs), len(factors))
    zero = _MIDDLE if zero_points is None else widened(zero_points)[group]
    return gemm_reference(a, (widened(levels[:, : factors.shape[1]]) - zero) * factors[group], epilogue=epilogue)
