"""The library's fp16 GEMM on one worker, unchecked, against numpy's fp32 product on one thread."""

from __future__ import annotations

import functools
import timeit

import numpy as np
from threadpoolctl import threadpool_limits

from xesim import kernels

_TARGETS = {512: 2.0, 2048: 2.5}
_REPEATS = 7


def measure() -> list[tuple[str, float, float, float]]:
    """Rows of (name, xesim's seconds, numpy's seconds, target ratio). Each time is the best of several whole calls."""
    rows, rng = [], np.random.default_rng(0)
    for size, target in _TARGETS.items():
        a, b = (rng.standard_normal((size, size)).astype(np.float16) for _ in range(2))
        out, expected = np.empty_like(a), np.empty(a.shape, np.float32)
        calls = (
            functools.partial(kernels.gemm, a, b, out, workers=1, check="off"),
            functools.partial(np.matmul, a.astype(np.float32), b.astype(np.float32), out=expected),
        )
        with threadpool_limits(1):  # the two take turns, so that a busy moment slows both
            times = [[timeit.timeit(call, number=1) for call in calls] for _ in range(_REPEATS)]
        np.testing.assert_allclose(out, expected, rtol=2**-10, atol=1e-3)
        own, baseline = np.min(times, axis=0).tolist()
        rows.append((f"fp16 GEMM, {size}³", own, baseline, target))
    return rows
