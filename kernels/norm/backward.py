"""The layer norm's backward pass."""

from __future__ import annotations

import math
from typing import Any

import attrs

import xesim as xe

from ..host import FLOATS, arch_of, ceil_div, check_apart, checked
from ..reduction import chunks_of, group_reduce, threads_for
from ..rows import Rows, choose_chunk
from .statistics import statistic


@attrs.frozen
class Saved:
    """What the forward pass read and kept."""

    x: Rows
    gamma: Rows
    mu: Rows
    rs: Rows

    def statistics(self, row: xe.Int) -> tuple[xe.Scalar, xe.Scalar]:
        return self.mu.load(1, 0, row)[0], self.rs.load(1, 0, row)[0]


@xe.func
def input_gradient(item: xe.NdItem, dy: Rows, saved: Saved, dx: Rows, row: xe.Int, size: int, threads: int) -> None:
    """With n the normalised row and g = dy * gamma, dx = rs * (g - mean(g) - n * mean(g * n))."""
    (mu, rs), columns = saved.statistics(row), chunks_of(item, dy, size, threads)

    def terms(column: xe.Int) -> tuple[xe.Vector, xe.Vector]:
        return dy.load(size, column, row) * saved.gamma.load(size, column), (saved.x.load(size, column, row) - mu) * rs

    sums = xe.zeros((2, size))
    for column in columns:
        g, n = terms(column)
        sums[0] += g
        sums[1] += g * n
    mean_g, mean_gn = group_reduce(item, sums.sum(axis=1), "sum", threads) / dy.length
    for column in columns:
        g, n = terms(column)
        dx.store((g - mean_g - n * mean_gn) * rs, column, row)


@xe.func
def weight_gradients(
    item: xe.NdItem, dy: Rows, saved: Saved, targets: tuple[Rows | None, ...], column: xe.Int, size: int, threads: int
) -> None:
    """dgamma sums dy * n down the rows, and dbeta sums dy."""
    sums = xe.zeros((2, size))
    for row in range(item.get_local_id(0), dy.count, threads):
        (mu, rs), gradient = saved.statistics(row), dy.load(size, column, row)
        sums[0] += gradient * ((saved.x.load(size, column, row) - mu) * rs)
        sums[1] += gradient
    sums = group_reduce(item, sums, "sum", threads)
    if item.get_local_id(0) == 0:
        for target, total in zip(targets, sums, strict=True):
            if target is not None:
                target.store(total, column)


@xe.kernel
def layer_norm_backward_kernel(
    item: xe.NdItem,
    dy: Rows,
    saved: Saved,
    dx: Rows,
    dgamma: Rows | None,
    dbeta: Rows | None,
    size: xe.Const[int],
    threads: xe.Const[int],
) -> None:
    """The first work-groups take a row each, and the rest a strip of columns each. So no sum needs an atomic."""
    group = item.get_group(0)
    if group < dy.count:
        input_gradient(item, dy, saved, dx, group, size, threads)
    elif dgamma or dbeta:
        weight_gradients(item, dy, saved, (dgamma, dbeta), (group - dy.count) * size, size, threads)


def layer_norm_backward(
    dy: Any,
    x: Any,
    gamma: Any,
    mu: Any,
    rs: Any,
    dx: Any,
    dgamma: Any = None,
    dbeta: Any = None,
    *,
    chunk_size: int | None = None,
    **options: Any,
) -> xe.Run:
    """From `dy`, the gradient of `layer_norm`'s result, to those of `x` and, if asked for, of `gamma` and `beta`.

    `mu` and `rs` are the fp32 statistics that `layer_norm` saved. Other arrays hold fp16, bf16 or fp32 with any
    strides. Sums are in fp32, `chunk_size` columns at a time, and in a fixed order.
    """
    shape, arch = checked(x, "x").shape, arch_of(options)
    if not shape or shape[-1] == 0:
        raise ValueError(f"x must have a last axis with something to normalise, and its shape is {shape}")
    given = {"dy": dy, "x": x, "gamma": gamma, "dx": dx, "dgamma": dgamma, "dbeta": dbeta}
    arrays = {
        name: checked(array, name, shape if name in ("dy", "x", "dx") else shape[-1:], FLOATS)
        for name, array in given.items()
        if array is not None or name not in ("dgamma", "dbeta")
    }
    statistics = {"mu": statistic(mu, "mu", shape[:-1], arch), "rs": statistic(rs, "rs", shape[:-1], arch)}
    everything = arrays | {name: each.data for name, each in statistics.items()}
    for name in sorted(arrays.keys() & {"dx", "dgamma", "dbeta"}):
        check_apart(name, arrays[name], {other: each for other, each in everything.items() if other != name})

    size, count = choose_chunk(shape[-1], chunk_size, longest=128), math.prod(shape[:-1])
    rows = {name: Rows.of(array, size, arch) for name, array in arrays.items()}
    strips = ceil_div(shape[-1], size)
    threads = threads_for(strips)
    return xe.launch(
        layer_norm_backward_kernel,
        rows["dy"],
        Saved(rows["x"], rows["gamma"], **statistics),
        *(rows.get(name) for name in ("dx", "dgamma", "dbeta")),
        size,
        threads,
        groups=max(count + strips * (dgamma is not None or dbeta is not None), 1),
        threads=threads,
        **options,
    )
