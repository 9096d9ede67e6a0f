"""Flash attention's forward kernel: a softmax that is kept up to date while blocks of keys stream past."""

from __future__ import annotations

import attrs

import xesim as xe

from ..host import ceil_div, power_of_two_for
from ..matrices import Matrix
from ..rows import Rows
from .randval import RandomBytes
from .steps import Queries, RunningResult, RunningSoftmax, Slicing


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
    slicing: xe.Const[Slicing],
    tiling: xe.Const[AttentionTiling],
) -> None:
    """Work-groups are (batch, head, band of queries and part of the head's columns).

    Threads share nothing, so there is no SLM and no barrier.
    """
    batch, head, (batches, heads) = item.get_group(0), item.get_group(1), q.base.shape[:2]
    rows, keys = tiling.queries, tiling.keys
    band, x = slicing.band_and_column(item.get_group(2))
    y = (band * tiling.threads + item.get_local_linear_id()) * rows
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

    queries, softmax, result = Queries(q, y, slicing), RunningSoftmax(rows), RunningResult(x, slicing)
    for key in range(0, limit.max(), keys):
        scores = queries.score(k, key, scale, is_seen=xe.arange(keys) + key < limit)
        shrink = softmax.update(scores)
        if dropout:
            draws = dropout.random.tile(batch * heads + head, rows, keys, key, y)
            scores.matrix = xe.where(draws <= dropout.threshold, scores.matrix, 0)
        result.add(shrink, scores, v, key)

    factor = ((dropout.scale if dropout else 1) / softmax.total).reshape(rows, 1)
    for column, values in result.slices():
        out.store(xe.where(limit > 0, values * factor, 0), column, y)
