"""A product of fp8 matrices that have a scale for each tensor, or for each row of A and column of B."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import xesim as xe

from ..host import FLOATS, FP8, Array, check_apart, checked, checked_2d, checked_number, widened
from ..matrices import Matrix
from .dense import gemm, gemm_reference
from .epilogues import EpilogueOp, Scale


@attrs.frozen(eq=False)
class _ScaleEach(EpilogueOp):
    """Multiplies each row of the result by its own number, or with `axis=1` each column."""

    scales: Any
    axis: xe.Const[int]
    name: str

    def __call__(self, values: xe.Vector, x: xe.Int, y: xe.Int) -> Any:
        rows, columns = values.shape
        scales = self.scales.load(1, columns, x) if self.axis else self.scales.gather(xe.arange(rows) + y, 0)[:, None]
        return values * scales.astype(xe.fp32)

    def bound(self, out: Array, arch: xe.Arch | str = "pvc") -> EpilogueOp:
        scales, count = checked(self.scales, self.name, None, FLOATS), out.shape[self.axis]
        shape, line = ((1, count), "column of b") if self.axis else ((count, 1), "row of a")
        if scales.shape not in (shape, (count,)):
            raise ValueError(f"{self.name} must be one number, or {shape} with one for each {line}, not {scales.shape}")
        check_apart("out", out, {self.name: scales})
        return attrs.evolve(self, scales=Matrix.of(scales.reshape(1, count), arch, self.name))

    def reference(self, values: Array) -> Array:
        return values * widened(self.scales).reshape((1, -1) if self.axis else (-1, 1))


def _scaled(a_scale: Any, b_scale: Any, epilogue: Sequence[EpilogueOp]) -> list[EpilogueOp]:
    """No scale changes along K, so they can wait until the sums are done."""
    ops = [
        Scale(checked_number(scale, name)) if np.prod(np.shape(scale)) == 1 else _ScaleEach(scale, axis, name)
        for axis, (name, scale) in enumerate({"a_scale": a_scale, "b_scale": b_scale}.items())
    ]
    return [*ops, *epilogue]


def gemm_fp8(
    a: Any,
    b: Any,
    out: Any,
    *,
    a_scale: Any = 1.0,
    b_scale: Any = 1.0,
    epilogue: Sequence[EpilogueOp] = (),
    **options: Any,
) -> xe.Run:
    """`out = (a * a_scale) @ (b * b_scale)`, where `a` and `b` each hold e4m3 or e5m2. The sums are in fp32.

    A GPU with fp8 DPAS multiplies the bytes as they are. Any other converts them to fp16 in registers, which is exact.
    It takes `gemm`'s options, but for `split_k`.

    Args:
        a_scale: A number, or an array with one for each row of `a`.
        b_scale: A number, or an array with one for each column of `b`.
        epilogue: Ops to apply after the scales.
    """
    checked_2d(a, "a", None, FP8)
    if options.get("split_k", 1) != 1:
        raise ValueError("with split_k no thread sees a whole sum to scale; use stream_k")
    return gemm(a, b, out, epilogue=_scaled(a_scale, b_scale, epilogue), **options)


def gemm_fp8_reference(
    a: Any, b: Any, *, a_scale: Any = 1.0, b_scale: Any = 1.0, epilogue: Sequence[EpilogueOp] = ()
) -> Array:
    """What `gemm_fp8` should give, in fp64."""
    return gemm_reference(a, b, epilogue=_scaled(a_scale, b_scale, epilogue))
