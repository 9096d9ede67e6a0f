"""Numbers made short: for a cell's label, and for the browser."""

from __future__ import annotations

import math

import numpy as np

from xesim.hardware.dtypes import Array

Packed = list[int | list[int]]


def short(value: float) -> str:
    """An integer in full, and any other number in about five characters."""
    if isinstance(value, int) or not math.isfinite(value):
        return str(value + 0)
    size = abs(value)
    if size < 1e5 and value == int(value):
        return str(int(value))
    if 0.01 <= size < 1e5:
        return f"{value:.{2 if size < 10 else 1 if size < 100 else 0}f}"
    return f"{value:.0e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def pack(numbers: Array) -> Packed:
    """The steps from each integer to the next, where a step that repeats is [step, times]. unpack.js undoes it."""
    steps = np.diff(numbers.ravel().astype(np.int64), prepend=0)
    starts = np.flatnonzero(np.diff(steps, prepend=steps[:1] + 1))
    counts = np.diff(starts, append=steps.size)
    return [step if n == 1 else [step, n] for step, n in zip(steps[starts].tolist(), counts.tolist(), strict=True)]
