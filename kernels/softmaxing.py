"""The softmax of each row."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import xesim as xe

from .host import FLOATS, Array, arch_of, ceil_div, check_apart, checked, widened
from .reduction import chunks_of, group_reduce, threads_for
from .rows import Rows, choose_chunk


@xe.kernel
def softmax_kernel(item: xe.NdItem, x: Rows, out: Rows, size: xe.Const[int], threads: xe.Const[int]) -> None:
    """A work-group to a row, in three passes. Taking the maximum off first keeps `exp` from overflowing."""
    row, columns = item.get_group(0), chunks_of(item, x, size, threads)
    if row >= x.count:
        return

    def chunk(column: xe.Int) -> xe.Vector:
        return x.load(size, column, row, other=-math.inf)

    peaks = xe.full(size, -math.inf)
    for column in columns:
        peaks = xe.maximum(peaks, chunk(column))
    peak = group_reduce(item, peaks.max(), "max", threads)

    totals = xe.zeros(size)
    for column in columns:
        totals += xe.exp(chunk(column) - peak)
    scale = 1 / group_reduce(item, totals.sum(), "sum", threads)

    for column in columns:
        out.store(xe.exp(chunk(column) - peak) * scale, column, row)


def softmax(x: Any, out: Any, *, chunk_size: int | None = None, **options: Any) -> xe.Run:
    """The softmax along the last axis, in fp32. Arrays hold fp16, bf16 or fp32 with any strides; `out` may be `x`.

    A row's threads take turns along it, `chunk_size` elements at a time.
    """
    source, arch = checked(x, "x", None, FLOATS), arch_of(options)
    if not source.ndim:
        raise ValueError("x must have at least one axis")
    target = checked(out, "out", source.shape, FLOATS)
    check_apart("out", target, {"x": source}, may_be_same=True)
    size = choose_chunk(source.shape[-1], chunk_size)
    groups, threads = max(math.prod(source.shape[:-1]), 1), threads_for(ceil_div(source.shape[-1], size))
    arrays = (Rows.of(each, size, arch) for each in (source, target))
    return xe.launch(softmax_kernel, *arrays, size, threads, groups=groups, threads=threads, **options)


def softmax_reference(x: Any) -> Array:
    """What `softmax` should give, in fp64."""
    values = widened(x)
    powers = np.exp(values - values.max(-1, keepdims=True, initial=-np.inf))
    result: Array = powers / powers.sum(-1, keepdims=True)
    return result
