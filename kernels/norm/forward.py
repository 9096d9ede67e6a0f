"""The layer norm's forward pass, after XeTLA's `layer_norm_fwd_t`."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

import xesim as xe

from ..host import FLOATS, Array, arch_of, check_apart, checked, checked_uint64
from ..rows import Rows
from .fused_ops import FUSED_KINDS, FusedArguments, FusedOp, Place
from .statistics import RowExchange, statistic
from .tiling import LayerNormTiling

XETLA_SEED = 67280421310721


class RowReader:
    """Passes over one thread's share of a row. A single chunk is read once and kept."""

    def __init__(self, x: Rows, fused: FusedOp, args: FusedArguments, place: Place, n_chunks: int) -> None:
        self.x, self.fused, self.args, self.place, self.n_chunks = x, fused, args, place, n_chunks
        self.kept: xe.Vector | None = None
        if n_chunks == 1:
            self.restart()
            self.kept = self.next()

    def restart(self) -> xe.range | range:
        """Gives the first column of each chunk, within the share."""
        if self.kept is None:
            self.cursor = self.place.cursor(self.x)
            self.fused.init(self.args, self.place)
        size = self.place.chunk_size
        return range(1) if self.n_chunks == 1 else xe.range(0, self.n_chunks * size, size)

    def next(self) -> xe.Vector:
        return self.fused.pre_op(self.cursor.load()) if self.kept is None else self.kept


@xe.kernel
def layer_norm_kernel(
    item: xe.NdItem,
    x: Rows,
    gamma: Rows,
    beta: Rows,
    out: Rows,
    mu: Rows | None,
    rs: Rows | None,
    epsilon: float,
    args: FusedArguments,
    kind: type[FusedOp],
    tiling: xe.Const[LayerNormTiling],
    columns: xe.Const[int],
    repeat_masks: bool,
) -> None:
    """Threads are (row in the work-group, share of that row). Each pass walks a share chunk by chunk."""
    size, n_chunks, threads = tiling.chunk_size, tiling.n_chunks, tiling.threads_per_row
    share, start = item.get_local_id(1), item.get_local_id(1) * tiling.sg_tile_n
    first_row = item.get_group(0) * tiling.wg_tile_m + item.get_local_id(0)
    count = columns // threads
    exchange = RowExchange(item, tiling.wg_tile_m, threads) if threads > 1 else None
    weights = [each.cursor(size, start).load() for each in (gamma, beta) if n_chunks == 1]

    def within_row(chunk: Any, column: xe.Int) -> Any:
        return chunk if columns == tiling.wg_tile_n else xe.where(xe.arange(size) + column < columns, chunk, 0)

    chunks_done = 0
    for row in range(first_row, x.count, item.get_group_range(0) * tiling.wg_tile_m):
        place = Place(size, start, row, first_row * threads + share, chunks_done)
        chunks_done += 0 if repeat_masks and n_chunks > 1 else n_chunks
        reader = RowReader(x, kind(), args, place, n_chunks)

        total: Any = 0.0
        for column in reader.restart():
            total += within_row(reader.next(), column).sum()
        mean, squares = total * (1 / count), 0.0
        for column in reader.restart():
            deviation = within_row(reader.next() - mean, column)
            squares += (deviation * deviation).sum()
        if exchange:
            mean, squares = exchange.combine(mean, squares, count)
        scale = xe.rsqrt(squares * (1 / columns) + epsilon)

        if share == 0:
            for saved, value in ((mu, mean), (rs, scale)):
                if saved is not None:
                    saved.store(xe.full(1, value), 0, row)

        target, cursors = place.cursor(out), [each.cursor(size, start) for each in (gamma, beta)]
        for _ in reader.restart():
            factor, shift = weights or [each.load() for each in cursors]
            target.store(reader.fused.post_op(shift + (reader.next() - mean) * scale * factor))


def layer_norm(
    x: Any,
    gamma: Any,
    beta: Any,
    out: Any,
    *,
    epsilon: float = 1e-5,
    mu: Any = None,
    rs: Any = None,
    fused: str = "none",
    bias: Any = None,
    residual: Any = None,
    bias_dropout_res: Any = None,
    mask: Any = None,
    dropout_prob: float = 0.0,
    dropout_scale: float | None = None,
    seed: int = XETLA_SEED,
    offset: int = 0,
    repeat_masks: bool = False,
    tiling: LayerNormTiling | None = None,
    **options: Any,
) -> xe.Run:
    """Normalises `x` along its last axis into `out`. Arrays hold fp16, bf16 or fp32, and sums are in fp32.

    Args:
        mu, rs: fp32 arrays that get each row's mean and `1 / sqrt(variance + epsilon)`, for the backward pass.
        fused: "none"; "bias_dropout_resAdd_ln", which normalises `dropout(x + bias) + residual`; "ln_dropout",
            which drops from the result; or "bias_rng_dropout_resAdd_ln" and "ln_rng_dropout", which draw their mask.
        bias_dropout_res: Gets the sum that the `bias_` kinds normalise.
        mask: uint8 or bool, and 1 where an element is dropped. The `rng` kinds write it, and the others read it.
        dropout_scale: By default `1 / (1 - dropout_prob)`.
        seed, offset: Of the random stream. A drawn mask also depends on the tiling, as in XeTLA.
        repeat_masks: Does as XeTLA does with several chunks, which draws the same mask for all rows of a thread.
    """
    if fused not in FUSED_KINDS:
        raise ValueError(f"fused must be one of {', '.join(FUSED_KINDS)}, not {fused!r}")
    kind, shape = FUSED_KINDS[fused], checked(x, "x").shape
    if not shape or shape[-1] == 0:
        raise ValueError(f"x must have a last axis with something to normalise, and its shape is {shape}")
    if not 0 <= dropout_prob < 1:
        raise ValueError(f"dropout_prob must be at least 0 and below 1, not {dropout_prob}")
    optional = {"bias": bias, "residual": residual, "bias_dropout_res": bias_dropout_res, "mask": mask}
    _check_fused_arrays(fused, optional, dropout_prob)
    arrays = {
        name: _checked_array(name, array, shape)
        for name, array in {"x": x, "gamma": gamma, "beta": beta, "out": out, **optional}.items()
        if array is not None or name not in optional
    }
    rows, columns, arch = math.prod(shape[:-1]), shape[-1], arch_of(options)
    tiling = tiling or LayerNormTiling.choose(rows, columns, arch, is_fused=fused != "none")
    _check_tiling(tiling, columns, kind)
    _check_in_place(arrays, tiling)

    matrices = {name: Rows.of(array, tiling.chunk_size, arch) for name, array in arrays.items()}
    scale = 1 / (1 - dropout_prob) if dropout_scale is None else dropout_scale
    arguments = FusedArguments(
        dropout_prob,
        scale,
        checked_uint64(seed, "seed"),
        checked_uint64(offset, "offset"),
        **{name: matrices.get(name) for name in optional},
    )
    return xe.launch(
        layer_norm_kernel,
        *(matrices[name] for name in ("x", "gamma", "beta", "out")),
        *(
            None if array is None else statistic(array, name, shape[:-1], arch)
            for name, array in (("mu", mu), ("rs", rs))
        ),
        epsilon,
        arguments,
        kind,
        attrs.evolve(tiling, wg_num_m=1),  # the launch says how many there are, so one program serves any number
        columns,
        bool(repeat_masks),
        **{"groups": (tiling.wg_num_m, 1), "threads": (tiling.wg_tile_m, tiling.threads_per_row), **options},
    )


def _checked_array(name: str, array: Any, shape: tuple[int, ...]) -> Array:
    if name == "mask":
        return checked(array, name, shape, (xe.uint8, xe.bool_)).view(np.uint8)
    return checked(array, name, shape[-1:] if name in ("gamma", "beta", "bias") else shape, FLOATS)


def _check_fused_arrays(fused: str, arrays: dict[str, Any], dropout_prob: float) -> None:
    needs = FUSED_KINDS[fused].needs
    takes = {*needs, *["mask"] * (fused != "none"), *["bias_dropout_res"] * ("bias" in needs)}
    for name, array in arrays.items():
        if (array is None and name in needs) or (array is not None and name not in takes):
            raise TypeError(f"fused={fused!r} {'needs' if array is None else 'takes no'} {name}=")
    if dropout_prob and fused == "none":
        raise TypeError("fused='none' takes no dropout_prob=; name a kind that drops")


def _check_tiling(tiling: LayerNormTiling, columns: int, kind: type[FusedOp]) -> None:
    is_padded = tiling.threads_per_row == 1 and 0 < tiling.wg_tile_n - columns < tiling.chunk_size
    if tiling.wg_tile_n != columns and not is_padded:
        raise xe.ConfigError(f"a work-group takes whole rows; make wg_tile_n {columns}, not {tiling.wg_tile_n}")
    if kind.reads_mask and tiling.sg_tile_n % 4:
        raise xe.ConfigError(f"a mask is read in dwords; make sg_tile_n a multiple of 4, not {tiling.sg_tile_n}")


def _check_in_place(arrays: dict[str, Array], tiling: LayerNormTiling) -> None:
    """With several chunks, each pass forms the sum again from `x` and `residual`, so it cannot replace them."""
    for name, may_be_same in (("out", True), ("bias_dropout_res", tiling.n_chunks == 1)):
        if name in arrays:
            others = {other: each for other, each in arrays.items() if other != name}
            check_apart(name, arrays[name], others, may_be_same=may_be_same)
