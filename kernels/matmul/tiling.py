"""How a matrix product is shared among work-groups and threads, and how a thread's tiles are blocked."""

from __future__ import annotations

import math
from typing import NamedTuple

import attrs

import xesim as xe

from ..host import FP8, ceil_div, power_of_two_for

DEPTH_BYTES = 32
"""What one DPAS takes of a row of A."""
_MAX_THREADS = 32
_MAX_STAGES = 32
_USUAL_TILE_REGISTER_BYTES = 16 << 10


def factor_type(dtype: xe.DType, arch: xe.Arch) -> xe.DType:
    """The type in which this GPU multiplies `dtype`. Before Xe3p DPAS has no fp8, and fp16 holds all its values."""
    return xe.fp16 if dtype in FP8 and not arch.has_mx_dpas else dtype


class Operands(NamedTuple):
    """The descriptors that `tile_mma` needs, for factors of this type."""

    a: xe.TileDesc
    b: xe.TileDesc
    acc: xe.TileDesc
    dtype: xe.DType

    @classmethod
    def of(cls, m: int, n: int, k: int, dtype: xe.DType, arch: xe.Arch) -> Operands:
        """For an m x k by k x n product. fp32 is multiplied on the FPU, and every other type by DPAS."""
        depth, is_fpu = DEPTH_BYTES // dtype.itemsize, dtype is xe.fp32
        packing = 2 if dtype is xe.e2m1x2 else 1
        if k % (depth * packing):
            raise xe.ConfigError(f"make k_stride a multiple of {depth * packing} for {dtype}, not {k}")
        k //= packing  # the sizes of a packed tile count bytes
        rows = math.gcd(m, 16 if is_fpu else 32)  # as many as one 2D load takes
        return cls(
            xe.TileDesc(k, m, depth, rows, "transpose_tiled" if is_fpu else "tiled"),
            xe.TileDesc(n, k, arch.dpas_n, depth, "vnni_tiled" if dtype.itemsize < 4 else "tiled"),
            xe.TileDesc(n, m, arch.dpas_n, rows),
            dtype,
        )

    @property
    def read_as(self) -> xe.DType | None:
        """What to ask of a `TileReader`. Bytes stay as they are stored, since DPAS can mix two types of them."""
        return self.dtype if self.dtype.itemsize > 1 else None


@attrs.frozen(kw_only=True)
class GemmTiling:
    """XeTLA's `tile_shape_t` and `perf_tuning_knob_t`.

    A work-group computes `wg_tile_m` x `wg_tile_n` of the result, and each of its threads `sg_tile_m` x `sg_tile_n`,
    taking `k_stride` of K at a step. Prefetches run `prefetch_stages` steps ahead. Threads that read the same tiles
    meet at a named barrier every `sync_period` steps, so that those tiles are still cached; 0 means never.
    """

    wg_tile_m: int
    wg_tile_n: int
    sg_tile_m: int
    sg_tile_n: int
    k_stride: int = 32
    prefetch_stages: int = 3
    sync_period: int = 0

    def __attrs_post_init__(self) -> None:
        *sizes, stages, period = attrs.astuple(self)
        if min(sizes) < 1 or min(stages, period) < 0:
            raise xe.ConfigError(f"{self}: make every size at least 1, and prefetch_stages and sync_period at least 0")
        for is_wrong, advice in (
            (self.sg_tile_m % 8, "make sg_tile_m a multiple of 8"),
            (self.sg_tile_n % 16, "make sg_tile_n a multiple of 16"),
            (self.wg_tile_m % self.sg_tile_m, "make wg_tile_m a multiple of sg_tile_m"),
            (self.wg_tile_n % self.sg_tile_n, "make wg_tile_n a multiple of sg_tile_n"),
            (stages > _MAX_STAGES, f"make prefetch_stages at most {_MAX_STAGES}"),
            (math.prod(self.threads) > _MAX_THREADS, f"give a work-group at most {_MAX_THREADS} threads"),
        ):
            if is_wrong:
                raise xe.ConfigError(f"{self}: {advice}")

    @property
    def threads(self) -> tuple[int, int]:
        """A work-group's threads, down and across."""
        return self.wg_tile_m // self.sg_tile_m, self.wg_tile_n // self.sg_tile_n

    @classmethod
    def choose(
        cls, m: int, n: int, dtype: xe.DType, arch: xe.Arch | str = "pvc", *, compact: bool = False
    ) -> GemmTiling:
        """XeTLA's usual 32 x 64 to a thread, or less for a small product.

        `compact` halves both sides, for operands that take more registers or instructions than a 2D load does.
        So does a GPU that has no 2D loads, or that was given fewer than 256 registers.
        """
        gpu = xe.get_arch(arch)
        is_compact = compact or not gpu.has_block_2d or gpu.register_budget_bytes < _USUAL_TILE_REGISTER_BYTES
        rows, columns = (
            power_of_two_for(m, 8, 16 if is_compact else 32),
            power_of_two_for(n, 16, 32 if is_compact else 64),
        )
        return cls(
            wg_tile_m=rows * power_of_two_for(ceil_div(m, rows), 1, 4 if is_compact else 8),
            wg_tile_n=columns * power_of_two_for(ceil_div(n, columns), 1, 4),
            sg_tile_m=rows,
            sg_tile_n=columns,
            k_stride=max((1 if is_compact else 2) * DEPTH_BYTES // xe.as_dtype(dtype).itemsize, 16),
        )
