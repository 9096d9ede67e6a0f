"""Products with 4-bit weights as GPTQ's and AWQ's checkpoints hold them, eight to a 32-bit word."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import xesim as xe

from ..host import Array, arch_of, ceil_div, checked_2d, checked_indices, elements, widened
from ..matrices import Matrix
from .dense import checked_result, gemm_reference
from .epilogues import EpilogueOp
from .int4 import Int4Weights, by_group, checked_activations_and_scales, checked_group_size, launch_int4
from .tiling import GemmTiling

_WORDS = (xe.int32, xe.uint32)
_ZERO_OFFSETS = {"gptq": 1, "gptq_v2": 0}
"""GPTQ's first format stores each zero point less one."""


@attrs.frozen
class GptqWeights(Int4Weights):
    """A word holds eight levels down a column, or eight zero points along a row, the first in its lowest bits."""

    ELEMENT = 8, 1

    zero_points: Matrix
    zero_offset: int
    g_idx: Matrix | None
    """The group of each row, if the rows were quantised in another order than their own."""

    def levels(self, packed: xe.Vector) -> Any:
        return xe.unpack(packed, xe.uint4, axis=0)

    def zeros(self, columns: int, x: Any, group: Any) -> Any:
        words = self.zero_points.gather(xe.arange(columns // 8) + x // 8, group)
        return xe.unpack(words, xe.uint4).astype(xe.int16) + xe.int16(self.zero_offset)

    def groups(self, rows: int, y: Any) -> Any:
        return super().groups(rows, y) if self.g_idx is None else list(self.g_idx.load(1, rows, y)[0])


@attrs.frozen
class AwqWeights(Int4Weights):
    """A word holds eight levels or zero points along a row: from its lowest bits, columns 0, 2, 4, 6, 1, 3, 5 and 7."""

    ELEMENT = 1, 8

    zero_points: Matrix

    def levels(self, packed: xe.Vector) -> Any:
        evens_then_odds = xe.unpack(packed, xe.uint4).reshape(-1, 2, 4)
        return evens_then_odds.transpose(0, 2, 1).reshape(len(packed), -1)

    def zeros(self, columns: int, x: Any, group: Any) -> Any:
        return self.levels(self.zero_points.gather(xe.arange(columns // 8) + x // 8, group).reshape(1, -1))


def gemm_gptq(
    a: Any,
    qweight: Any,
    qzeros: Any,
    scales: Any,
    out: Any,
    *,
    g_idx: Any = None,
    group_size: int | None = None,
    checkpoint_format: str = "gptq",
    epilogue: Sequence[EpilogueOp] = (),
    tiling: GemmTiling | None = None,
    split_k: int = 1,
    **options: Any,
) -> xe.Run:
    """`gemm_int4` for the arrays of a layer in a 4-bit GPTQ checkpoint.

    Args:
        qweight, qzeros: 32-bit words, K / 8 x N and groups x N / 8, rounded up.
        scales: groups x N.
        g_idx: The group of each of the K rows, in any order. With it `group_size` is not used.
        group_size: As for `gemm_int4`.
        checkpoint_format: With "gptq" a zero point is one more than is stored, and with "gptq_v2" it is as stored.
        epilogue, tiling, split_k: As for `gemm`.
    """
    left, words, zeros, factors, result = _checked(a, qweight, qzeros, scales, out, GptqWeights.ELEMENT)
    arch, (size, order) = arch_of(options), _grouping(g_idx, group_size, left.shape[1], len(factors), tiling)
    weights = GptqWeights(
        packed=Matrix.of(words, arch, "qweight"),
        scales=by_group(factors, arch, "scales"),
        zero_points=Matrix.of(zeros, arch, "qzeros"),
        group_size=size,
        zero_offset=_zero_offset(checkpoint_format),
        g_idx=None if order is None else Matrix.of(order.reshape(1, -1), arch, "g_idx"),
    )
    return launch_int4(left, weights, result, epilogue, tiling, split_k, options)


def gemm_awq(
    a: Any,
    qweight: Any,
    qzeros: Any,
    scales: Any,
    out: Any,
    *,
    group_size: int | None = None,
    epilogue: Sequence[EpilogueOp] = (),
    tiling: GemmTiling | None = None,
    split_k: int = 1,
    **options: Any,
) -> xe.Run:
    """`gemm_int4` for the arrays of a layer in an AWQ checkpoint of the usual version, "gemm".

    Args:
        qweight, qzeros: 32-bit words, K x N / 8 and groups x N / 8, rounded up.
        scales: groups x N.
        group_size: As for `gemm_int4`.
        epilogue, tiling, split_k: As for `gemm`.
    """
    left, words, zeros, factors, result = _checked(a, qweight, qzeros, scales, out, AwqWeights.ELEMENT)
    arch = arch_of(options)
    weights = AwqWeights(
        packed=Matrix.of(words, arch, "qweight"),
        scales=by_group(factors, arch, "scales"),
        zero_points=Matrix.of(zeros, arch, "qzeros"),
        group_size=checked_group_size(group_size, left.shape[1], len(factors)),
    )
    return launch_int4(left, weights, result, epilogue, tiling, split_k, options)


def _checked(a: Any, qweight: Any, qzeros: Any, scales: Any, out: Any, word: tuple[int, int]) -> tuple[Array, ...]:
    left, factors = checked_activations_and_scales(a, scales)
    (m, k), (groups, n) = left.shape, factors.shape
    words = checked_2d(qweight, "qweight", (ceil_div(k, word[0]), ceil_div(n, word[1])), _WORDS)
    zeros = checked_2d(qzeros, "qzeros", (groups, ceil_div(n, 8)), _WORDS)
    inputs = {"a": left, "qweight": words, "qzeros": zeros, "scales": factors}
    return *inputs.values(), checked_result(out, (m, n), inputs)


def _zero_offset(checkpoint_format: str) -> int:
    if checkpoint_format not in _ZERO_OFFSETS:
        raise ValueError(f"checkpoint_format must be 'gptq' or 'gptq_v2', not {checkpoint_format!r}")
    return _ZERO_OFFSETS[checkpoint_format]


def _grouping(
    g_idx: Any, group_size: int | None, k: int, groups: int, tiling: GemmTiling | None
) -> tuple[int, Array | None]:
    """The size of the groups if they are runs of rows; or else K, and the group of each row.

    Checkpoints have a `g_idx` even if it only counts upwards. It costs loads for each row, so then it is dropped.
    """
    if g_idx is None:
        return checked_group_size(group_size, k, groups), None
    order = checked_indices(g_idx, "g_idx", k, "column of a", groups - 1)
    size, step = max(int(np.count_nonzero(order == 0)), 1), tiling.k_stride if tiling else 16
    is_in_runs = (order == np.arange(k) // size).all() and (size >= k or size % step == 0)
    return (size, None) if is_in_runs else (k, order)


def gemm_gptq_reference(
    a: Any,
    qweight: Any,
    qzeros: Any,
    scales: Any,
    *,
    g_idx: Any = None,
    group_size: int | None = None,
    checkpoint_format: str = "gptq",
    epilogue: Sequence[EpilogueOp] = (),
) -> Array:
    """What `gemm_gptq` should give, in fp64, with the weights unrounded."""
    factors, k = widened(scales), np.shape(a)[1]
    group = np.arange(k) // checked_group_size(group_size, k, len(factors)) if g_idx is None else elements(g_idx)
    levels = _nibbles(elements(qweight).T, k).T
    zeros = _nibbles(elements(qzeros), factors.shape[1]) + _zero_offset(checkpoint_format)
    return gemm_reference(a, (levels - zeros[group]) * factors[group], epilogue=epilogue)


def gemm_awq_reference(
    a: Any,
    qweight: Any,
    qzeros: Any,
    scales: Any,
    *,
    group_size: int | None = None,
    epilogue: Sequence[EpilogueOp] = (),
) -> Array:
    """What `gemm_awq` should give, in fp64, with the weights unrounded."""
    factors, k = widened(scales), np.shape(a)[1]
    group = np.arange(k) // checked_group_size(group_size, k, len(factors))
    levels, zeros = (_nibbles(elements(each), factors.shape[1], (0, 4, 1, 5, 2, 6, 3, 7)) for each in (qweight, qzeros))
    return gemm_reference(a, (levels - zeros[group]) * factors[group], epilogue=epilogue)


def _nibbles(words: Array, count: int, places: Sequence[int] = range(8)) -> Array:
    """The first `count` of each row. Number i of a word's eight is in its nibble `places[i]`."""
    word, own = np.divmod(np.arange(count), 8)
    nibbles: Array = words[:, word].astype(np.int64) >> 4 * np.array(places)[own] & 15
    return nibbles
