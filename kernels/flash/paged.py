"""`paged_attention`: one step of decoding, with keys and values that lie in the scattered blocks of a cache."""

from __future__ import annotations

from typing import Any

import numpy as np

import xesim as xe

from ..host import (
    FLOATS,
    FP8,
    Array,
    arch_of,
    ceil_div,
    check_apart,
    checked,
    checked_indices,
    checked_number,
    elements,
    groups_for,
    power_of_two_for,
    widened,
)
from ..matrices import Matrix
from ..reduction import group_reduce
from ..rows import Rows
from .forward import attention_reference
from .kernel import AttentionTiling
from .steps import Queries, RunningResult, RunningSoftmax, Slicing, check_heads


@xe.kernel
def paged_attention_kernel(
    item: xe.NdItem,
    q: Matrix,
    k_cache: Matrix,
    v_cache: Matrix,
    out: Matrix,
    block_tables: Rows,
    lengths: Rows,
    scale: float,
    v_scale: float,
    slicing: xe.Const[Slicing],
    tiling: xe.Const[AttentionTiling],
) -> None:
    """Work-groups are (sequence, head of the cache, band of queries and part of the head's columns).

    A sequence has one query to a head, so the rows of a DPAS are the heads of Q that share a head of the cache.
    The threads take the sequence's blocks in turn, each with a softmax of its own, and merge those at the end.
    """
    sequence, head, me = item.get_group(0), item.get_group(1), item.get_local_linear_id()
    if sequence >= q.base.shape[0] or head >= q.base.shape[1]:
        return
    rows, keys, threads, block_size = tiling.queries, tiling.keys, tiling.threads, k_cache.height
    band, x = slicing.band_and_column(item.get_group(2))
    y, length = band * rows, lengths.load(1, 0, sequence, xe.int32)[0]

    queries = Queries(q.at(sequence, head), y, slicing)
    softmax, result = RunningSoftmax(rows), RunningResult(x, slicing)
    for start in range(me * block_size, length, threads * block_size):
        block = block_tables.load(1, start // block_size, sequence, xe.int32)[0]
        filled = min(length - start, block_size)  # the other slots may hold NaN, which a weight of zero would not hide
        k, v = (cache.at(block, head).first_rows(filled) for cache in (k_cache, v_cache))
        for key in range(0, filled, keys):
            scores = queries.score(k, key, scale, is_seen=xe.arange(keys) + key < filled)
            shrink = softmax.update(scores)
            result.add(shrink, scores, v, key)

    # A thread's weights are relative to its own peak, so they shrink once more, to the work-group's.
    shrink = xe.exp2(softmax.peak - group_reduce(item, softmax.peak, "max", threads))
    total = group_reduce(item, softmax.total * shrink, "sum", threads)
    factor = xe.where(length > 0, shrink * v_scale / total, 0).reshape(rows, 1)
    for column, values in result.slices():
        merged = group_reduce(item, values * factor, "sum", threads)
        if me == 0:
            out.at(sequence, head).store(merged, column, y)


def paged_attention(
    q: Any,
    k_cache: Any,
    v_cache: Any,
    block_tables: Any,
    seq_lens: Any,
    out: Any,
    *,
    scale: float | None = None,
    q_scale: float = 1.0,
    k_scale: float = 1.0,
    v_scale: float = 1.0,
    tiling: AttentionTiling | None = None,
    **options: Any,
) -> xe.Run:
    """Attention of one new query for each sequence and head, over a cache that is laid out as vLLM's.

    Position `p` of sequence `s` is at `cache[block_tables[s, p // block_size], p % block_size]`. A sequence of length
    0 gives zeros. An fp8 cache is converted in registers. If `q` is fp8 too, a GPU with fp8 DPAS scores with that.

    Args:
        q, out: (sequence, head, head size). `q` holds fp16, bf16 or fp8, and the head size is at most 256.
        k_cache, v_cache: (block, slot, head, head size), of fp8 or of `q`'s type. They may be transposed views, and may
            have fewer heads, each of which serves a run of `q`'s.
        block_tables: A row of block numbers for each sequence. Those that its length does not reach are ignored.
        seq_lens: Each sequence's number of positions.
        scale: By default one over the square root of the head size.
        q_scale, k_scale, v_scale: What is stored, times this number, is what is meant.
    """
    query, arch = checked(q, "q", None, (xe.fp16, xe.bf16, *FP8)), arch_of(options)
    dtype = xe.as_dtype(query.dtype)
    cached = FP8 if dtype in FP8 else (dtype, *FP8)
    key = checked(k_cache, "k_cache", None, cached)
    value, result = checked(v_cache, "v_cache", key.shape, cached), checked(out, "out", query.shape, FLOATS)
    tables, lengths = _checked_paging(query.shape, key.shape, block_tables, seq_lens)
    check_apart("out", result, {"q": query, "k_cache": key, "v_cache": value})

    (sequences, heads, head_size), (_, block_size, kv_heads, _) = query.shape, key.shape
    by_kv_head = sequences, kv_heads, heads // max(kv_heads, 1), head_size
    matrices = (
        Matrix.of(query.reshape(by_kv_head), arch, "q"),
        Matrix.of(key.swapaxes(1, 2), arch, "k_cache"),
        Matrix.of(value.swapaxes(1, 2), arch, "v_cache"),
        Matrix.of(result.reshape(by_kv_head), arch, "out"),
    )
    is_compact = block_size <= 16 or any(each.msg_type != "block_2d" for each in matrices[:3])
    tiling = tiling or AttentionTiling(keys=16 if is_compact else 32, threads=power_of_two_for(tables.shape[1], 1, 4))
    slicing = Slicing.of(tiling.queries, tiling.keys, head_size, dtype, arch)
    return xe.launch(
        paged_attention_kernel,
        *matrices,
        Rows.of(tables, 1, arch),
        Rows.of(lengths[:, None], 1, arch),
        _score_scale(head_size, scale, q_scale, k_scale),
        checked_number(v_scale, "v_scale"),
        slicing,
        tiling,
        groups=(max(sequences, 1), max(kv_heads, 1), groups_for(by_kv_head[2], tiling.queries) * slicing.parts),
        threads=tiling.threads,
        **options,
    )


def _score_scale(head_size: int, scale: float | None, q_scale: float, k_scale: float) -> float:
    own = head_size**-0.5 if scale is None else checked_number(scale, "scale")
    return float(own * checked_number(q_scale, "q_scale") * checked_number(k_scale, "k_scale"))


def _checked_paging(
    q: tuple[int, ...], cache: tuple[int, ...], block_tables: Any, seq_lens: Any
) -> tuple[Array, Array]:
    """The tables and the lengths, as int32. Every block that a sequence reaches must be in the cache."""
    if len(q) != 3 or len(cache) != 4 or q[-1] != cache[-1] or not cache[1]:
        raise ValueError(
            f"q is {q} and k_cache is {cache}; make them (sequence, head, head size) and "
            "(block, slot, head, head size), with one head size and at least one slot"
        )
    (blocks, block_size, kv_heads, head_size), tables = cache, elements(block_tables)
    check_heads(q[1], kv_heads, head_size)
    if tables.ndim != 2 or len(tables) != q[0] or (tables.size and tables.dtype.kind not in "iu"):
        raise ValueError(
            f"block_tables must have a row of integers for each of {q[0]} sequences, "
            f"and it is {tables.shape} of {tables.dtype}"
        )
    lengths = checked_indices(seq_lens, "seq_lens", q[0], "sequence", tables.shape[1] * block_size)
    is_reached = np.arange(tables.shape[1]) * block_size < lengths[:, None]
    if len(strays := np.argwhere(is_reached & ((tables < 0) | (tables >= blocks)))):
        row, column = strays[0]
        raise ValueError(f"block_tables[{row}, {column}] is {tables[row, column]}, and the cache has {blocks} blocks")
    return tables.astype(np.int32, order="C"), lengths


def paged_attention_reference(
    q: Any,
    k_cache: Any,
    v_cache: Any,
    block_tables: Any,
    seq_lens: Any,
    *,
    scale: float | None = None,
    q_scale: float = 1.0,
    k_scale: float = 1.0,
    v_scale: float = 1.0,
) -> Array:
    """What `paged_attention` should give, in fp64."""
    query, key, value = widened(q), elements(k_cache), elements(v_cache)
    tables, lengths = _checked_paging(query.shape, key.shape, block_tables, seq_lens)
    result, score_scale = np.zeros_like(query), _score_scale(key.shape[-1], scale, q_scale, k_scale)
    for sequence, (table, length) in enumerate(zip(tables, lengths, strict=True)):
        blocks = table[: ceil_div(length, key.shape[1])]
        k, v = (each[blocks].reshape(-1, *key.shape[2:])[:length].swapaxes(0, 1) for each in (key, value))
        result[sequence] = attention_reference(query[sequence, :, None], k, v, scale=score_scale)[:, 0]
    return result * checked_number(v_scale, "v_scale")
