"""What a thread of any attention kernel does with a block of keys: scores them, weighs them, and mixes their values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import attrs

import xesim as xe

from ..host import FP8, ceil_div
from ..matmul.tiling import DEPTH_BYTES, Operands, factor_type
from ..matrices import Matrix

MAX_HEAD_SIZE = 256


def check_heads(heads: int, kv_heads: int, head_size: int) -> None:
    if heads and (not kv_heads or heads % kv_heads):
        raise ValueError(f"q has {heads} heads, which is no multiple of the {kv_heads} of k and v")
    if not 1 <= head_size <= MAX_HEAD_SIZE:
        raise ValueError(f"a head must fit in registers; make its size from 1 to {MAX_HEAD_SIZE}, not {head_size}")


@attrs.frozen
class Slicing:
    """How a head is cut up to fit in registers. Sizes are rounded up to whole slices, and clipping makes the rest zero.

    Both products go slice by slice across the head, so only the result, and Q if there is room, are held whole.
    """

    scoring: Operands
    """A slice of Q times a slice of the transposed keys."""
    mixing: Operands
    """The weights times a slice of the values."""
    head_size: int
    parts: int
    """So many work-groups each make a part of the result's columns. All of them work out the same scores."""
    keeps_q: bool
    """Otherwise Q is read again at each step."""

    @classmethod
    def of(cls, queries: int, keys: int, head_size: int, dtype: xe.DType, arch: xe.Arch) -> Slicing:
        """For a thread that has so many `queries` of this type, and meets so many `keys` at a step."""
        room = arch.register_budget_bytes // 2 // (8 * xe.fp32.itemsize)  # columns of 8 rows in half of the registers
        parts = ceil_div(head_size, room)
        span = ceil_div(head_size, 16 * parts) * 16
        width, factor = math.gcd(span, keys, 32), factor_type(dtype, arch)
        scoring = Operands.of(queries, keys, max(width, DEPTH_BYTES // factor.itemsize), factor, arch)
        mixing = Operands.of(queries, width, keys, xe.fp16 if dtype in FP8 else dtype, arch)
        return cls(scoring, mixing, span * parts, parts, keeps_q=room >= 256 and head_size <= 128)

    def band_and_column(self, group: Any) -> tuple[Any, Any]:
        """A work-group's band of queries, and the first column of its part."""
        if self.parts == 1:
            return group, 0
        return group // self.parts, group % self.parts * (self.head_size // self.parts)


class Queries:
    """A thread's rows of Q, from row `y`."""

    def __init__(self, q: Matrix, y: xe.Int, slicing: Slicing) -> None:
        self.q, self.y, self.descs = q, y, slicing.scoring
        self.starts = range(0, slicing.head_size, self.descs.a.tile_size_x)
        self.kept = [self._slice(x) for x in self.starts if slicing.keeps_q]

    def _slice(self, x: xe.Int) -> xe.Tile:
        return self.q.reader(self.descs.a, x, self.y).next(self.descs.read_as)

    @xe.func
    def score(self, k: Matrix, key: xe.Int, scale: Any, is_seen: Any) -> xe.Tile:
        """Their scores for a block of rows of K, as powers of two. A key that is not seen scores minus infinity."""
        scores, columns = xe.Tile(xe.fp32, self.descs.acc, fill=0), k.T.reader(self.descs.b, key, 0, "y")
        if self.kept:
            for kept in self.kept:
                xe.tile_mma(scores, scores, a=kept, b=columns.next(self.descs.read_as))
        else:
            for x in xe.range(0, self.starts.stop, self.starts.step):
                xe.tile_mma(scores, scores, a=self._slice(x), b=columns.next(self.descs.read_as))
        scores.matrix = xe.where(is_seen, scores.matrix * (scale * math.log2(math.e)), -math.inf)
        return scores


class RunningSoftmax:
    """Each row's greatest score so far, and the sum of its weights, which are relative to that score."""

    def __init__(self, rows: int) -> None:
        self.peak, self.total = xe.full(rows, -xe.fp32.largest), xe.zeros(rows)  # not -inf: inf - inf is NaN

    def update(self, scores: xe.Tile) -> Any:
        """Turns scores into weights in place, and gives the factor by which each row's earlier ones shrink."""
        peak = xe.maximum(self.peak, xe.tile_reduce(scores, "max", 1))
        shrink = xe.exp2(self.peak - peak)
        xe.tile_broadcast_op(scores, peak, "minus")
        scores.reg = xe.exp2(scores.reg)
        self.peak, self.total = peak, self.total * shrink + xe.tile_reduce(scores, "sum", 1)
        return shrink


class RunningResult:
    """The weighted sum of the values so far, in the thread's part of the head, which starts at column `x`."""

    def __init__(self, x: Any, slicing: Slicing) -> None:
        self.x, self.descs = x, slicing.mixing
        count = slicing.head_size // slicing.parts // self.descs.acc.tile_size_x
        self.tiles = [xe.Tile(xe.fp32, self.descs.acc, fill=0) for _ in range(count)]

    def add(self, shrink: Any, weights: xe.Tile, v: Matrix, key: xe.Int) -> None:
        """Shrinks each row, and adds a block of rows of V by these weights."""
        rounded, values = xe.Tile(self.descs.dtype, self.descs.a), v.reader(self.descs.b, self.x, key, "x")
        rounded.matrix = weights.matrix.astype(rounded.dtype)
        for tile in self.tiles:
            xe.tile_broadcast_op(tile, shrink, "mul")
            xe.tile_mma(tile, tile, a=rounded, b=values.next(rounded.dtype))

    def slices(self) -> Iterator[tuple[Any, xe.Vector]]:
        """The first column of each slice, and its values."""
        for index, tile in enumerate(self.tiles):
            yield self.x + index * tile.desc.tile_size_x, tile.matrix
