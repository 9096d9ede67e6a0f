"""The matrix product of tiles."""

from __future__ import annotations

import attrs

from xesim.hardware.arch import DPAS_ROWS
from xesim.hardware.choices import RegLayout
from xesim.hardware.dtypes import DType, elements_in, fp32
from xesim.ir import operations as ops
from xesim.lang.dpas import check_dpas_columns, check_dpas_types, checked_scales, depth_of, multiply
from xesim.lang.numeric import Operand
from xesim.lang.vector import Vector
from xesim.tile.desc import TileDesc
from xesim.tile.shuffles import in_tiled_order, require, require_same_blocks, require_tiles
from xesim.tile.tile import Tile


def tile_mma(
    dst: Tile,
    src: Tile,
    *,
    a: Tile,
    b: Tile,
    engine: str = "xmx",
    a_scale: Tile | Operand | None = None,
    b_scale: Tile | Operand | None = None,
) -> None:
    """`dst = src + a @ b`. `dst` may be `src`. The factors go by name, because XeTLA passes B first.

    With "xmx" this is DPAS: `a` is "tiled" in blocks 32 bytes wide, and `b` "vnni_tiled" in blocks 32 bytes high and
    16 wide (8 on dg2). As in XeTLA the registers are taken as they are, whatever layout the tiles name.
    With "fpu" it is fused multiply-adds of fp32, `a` being "transpose_tiled".

    A tile of a packed type is packed along K, and its sizes count bytes. Beside 8-bit integers, its blocks have 16.
    `a_scale` is M x K / 32 and `b_scale` K / 32 x N, as tiles or vectors of e8m0. 16-bit types have twice as many.
    """
    require(engine in ("xmx", "fpu"), "tile_mma", f"make engine 'xmx' or 'fpu', not {engine!r}")
    require_same_blocks("tile_mma", dst, src)
    require_tiles("tile_mma", a=a, b=b)
    _check_sizes(dst, a, b)
    left = _xmx_operand(dst, src, a, b) if engine == "xmx" else _fpu_operand(dst, src, a, b)
    desc, depth = dst.desc, a.desc.block_size_x * elements_in(a.dtype)
    whole = ops.Mma(1, desc.num_block_x, a.desc.num_block_x, desc.tile_size_y, desc.block_size_x, depth)
    scales = checked_scales(whole, a.dtype, *(s.matrix if isinstance(s, Tile) else s for s in (a_scale, b_scale)))
    for top, count, rows in (
        (0, desc.num_block_y, desc.block_size_y),
        (desc.tile_size_y - desc.remained_size_y, 1, desc.remained_size_y),
    ):
        if rows:
            op = attrs.evolve(whole, m_blocks=count, rows=rows)
            target, source, part = (_rows(each, desc, top, count * rows) for each in (dst.reg, src.reg, left))
            own_scales = [scales[0][:, top : top + count * rows], scales[1]] if scales else []
            target[:] = _multiply_rounding(op, source, part, b.reg, own_scales, dst.dtype)


def _rows(registers: Vector, desc: TileDesc, top: int, count: int) -> Vector:
    """The registers of these rows of blocks. A whole tile is not sliced, so that nothing is copied."""
    return registers if count == desc.tile_size_y else registers.reshape(desc.tile_size_y, -1)[top : top + count]


def _multiply_rounding(op: ops.Mma, total: Vector, a: Vector, b: Vector, scales: list[Vector], dtype: DType) -> Vector:
    """Sums stay in `dtype` from one DPAS to the next. So a 16-bit one takes its blocks of k one at a time."""
    if dtype.itemsize == 4:
        return multiply(op, total if total.dtype is dtype else total.astype(dtype), a, b, *scales)
    a, b = a.reshape(op.m_blocks, op.k_blocks, -1), b.reshape(op.k_blocks, -1)
    for k in range(op.k_blocks):
        total = multiply(
            attrs.evolve(op, k_blocks=1), total, a[:, k], b[k], *(each.reshape(op.k_blocks, -1)[k] for each in scales)
        )
        total = total if total.dtype is dtype else total.astype(dtype)
    return total


def _check_sizes(dst: Tile, a: Tile, b: Tile) -> None:
    for size in ("tile_size", "block_size"):
        for (one, one_name, one_axis), (other, other_name, other_axis) in (
            ((a, "a", "y"), (dst, "dst", "y")),
            ((b, "b", "x"), (dst, "dst", "x")),
            ((b, "b", "y"), (a, "a", "x")),
        ):
            own, wanted = getattr(one.desc, f"{size}_{one_axis}"), getattr(other.desc, f"{size}_{other_axis}")
            ratio = elements_in(a.dtype) / elements_in(b.dtype) if other_name == "a" else 1
            relation = {0.5: "half of", 1: "equal", 2: "twice"}[ratio]
            advice = (
                f"make {one_name}'s {size}_{one_axis} ({own}) {relation} {other_name}'s {size}_{other_axis} ({wanted})"
            )
            require(own == wanted * ratio, "tile_mma", advice)


def _xmx_operand(dst: Tile, src: Tile, a: Tile, b: Tile) -> Vector:
    for accumulator in (dst, src):
        check_dpas_types(accumulator.dtype, a.dtype, b.dtype)
    check_dpas_columns(b.desc.block_size_x)
    depth = depth_of(a.dtype, b.dtype) // elements_in(a.dtype)
    require(a.desc.block_size_x == depth, "tile_mma", f"dpas-k: make a's block_size_x {depth} for {a.dtype}")
    is_whole = dst.desc.tile_size_y % DPAS_ROWS == dst.desc.block_size_y % DPAS_ROWS == 0
    require(is_whole, "tile_mma", f"dpas-repeat-count: make tile_size_y and block_size_y multiples of {DPAS_ROWS}")
    return a.reg


def _fpu_operand(dst: Tile, src: Tile, a: Tile, b: Tile) -> Vector:
    require(all(each.dtype is fp32 for each in (dst, src, a, b)), "tile_mma", "for 'fpu', make all four tiles fp32")
    require(a.desc.reg_layout is RegLayout.transpose_tiled, "tile_mma", "for 'fpu', make a 'transpose_tiled'")
    require(not b.desc.reg_transpose, "tile_mma", "for 'fpu', make b 'tiled'")
    return in_tiled_order(a)
