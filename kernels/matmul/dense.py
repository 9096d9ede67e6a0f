"""`gemm`: the kernel, and the host function that picks its messages and tiling."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import xesim as xe

from ..copying import copy
from ..host import FLOATS, FP8, Array, arch_of, ceil_div, check_apart, checked_2d, elements, groups_for
from ..matrices import Matrix
from .epilogues import EpilogueOp, store_product
from .group import GroupGemm
from .stream_k import launch_stream_k
from .tiling import GemmTiling, factor_type

_BYTES = (xe.int8, xe.uint8)


@xe.kernel
def gemm_kernel(
    item: xe.NdItem,
    a: Matrix,
    b: Matrix,
    out: Matrix,
    multiply: GroupGemm,
    epilogue: tuple[EpilogueOp, ...],
    k_share: int | None,
) -> None:
    """Work-groups are (part of K, row, column) of the result. Where K is split, each part adds to the result."""
    x, y = item.get_group(2) * multiply.tiling.wg_tile_n, item.get_group(1) * multiply.tiling.wg_tile_m
    if k_share is None:
        acc = multiply._unchecked(item, a, b, x, y)
    else:
        k_start = item.get_group(0) * k_share
        acc = multiply._unchecked(item, a, b, x, y, k_start, xe.minimum(k_start + k_share, a.width))
    store_product(acc, out, *multiply.corner(item, x, y), epilogue, add=k_share is not None)


def gemm(
    a: Any,
    b: Any,
    out: Any,
    *,
    epilogue: Sequence[EpilogueOp] = (),
    tiling: GemmTiling | None = None,
    prefetch_stages: int | None = None,
    sync_period: int | None = None,
    tf32: bool = False,
    through_slm: bool = False,
    split_k: int = 1,
    stream_k: bool | int = False,
    **options: Any,
) -> xe.Run:
    """`out = a @ b`, for any M, N and K. Each matrix is row- or column-major, as its strides say.

    `a` and `b` are both fp16, both bf16, both fp32 or both of the fp8 types, summed in fp32; or 8-bit integers, summed
    exactly in int32. A work-group takes a tile of `out` and each thread a tile of that, which it keeps in registers
    while it walks along K. A matrix that is no legal 2D surface goes by `unaligned_2d`.

    Args:
        out: fp16, bf16, fp32, int32, int8 or uint8. Results round to nearest, and saturate in an integer type.
        epilogue: Ops to apply in turn before the store, such as `[BiasAdd(bias), Gelu()]`.
        prefetch_stages, sync_period: Replace those of the tiling, which by default is `GemmTiling.choose`'s.
        tf32, through_slm: See `GroupGemm`.
        split_k: So many work-groups share each tile's K, and add to `out` atomically. An earlier launch zeroes it.
        stream_k: Work-groups share the steps along K evenly, in one launch and with any epilogue. `True` plans for
            the GPU's Xe-cores, and a number for that many.
    """
    left, right = checked_factors(a, b)
    dtype = xe.as_dtype(left.dtype)
    if tf32 and dtype is not xe.fp32:
        raise TypeError(f"tf32=True is for fp32 operands, not {dtype}")
    arch, result = arch_of(options), checked_result(out, (len(left), right.shape[1]), {"a": left, "b": right})
    matrices = Matrix.of(left, arch, "a"), Matrix.of(right, arch, "b"), Matrix.of(result, arch, "out")
    is_plain = all(each.msg_type == "block_2d" for each in matrices)
    is_compact = through_slm or split_k != 1 or not is_plain or factor_type(dtype, arch) is not dtype
    rows = max(len(left), 16) if through_slm else len(left)  # no piece of a cooperative load is shorter
    tiling = tiling or GemmTiling.choose(rows, right.shape[1], dtype, arch, compact=is_compact)
    knobs = {"prefetch_stages": prefetch_stages, "sync_period": sync_period}
    tiling = attrs.evolve(tiling, **{name: value for name, value in knobs.items() if value is not None})
    multiply = GroupGemm(tiling, arch, tf32=bool(tf32), through_slm=bool(through_slm))
    if stream_k is False:
        return launch_gemm(*matrices, multiply, epilogue, split_k, options)
    cores = (options.get("cores") or arch.cores) if stream_k is True else stream_k
    if split_k != 1:
        raise ValueError("split_k and stream_k are two ways to share K; give one of them")
    if not isinstance(cores, int | np.integer) or cores < 1:
        raise ValueError(f"stream_k must be True, False or a number of Xe-cores from 1 up, not {cores!r}")
    return launch_stream_k(*matrices, multiply, bound_ops(epilogue, dtype, result, multiply), int(cores), options)


def checked_factors(a: Any, b: Any, a_name: str = "a", b_name: str = "b") -> tuple[Array, Array]:
    left = checked_2d(a, a_name, None, (*FLOATS, *FP8, *_BYTES))
    dtype = xe.as_dtype(left.dtype)
    right = checked_2d(b, b_name, None, FP8 if dtype in FP8 else _BYTES if dtype in _BYTES else [dtype])
    if len(right) != left.shape[1]:
        raise ValueError(
            f"{a_name} is {left.shape} and {b_name} is {right.shape}; b must have a row for each column of a"
        )
    return left, right


def checked_result(out: Any, shape: tuple[int, int], inputs: dict[str, Any], name: str = "out") -> Array:
    result = checked_2d(out, name, shape, (*FLOATS, xe.int32, *_BYTES))
    check_apart(name, result, inputs)
    return result


def launch_gemm(
    a: Any,
    b: Any,
    target: Matrix,
    multiply: GroupGemm,
    epilogue: Sequence[EpilogueOp],
    split_k: int,
    options: dict[str, Any],
) -> xe.Run:
    """`a` and `b` are each a `Matrix`, or stand in for one with a reader and a prefetcher of their own."""
    tiling, steps = multiply.tiling, groups_for(int(a.width), multiply.tiling.k_stride)
    out: Array = target.base
    ops = bound_ops(epilogue, a.dtype, out, multiply)
    tiles = groups_for(len(out), tiling.wg_tile_m), groups_for(out.shape[1], tiling.wg_tile_n)
    parts, k_share = 1, None
    if operator.index(split_k) != 1:
        _check_split(split_k, a.dtype, out, ops)
        share = ceil_div(steps, split_k)
        parts, k_share = ceil_div(steps, share), share * tiling.k_stride
        shared = {name: value for name, value in options.items() if name not in ("only_groups", "debug", "trace")}
        copy(np.broadcast_to(out.dtype.type(0), out.shape), out, **shared)
    arguments = a, b, target, multiply, ops, k_share
    return xe.launch(gemm_kernel, *arguments, groups=(parts, *tiles), threads=tiling.threads, **options)


def bound_ops(
    epilogue: Sequence[EpilogueOp], dtype: xe.DType, out: Array, multiply: GroupGemm
) -> tuple[EpilogueOp, ...]:
    """The ops as a kernel's argument. It also refuses a k_stride that does not suit, before anything is written."""
    if not isinstance(epilogue, Sequence) or not all(isinstance(op, EpilogueOp) for op in epilogue):
        raise TypeError(f"epilogue must be a list of ops, such as [BiasAdd(bias), Relu()], not {epilogue!r}")
    ops = tuple(op.bound(out, multiply.arch) for op in epilogue)
    multiply._operands(dtype)
    return ops


def _check_split(split_k: int, dtype: xe.DType, out: Array, ops: Sequence[EpilogueOp]) -> None:
    wanted = xe.int32 if dtype.is_integer else xe.fp32
    if split_k < 1:
        raise ValueError(f"split_k must be at least 1, not {split_k}")
    if ops:
        raise ValueError("with split_k no thread sees a whole sum, so there can be no epilogue")
    if xe.as_dtype(out.dtype) is not wanted:
        raise TypeError(f"split_k adds atomically, so out must hold {wanted}, not {xe.as_dtype(out.dtype)}")
    if max(count * stride for count, stride in zip(out.shape, out.strides, strict=True)) > 1 << 32:
        raise ValueError("XeTLA's atomic_add reaches only 4 GiB of out; pass it in parts, or leave out split_k")


def gemm_reference(a: Any, b: Any, *, epilogue: Sequence[EpilogueOp] = ()) -> Array:
    """What `gemm` should give before it rounds to `out`'s type, in fp64 or int64."""
    left, right = elements(a), elements(b)
    values: Array = left.astype(np.float64) @ right.astype(np.float64)
    if xe.as_dtype(left.dtype).is_integer:
        values = values.astype(np.int64)  # sums of 8-bit products are exact in fp64
    for op in epilogue:
        values = op.reference(values)
    return values
