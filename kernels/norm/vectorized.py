"""oneDNN's `ocl:reusable:vectorized` layer norm: one sub-group to a row, and one program for any number of rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import xesim as xe

from ..host import FLOATS, Array, arch_of, check_apart, checked, elements
from ..rows import Rows
from .statistics import statistic

_BYTES = (xe.int8, xe.uint8)
_MAX_UNROLL = 4


@attrs.frozen(kw_only=True)
class VectorizedParams:
    """oneDNN's `reusable_vectorized_params_t`: what the traced program depends on. No size is among it.

    A chunk has `vector_size` elements for each of `sg_size` lanes, and loops take `unroll` chunks at a time.
    """

    sg_size: int
    vector_size: int
    unroll: int
    input_dt: xe.DType = attrs.field(default=xe.fp32, converter=xe.as_dtype)
    output_dt: xe.DType = attrs.field(default=xe.fp32, converter=xe.as_dtype)
    ss_dt: xe.DType = attrs.field(default=xe.fp32, converter=xe.as_dtype)
    use_scale: bool = False
    use_shift: bool = False
    skip_mean: bool = False
    calculate_stats: bool = True
    save_stats: bool = False

    @property
    def stride(self) -> int:
        """The elements in a chunk."""
        return self.sg_size * self.vector_size

    @classmethod
    def choose(cls, columns: int, arch: xe.Arch | str = "pvc", **fields: Any) -> VectorizedParams:
        """The widest sub-group and then the longest vector that divide a row. Xe-HPG reads blocks only 16 wide."""
        sg_sizes = (16,) if xe.get_arch(arch).name == "dg2" else (32, 16)
        for sg_size, vector_size in itertools.product(sg_sizes, (8, 4, 2, 1)):
            chunks, rest = divmod(columns, sg_size * vector_size)
            if chunks > 0 and not rest:
                return cls(sg_size=sg_size, vector_size=vector_size, unroll=min(chunks, _MAX_UNROLL), **fields)
        raise ValueError(f"oneDNN declines a last axis of {columns}, not being a multiple of 16; use layer_norm")


@xe.func
def each_chunk(length: Any, params: VectorizedParams, visit: Callable[[Any], None]) -> None:
    """`#pragma unroll`, for a row whose length is a run-time value."""
    for first in range(0, length, params.unroll * params.stride):
        for step in range(params.unroll):
            if step == 0 or first + step * params.stride < length:
                visit(first + step * params.stride)


def row_sum(length: Any, params: VectorizedParams, terms: Callable[[Any], xe.Vector]) -> Any:
    """In oneDNN's order: a lane adds its vector as a tree of neighbours, then its chunks, and then lanes are joined."""
    lanes = xe.zeros(params.sg_size)

    def add(column: Any) -> None:
        tree = terms(column).reshape(params.vector_size, params.sg_size)
        while len(tree) > 1:
            tree = tree[0::2] + tree[1::2]
        lanes[:] += tree[0]

    each_chunk(length, params, add)
    return lanes.sum()


@xe.kernel
def vectorized_layer_norm_kernel(
    item: xe.NdItem,
    src: Rows,
    dst: Rows,
    scale: Rows,
    shift: Rows,
    means: Rows,
    variances: Rows,
    epsilon: float,
    src_scale: float,
    dst_scale: float,
    params: xe.Const[VectorizedParams],
) -> None:
    """A work-group is one thread. Arrays that `params` does not use are None."""
    row, size, length = item.get_group(0), params.stride, src.length
    if row >= src.count or length == 0:
        return
    mean: Any = 0.0
    if params.calculate_stats:
        reciprocal = 1 / length
        if not params.skip_mean:
            mean = reciprocal * row_sum(length, params, lambda column: src.load(size, column, row))
        variance = reciprocal * row_sum(length, params, lambda column: (src.load(size, column, row) - mean) ** 2)
    else:
        mean = mean if params.skip_mean else means.load(1, 0, row)[0]
        variance = variances.load(1, 0, row)[0]
    if params.save_stats:
        variances.store(xe.full(1, variance), 0, row)
        if not params.skip_mean:
            means.store(xe.full(1, mean), 0, row)
    inverse_deviation = xe.rsqrt(variance + epsilon)

    def write(from_end: Any) -> None:  # last chunk first, since that was read most recently
        column = length - size - from_end
        y = (src.load(size, column, row) - mean) * inverse_deviation
        y = y * scale.load(size, column) if params.use_scale else y
        y = y + shift.load(size, column) if params.use_shift else y
        y = y * src_scale * xe.reciprocal(dst_scale)
        dst.store(y if params.output_dt.is_float else xe.rint(y), column, row)

    each_chunk(length, params, write)


def vectorized_layer_norm(
    src: Any,
    dst: Any,
    *,
    scale: Any = None,
    shift: Any = None,
    mean: Any = None,
    variance: Any = None,
    use_global_stats: bool = False,
    skip_mean: bool = False,
    epsilon: float = 1e-5,
    src_scale: float | None = None,
    dst_scale: float | None = None,
    **options: Any,
) -> xe.Run:
    """Normalises `src` along its last axis into `dst`. Each holds fp32, fp16, bf16, int8 or uint8.

    What oneDNN declines is refused, with the reason. An empty `src` is a launch that does nothing.

    Args:
        scale, shift: One for each column, both of one float type.
        mean, variance: fp32, one for each row. They are read with `use_global_stats`, and otherwise written.
        skip_mean: RMS normalisation. `variance` is then the mean square, and `mean` is neither read nor written.
        src_scale, dst_scale: For int8 and uint8: the shifted result is multiplied by one and divided by the other.
    """
    source, arch = checked(src, "src"), arch_of(options)
    target = checked(dst, "dst", source.shape)
    weights = {
        name: checked(array, name, source.shape[-1:])
        for name, array in (("scale", scale), ("shift", shift))
        if array is not None
    }
    _decline(source, target, weights, {"src_scale": src_scale, "dst_scale": dst_scale})
    needed = {"variance": variance} if skip_mean else {"mean": mean, "variance": variance}
    has_stats = use_global_stats or any(each is not None for each in needed.values())
    if has_stats and any(each is None for each in needed.values()):
        raise TypeError(f"to {'use' if use_global_stats else 'save'} statistics, pass {'= and '.join(needed)}=")
    stats = {name: statistic(array, name, source.shape[:-1], arch) for name, array in needed.items() if has_stats}
    check_apart("dst", target, {"src": source}, may_be_same=True)
    check_apart("dst", target, weights | {name: each.data for name, each in stats.items()})

    params = VectorizedParams.choose(
        source.shape[-1] if source.size else 16,
        arch,
        input_dt=source.dtype,
        output_dt=target.dtype,
        ss_dt=next((each.dtype for each in weights.values()), xe.fp32),
        use_scale="scale" in weights,
        use_shift="shift" in weights,
        skip_mean=bool(skip_mean),
        calculate_stats=not use_global_stats,
        save_stats=has_stats and not use_global_stats,
    )
    rows = {
        name: Rows.of(each, params.stride, arch) for name, each in {"src": source, "dst": target, **weights}.items()
    }
    return xe.launch(
        vectorized_layer_norm_kernel,
        *((rows | stats).get(name) for name in ("src", "dst", "scale", "shift", "mean", "variance")),
        epsilon,
        *(1.0 if each is None else elements(each).item() for each in (src_scale, dst_scale)),
        params,
        groups=max(math.prod(source.shape[:-1]), 1),
        threads=1,
        **options,
    )


def _decline(source: Array, target: Array, weights: dict[str, Array], scales: dict[str, Any]) -> None:
    types = {name: xe.as_dtype(each.dtype) for name, each in {"src": source, "dst": target, **weights}.items()}
    for name, dtype in types.items():
        allowed = FLOATS if name in weights else (*FLOATS, *_BYTES)
        if dtype not in allowed:
            raise TypeError(f"oneDNN declines {dtype} for {name}, which must hold {' or '.join(map(str, allowed))}")
    if len({types[name] for name in weights}) > 1:
        raise TypeError(f"oneDNN declines a scale of {types['scale']} with a shift of {types['shift']}; use one type")
    for name, given in scales.items():
        if given is not None and not {types["src"], types["dst"]} & set(_BYTES):
            raise ValueError(f"oneDNN declines {name} unless src or dst holds int8 or uint8")
        if given is not None and np.size(given) != 1:
            raise ValueError(f"oneDNN declines a {name} of {np.size(given)} values; give one for the whole array")
    if not source.ndim:
        raise ValueError("src must have at least one axis")
    if source.size > 1 and source.shape[-1] > 1 and source.strides[-1] != source.itemsize:
        raise ValueError("oneDNN declines a src whose last axis is not contiguous; use layer_norm")
    if not source.transpose(np.argsort(source.strides, kind="stable")[::-1]).flags.c_contiguous:
        raise ValueError("oneDNN declines a src that is not dense; use layer_norm")
