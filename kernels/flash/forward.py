"""`attention`: the host function, and its reference."""

from __future__ import annotations

from typing import Any

import numpy as np

import xesim as xe

from ..host import FLOATS, Array, arch_of, check_apart, checked, checked_indices, elements, groups_for, widened
from ..matrices import Matrix
from ..rows import Rows
from .kernel import AttentionTiling, Dropout, attention_kernel
from .randval import dropout_randval_reference, keep_threshold, random_bytes
from .steps import Slicing, check_heads

_CAUSAL = {False: None, True: "top_left", "top_left": "top_left", "bottom_right": "bottom_right"}


def attention(
    q: Any,
    k: Any,
    v: Any,
    out: Any,
    *,
    causal: bool | str = False,
    scale: float | None = None,
    q_lengths: Any = None,
    kv_lengths: Any = None,
    dropout_prob: float = 0.0,
    seed: int = 0,
    offset: int = 0,
    tiling: AttentionTiling | None = None,
    **options: Any,
) -> xe.Run:
    """`out = softmax(scale * q @ k.T) @ v` for each head, without ever storing the scores.

    Arrays are (batch, head, position, head size), and may leave out the first axis or two. They may be transposed
    views. `q`, `k` and `v` hold fp16 or bf16, and the head size is at most 256. `k` and `v` may have fewer heads,
    each of which serves a run of `q`'s. A query that sees no key gives zeros.

    Args:
        causal: With True or "top_left", query i sees keys 0 to i. With "bottom_right" the last query sees the last key.
        scale: By default one over the square root of the head size.
        q_lengths, kv_lengths: For ragged batches, each one's number of positions. Rows of `out` past it become zero.
        dropout_prob, seed, offset: Drops weights by CK's rule, with the bytes of `dropout_randval`.
    """
    query, arch = checked(q, "q", None, (xe.fp16, xe.bf16)), arch_of(options)
    key = checked(k, "k", None, [xe.as_dtype(query.dtype)])
    arrays = {"q": query, "k": key, "v": checked(v, "v", key.shape, [xe.as_dtype(query.dtype)])}
    result = checked(out, "out", query.shape, FLOATS)
    _check_shapes(query.shape, key.shape)
    check_apart("out", result, arrays)
    batches, heads, queries, head_size = _in_4d(query).shape

    matrices = [Matrix.of(_in_4d(array), arch, name) for name, array in {**arrays, "out": result}.items()]
    lengths = [
        None if given is None else Rows.of(checked_indices(given, name, batches, "batch", most)[:, None], 1, arch)
        for name, given, most in (("q_lengths", q_lengths, queries), ("kv_lengths", kv_lengths, key.shape[-2]))
    ]
    threshold, random = keep_threshold(dropout_prob), random_bytes(seed, offset, batches * heads * bool(dropout_prob))
    is_compact = any(each.msg_type != "block_2d" for each in matrices[:3])
    tiling = tiling or AttentionTiling.choose(queries, head_size, compact=is_compact)
    slicing = Slicing.of(tiling.queries, tiling.keys, head_size, xe.as_dtype(query.dtype), arch)
    return xe.launch(
        attention_kernel,
        *matrices,
        *lengths,
        head_size**-0.5 if scale is None else scale,
        _alignment(causal),
        Dropout(random, threshold, 1 / (1 - dropout_prob)) if dropout_prob else None,
        slicing,
        tiling,
        groups=(max(batches, 1), max(heads, 1), groups_for(queries, tiling.queries * tiling.threads) * slicing.parts),
        threads=tiling.threads,
        **options,
    )


def _in_4d(array: Array) -> Array:
    return array[(None,) * (4 - array.ndim)]


def _alignment(causal: bool | str) -> str | None:
    if causal not in _CAUSAL:
        raise ValueError(f"causal must be False, True, 'top_left' or 'bottom_right', not {causal!r}")
    return _CAUSAL[causal]


def _check_shapes(q: tuple[int, ...], k: tuple[int, ...]) -> None:
    if not 2 <= len(q) == len(k) <= 4 or q[:-3] != k[:-3] or q[-1] != k[-1]:
        raise ValueError(
            f"q is {q} and k is {k}; make both (batch, head, position, head size), with one batch and size"
        )
    heads, kv_heads = (q[-3], k[-3]) if len(q) > 2 else (1, 1)
    check_heads(heads, kv_heads, q[-1])


def attention_reference(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool | str = False,
    scale: float | None = None,
    q_lengths: Any = None,
    kv_lengths: Any = None,
    dropout_prob: float = 0.0,
    seed: int = 0,
    offset: int = 0,
) -> Array:
    """What `attention` should give, in fp64."""
    query, key, value = (_in_4d(widened(each)) for each in (q, k, v))
    result, heads, alignment = np.zeros_like(query), query.shape[1], _alignment(causal)
    for batch in range(len(query) if query.size else 0):
        m = query.shape[2] if q_lengths is None else int(np.atleast_1d(elements(q_lengths))[batch])
        n = key.shape[2] if kv_lengths is None else int(np.atleast_1d(elements(kv_lengths))[batch])
        keys, values = (np.repeat(each[batch, :, :n], heads // key.shape[1], 0) for each in (key, value))
        scores = query[batch, :, :m] @ keys.swapaxes(1, 2) * (query.shape[3] ** -0.5 if scale is None else scale)
        is_seen = np.tri(m, n, {None: n, "top_left": 0, "bottom_right": n - m}[alignment], dtype=bool)
        scores = np.where(is_seen, scores, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=np.finfo(np.float32).min))
        weights /= np.maximum(weights.sum(-1, keepdims=True), 1)
        if dropout_prob:
            draws = dropout_randval_reference((heads, m, n), batch=batch, seed=seed, offset=offset)
            weights = np.where(draws <= keep_threshold(dropout_prob), weights / (1 - dropout_prob), 0)
        result[batch, :, :m] = weights @ values
    return result.reshape(np.shape(q))
