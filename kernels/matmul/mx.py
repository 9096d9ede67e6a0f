"""A product in the microscaling (MX) formats: fp8 or fp4 elements, of which each 32 along K share a power of two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import xesim as xe

from ..host import FP8, Array, arch_of, ceil_div, checked_2d, elements, widened
from ..matrices import Matrix, Prefetcher
from .dense import checked_result, gemm_reference, launch_gemm
from .epilogues import EpilogueOp
from .group import GroupGemm, Product
from .tiling import GemmTiling

BLOCK = 32
"""How many elements share a scale."""


@attrs.frozen
class MxMatrix:
    """Stands in for either `Matrix` of a `GroupGemm`. It has K across, so B is held transposed."""

    elements: Matrix
    scales: Matrix
    is_native: bool
    """Whether DPAS takes the elements and the scales as they are."""

    @property
    def packing(self) -> int:
        """The elements in a byte."""
        return 2 if self.elements.dtype is xe.uint8 else 1

    @property
    def width(self) -> Any:
        return self.elements.width * self.packing

    @property
    def dtype(self) -> xe.DType:
        """What DPAS is given. bf16 has the exponents that a scaled element needs, and fp16 has not."""
        if not self.is_native:
            return xe.bf16
        return xe.e2m1x2 if self.packing == 2 else self.elements.dtype

    def scales_of(self, rows: int, depth: int, k: Any, y: Any) -> xe.Vector:
        """A row of scales for each of these rows, from element `k` on."""
        return self.scales.gather(xe.arange(depth // BLOCK) + k // BLOCK, (xe.arange(rows) + y)[:, None]).view(xe.e8m0)

    def scaled(self, rows: int, depth: int, k: Any, y: Any) -> Any:
        """The numbers that are meant, in bf16."""
        stored = self.elements.load(rows, depth // self.packing, k // self.packing, y)
        values = xe.unpack(stored, xe.e2m1) if self.packing == 2 else stored
        blocks = values.astype(xe.bf16).reshape(rows, -1, BLOCK)
        return (blocks * self.scales_of(rows, depth, k, y).astype(xe.bf16)[:, :, None]).reshape(rows, depth)

    def reader(self, desc: xe.TileDesc, x: Any, y: Any, along: str) -> MxReader:
        return MxReader(self, desc, x, y, along)

    def prefetcher(self, desc: xe.TileDesc, x: Any, y: Any, along: str, threads: int, own: xe.Int) -> Prefetcher:
        columns, rows = desc.tile_size_x, desc.tile_size_y
        shrink = 1 if self.is_native else self.packing  # a packed tile's sizes count bytes already
        if along == "x":
            stored = xe.TileDesc(columns // shrink, rows, 1, 1)
            return self.elements.prefetcher(stored, x // self.packing, y, along, threads, own)
        stored = xe.TileDesc(columns, rows // shrink, 1, 1)
        return self.elements.T.prefetcher(stored, x, y // self.packing, along, threads, own)


class MxReader:
    """Gives tiles along K: of A across, or of B down."""

    def __init__(self, matrix: MxMatrix, desc: xe.TileDesc, x: Any, y: Any, along: str) -> None:
        self.matrix, self.desc, self.is_a = matrix, desc, along == "x"
        self.k, self.y = (x, y) if self.is_a else (y, x)

    def next(self) -> tuple[xe.Tile, xe.Vector | None]:
        """A tile, and the scales that DPAS is still to apply to it."""
        matrix, desc, k, y = self.matrix, self.desc, self.k, self.y
        depth, rows = (desc.tile_size_x, desc.tile_size_y) if self.is_a else (desc.tile_size_y, desc.tile_size_x)
        if not matrix.is_native:
            self.k = k + depth
            tile, values = xe.Tile(xe.bf16, desc), matrix.scaled(rows, depth, k, y)
            tile.matrix = values if self.is_a else values.T
            return tile, None
        self.k = k + depth * matrix.packing
        scales, byte = matrix.scales_of(rows, depth * matrix.packing, k, y), k // matrix.packing
        if self.is_a:
            return matrix.elements.reader(desc, byte, y).next(matrix.dtype), scales
        return matrix.elements.T.reader(desc, y, byte).next(matrix.dtype), scales.T


class MxProduct(Product):
    def add(self, a_reader: Any, b_reader: Any) -> None:
        (a, a_scale), (b, b_scale) = a_reader.next(), b_reader.next()
        xe.tile_mma(self.acc, self.acc, a=a, b=b, a_scale=a_scale, b_scale=b_scale)


@attrs.frozen
class MxGemm(GroupGemm):
    """The usual walk along K, with scales at each step."""

    def _product(self, dtype: xe.DType, acc: xe.Tile | None) -> Product:
        return MxProduct(self._operands(dtype), acc)


def gemm_mx(
    a: Any,
    a_scales: Any,
    b: Any,
    b_scales: Any,
    out: Any,
    *,
    epilogue: Sequence[EpilogueOp] = (),
    tiling: GemmTiling | None = None,
    split_k: int = 1,
    **options: Any,
) -> xe.Run:
    """`out = a @ b` in MXFP8 or MXFP4, summed in fp32.

    A GPU with scaled DPAS uses it if both matrices are fp8 or both are fp4. Otherwise each element is multiplied by its
    scale in registers, as a bf16, which is exact unless that product is beyond bf16's normal range.

    Args:
        a, b: M x K and K x N of e4m3 or e5m2. Or uint8, with two e2m1 to a byte along K, as `xe.pack` gives them.
        a_scales, b_scales: M x K / 32 and K / 32 x N, rounded up. They hold e8m0, or its bits as uint8.
        epilogue, tiling, split_k: As for `gemm`. A tiling's `k_stride` counts elements.
    """
    left, right, arch = _checked_elements(a, "a", 1), _checked_elements(b, "b", 0), arch_of(options)
    (m, k), (b_k, n) = _unpacked_shape(left, 1), _unpacked_shape(right, 0)
    if k != b_k:
        raise ValueError(f"a has {k} elements along K and b has {b_k}, where a uint8 counts as two; make them equal")
    left_scales = checked_2d(a_scales, "a_scales", (m, ceil_div(k, BLOCK)), (xe.e8m0, xe.uint8)).view(np.uint8)
    right_scales = checked_2d(b_scales, "b_scales", (ceil_div(k, BLOCK), n), (xe.e8m0, xe.uint8)).view(np.uint8)
    result = checked_result(out, (m, n), {"a": left, "a_scales": left_scales, "b": right, "b_scales": right_scales})

    is_native = arch.has_mx_dpas and _is_packed(left) == _is_packed(right)
    mx_a = MxMatrix(Matrix.of(left, arch, "a"), Matrix.of(left_scales, arch, "a_scales"), is_native)
    mx_b = MxMatrix(Matrix.of(right, arch, "b").T, Matrix.of(right_scales, arch, "b_scales").T, is_native)
    depth = BLOCK * mx_a.packing if is_native else BLOCK
    tiling = tiling or attrs.evolve(GemmTiling.choose(m, n, xe.bf16, arch, compact=True), k_stride=depth)
    if tiling.k_stride % depth:
        raise xe.ConfigError(f"make k_stride a multiple of {depth} for these MX types on {arch}, not {tiling.k_stride}")
    return launch_gemm(mx_a, mx_b, Matrix.of(result, arch, "out"), MxGemm(tiling, arch), epilogue, split_k, options)


def _checked_elements(given: Any, name: str, k_axis: int) -> Array:
    if xe.as_dtype(checked_2d(given, name).dtype) is xe.e2m1:
        raise TypeError(f"{name} has one e2m1 to a byte; pass xe.pack({name}, axis={k_axis})")
    return checked_2d(given, name, None, (*FP8, xe.uint8))


def _is_packed(matrix: Array) -> bool:
    return bool(matrix.dtype == np.uint8)


def _unpacked_shape(matrix: Array, k_axis: int) -> list[int]:
    return [2 * size if axis == k_axis and _is_packed(matrix) else size for axis, size in enumerate(matrix.shape)]


def gemm_mx_reference(a: Any, a_scales: Any, b: Any, b_scales: Any, *, epilogue: Sequence[EpilogueOp] = ()) -> Array:
    """What `gemm_mx` should give, in fp64."""
    left, right = _meant(elements(a), elements(a_scales)), _meant(elements(b).T, elements(b_scales).T).T
    return gemm_reference(left, right, epilogue=epilogue)


def _meant(stored: Array, scales: Array) -> Array:
    values = widened(xe.unpack(stored, xe.e2m1) if _is_packed(stored) else stored)
    scaled: Array = values * widened(scales.view(xe.e8m0.dtype)).repeat(BLOCK, 1)[:, : values.shape[1]]
    return scaled
