"""Flash attention's forward kernel: a softmax that is kept up to date while blocks of keys stream past."""

from __future__ import annotations

import math
from typing import Any

import attrs

import xesim as xe

from ..host import ceil_div, power_of_two_for
from ..matmul.tiling import Operands
from ..matrices import Matrix
from ..rows import Rows
from .randval import RandomBytes

MAX_HEAD_SIZE = 128


@attrs.frozen(kw_only=True)
class AttentionTiling:
    """Each of a work-group's `threads` takes `queries` rows of Q, and meets `keys` rows of K and V at a step."""

    queries: int = 8
    keys: int = 32
    threads: int = 4

    def __attrs_post_init__(self) -> None:
        if min(attrs.astuple(self)) < 1 or self.queries % 8 or self.keys % 16 or self.threads > 32:
            raise xe.ConfigError(f"{self}: make queries a multiple of 8, keys of 16, and threads from 1 to 32")

    @classmethod
    def choose(cls, queries: int, head_size: int, *, compact: bool = False) -> AttentionTiling:
        """As much as fits in registers. `compact` is for matrices that go by gathers."""
        rows = 16 if queries > 8 and head_size <= 64 and not compact else 8
        return cls(queries=rows, keys=16 if compact else 32, threads=power_of_two_for(ceil_div(queries, rows), 1, 8))


@attrs.frozen
class Dropout:
    """CK's rule: a weight is kept if its byte is at most `threshold`, and is then scaled."""

    random: RandomBytes
    threshold: int
    scale: float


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


@xe.kernel
def attention_kernel(
    item: xe.NdItem,
    q: Matrix,
    k: Matrix,
    v: Matrix,
    out: Matrix,
    q_lengths: Rows | None,
    kv_lengths: Rows | None,
    scale: float,
    causal: str | None,
    dropout: Dropout | None,
    head_size: xe.Const[int],
    tiling: xe.Const[AttentionTiling],
    arch: xe.Const[xe.Arch],
) -> None:
    """Work-groups are (batch, head, band of queries). Threads share nothing, so there is no SLM and no barrier.

    The head is taken in slices, so that only the result and Q span its whole width in registers. `head_size` is
    rounded up to whole slices, and clipping makes the rest zero.
    """
    batch, head, (batches, heads) = item.get_group(0), item.get_group(1), q.base.shape[:2]
    rows, keys = tiling.queries, tiling.keys
    y = (item.get_group(2) * tiling.threads + item.get_local_linear_id()) * rows
    if batch >= batches or head >= heads or y >= q.height:
        return
    q_length = q_lengths.load(1, 0, batch, xe.int32)[0] if q_lengths else q.height
    kv_length = kv_lengths.load(1, 0, batch, xe.int32)[0] if kv_lengths else k.height
    q, out = q.at(batch, head), out.at(batch, head)
    k, v = (each.at(batch, head // (heads // each.base.shape[1])) for each in (k, v))
    if kv_lengths:  # what lies past the end may be NaN, which a weight of zero would not hide
        k, v = k.first_rows(kv_length), v.first_rows(kv_length)

    # A query sees the keys below its limit.
    query = (xe.arange(rows) + y).reshape(rows, 1)
    reach = query + (1 if causal == "top_left" else 1 + kv_length - q_length)
    limit = xe.where(query < q_length, xe.minimum(reach, kv_length) if causal else kv_length, 0)

    width = math.gcd(head_size, keys, 32)
    slices = range(0, head_size, width)
    scoring, mixing = (Operands.of(rows, *sizes, q.dtype, arch) for sizes in ((keys, width), (width, keys)))
    is_roomy = arch.register_bytes == 64  # otherwise Q is read again at each step
    kept = [q.reader(scoring.a, x, y).next() for x in slices if is_roomy]
    results, softmax = [xe.Tile(xe.fp32, mixing.acc, fill=0) for _ in slices], RunningSoftmax(rows)

    for key in range(0, limit.max(), keys):
        scores = xe.Tile(xe.fp32, scoring.acc, fill=0)
        queries, columns = q.reader(scoring.a, 0, y), k.T.reader(scoring.b, key, 0, "y")
        for index in range(len(slices)):
            xe.tile_mma(scores, scores, a=kept[index] if kept else queries.next(), b=columns.next())
        is_seen = xe.arange(keys) + key < limit
        scores.matrix = xe.where(is_seen, scores.matrix * (scale * math.log2(math.e)), -math.inf)
        shrink = softmax.update(scores)
        if dropout:
            draws = dropout.random.tile(batch * heads + head, rows, keys, key, y)
            scores.matrix = xe.where(draws <= dropout.threshold, scores.matrix, 0)

        weights, values = xe.Tile(q.dtype, mixing.a), v.reader(mixing.b, 0, key, "x")
        weights.matrix = scores.matrix.astype(q.dtype)
        for result in results:
            xe.tile_broadcast_op(result, shrink, "mul")
            xe.tile_mma(result, result, a=weights, b=values.next())

    factor = ((dropout.scale if dropout else 1) / softmax.total).reshape(rows, 1)
    for x, result in zip(slices, results, strict=True):
        out.store(xe.where(limit > 0, result.matrix * factor, 0), x, y)
