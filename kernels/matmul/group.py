"""A work-group's matrix product, to call from a kernel: XeTLA's `gemm_t`."""

from __future__ import annotations

import math
from typing import Any

import attrs

import xesim as xe

from ..matrices import Matrix, TileReader
from .staging import Stage
from .tiling import GemmTiling, Operands, factor_type

_NAMED_BARRIERS = 32


@attrs.frozen
class GroupGemm:
    """Multiplies a band of A by a band of B, and leaves each thread with its tile of the product.

    Launch with `threads=tiling.threads`, and have every thread of the work-group call it.

    Args:
        tiling: How the product is shared among threads.
        arch: The launch's.
        tf32: Multiplies fp32 operands as tf32 by DPAS, rather than exactly on the FPU.
        through_slm: The threads load each tile once between them, and read it back from SLM.
    """

    tiling: xe.Const[GemmTiling]
    arch: xe.Const[xe.Arch] = attrs.field(default=xe.get_arch("pvc"), converter=xe.get_arch)
    tf32: bool = attrs.field(default=False, kw_only=True)
    through_slm: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        syncs = self.tiling.sync_period and not self.through_slm
        if self.tf32 and self.arch.dpas_n != 16:
            raise xe.ConfigError(f"DPAS has no tf32 on {self.arch}; leave tf32 off, to multiply on the FPU")
        if self.through_slm and any(count & (count - 1) for count in self.tiling.threads):
            raise xe.ConfigError(
                f"to share loads, make both counts of threads powers of two, not {self.tiling.threads}"
            )
        if syncs and not self.arch.has_named_barriers:
            raise xe.ConfigError(f"{self.arch} has no named barriers; make sync_period 0")
        if syncs and sum(self.tiling.threads) >= _NAMED_BARRIERS:
            raise xe.ConfigError("each row and column of threads takes a named barrier; use fewer, or sync_period=0")

    def _operands(self, dtype: xe.DType) -> Operands:
        """How a thread's tiles are blocked, for matrices of this type."""
        tiling, dtype = self.tiling, xe.tf32 if self.tf32 and dtype is xe.fp32 else factor_type(dtype, self.arch)
        return Operands.of(tiling.sg_tile_m, tiling.sg_tile_n, tiling.k_stride, dtype, self.arch)

    def _product(self, dtype: xe.DType, acc: xe.Tile | None) -> Product:
        return Product(self._operands(dtype), acc)

    def corner(self, item: xe.NdItem, x: xe.Int, y: xe.Int) -> tuple[Any, Any]:
        """The (x, y) of this thread's tile, if the work-group's is at (`x`, `y`)."""
        row, column = self._place(item)
        return x + column * self.tiling.sg_tile_n, y + row * self.tiling.sg_tile_m

    @xe.func
    def __call__(
        self,
        item: xe.NdItem,
        a: Matrix,
        b: Matrix,
        x: xe.Int,
        y: xe.Int,
        k_start: xe.Int = 0,
        k_end: xe.Int | None = None,
        *,
        acc: xe.Tile | None = None,
    ) -> xe.Tile:
        """This thread's tile of `a @ b`, in fp32 or int32, for a work-group whose tile is at (`x`, `y`).

        `k_start` and `k_end` pick a part of K, in whole steps. With `acc`, an earlier result, the product is added to
        that tile in place.
        """
        if any(isinstance(each, xe.Pointer) for each in (a, b)):
            raise TypeError("the factors must be matrices; pass Matrix.of(array) to the launch")
        assert a.width == b.height, "b must have a row for each column of a"
        assert item.get_local_linear_range() == math.prod(self.tiling.threads), "launch with threads=tiling.threads"
        return self._unchecked(item, a, b, x, y, k_start, k_end, acc)

    def _unchecked(
        self,
        item: xe.NdItem,
        a: Matrix,
        b: Matrix,
        x: Any,
        y: Any,
        k_start: Any = 0,
        k_end: Any = None,
        acc: Any = None,
    ) -> xe.Tile:
        """For the library's products, whose host function has checked the shapes and chosen the threads."""
        product = self._product(a.dtype, acc)
        multiply = self._multiply_through_slm if self.through_slm else self._multiply
        multiply(item, product, a, b, *self.corner(item, x, y), k_start, a.width if k_end is None else k_end)
        return product.acc

    def _place(self, item: xe.NdItem) -> tuple[Any, Any]:
        return divmod(item.get_local_linear_id(), self.tiling.threads[1])

    @xe.func
    def _multiply(
        self, item: xe.NdItem, product: Product, a: Matrix, b: Matrix, x: Any, y: Any, k_start: Any, k_end: Any
    ) -> None:
        """Every thread loads its own tiles. A row of threads shares A's prefetches, and a column B's."""
        tiling, descs = self.tiling, product.descs
        (row, column), (down, across) = self._place(item), tiling.threads
        readers = a.reader(descs.a, k_start, y, "x"), b.reader(descs.b, x, k_start, "y")
        prefetchers = (
            a.prefetcher(descs.a, k_start, y, "x", across, column),
            b.prefetcher(descs.b, x, k_start, "y", down, row),
        )
        for _ in range(tiling.prefetch_stages):
            for prefetcher in prefetchers:
                prefetcher.next()

        if not tiling.sync_period:
            self._take_steps(product, readers, prefetchers, k_start, k_end)
            return
        # These barriers only keep pace, so they need no fence. Barrier 0 is left for xe.barrier().
        barriers = xe.NamedBarrier(1 + row, across, across), xe.NamedBarrier(1 + down + column, down, down)
        span = tiling.sync_period * tiling.k_stride
        for k in xe.range(k_start, k_end, span):
            for barrier in barriers:
                barrier.arrive_wait()
            self._take_steps(product, readers, prefetchers, k, xe.minimum(k + span, k_end))

    @xe.func
    def _take_steps(self, product: Product, readers: Any, prefetchers: Any, k_start: Any, k_end: Any) -> None:
        for _ in xe.range(k_start, k_end, self.tiling.k_stride):
            if self.tiling.prefetch_stages:
                for prefetcher in prefetchers:
                    prefetcher.next()
            product.add(*readers)

    @xe.func
    def _multiply_through_slm(
        self, item: xe.NdItem, product: Product, a: Matrix, b: Matrix, x: Any, y: Any, k_start: Any, k_end: Any
    ) -> None:
        """While the threads multiply from one half of SLM they fill the other, so a step needs only one barrier."""
        (row, column), (down, across), stride = self._place(item), self.tiling.threads, self.tiling.k_stride
        a_stage = Stage("staged_a", a, product.descs.a, down, row, across, column)
        b_stage = Stage("staged_b", b, product.descs.b, across, column, down, row)
        half = 0
        for k in xe.range(k_start, k_end + stride, stride):
            if k < k_end:
                a_stage.fill(half, k, y)
                b_stage.fill(half, x, k)
            half = 1 - half
            if k > k_start:
                product.add(a_stage.reader(half), b_stage.reader(half))
            xe.barrier()


class Product:
    """A thread's sum so far."""

    def __init__(self, descs: Operands, acc: xe.Tile | None) -> None:
        self.descs = descs
        self.acc = xe.Tile(xe.int32 if descs.dtype.is_integer else xe.fp32, descs.acc, fill=0) if acc is None else acc

    def add(self, a_reader: TileReader, b_reader: TileReader) -> None:
        a, b = (reader.next(self.descs.read_as) for reader in (a_reader, b_reader))
        xe.tile_mma(self.acc, self.acc, a=a, b=b, engine="fpu" if self.descs.dtype is xe.fp32 else "xmx")
