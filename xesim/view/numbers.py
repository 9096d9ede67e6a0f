"""Numbers made short: for a cell's label, and for the browser."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from xesim.hardware.dtypes import Array, DType
from xesim.lang.packing import unpack

Packed = list[int | list[int]]


def short(value: float, more: int = 0) -> str:
    """About three digits, and `more`. Only a whole number looks like one. values.js has the same rule."""
    if isinstance(value, int) or not math.isfinite(value):
        return str(value + 0)
    size = abs(value)
    if size < 1e5 and value == int(value):
        return str(int(value))
    if 0.01 <= size < 1e5:
        return f"{value:.{(2 if size < 10 else 1) + more}f}"
    digits, exponent = f"{value:.{2 + more}e}".split("e")
    return f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}"


def labels_of(values: Sequence[float]) -> list[str]:
    """A short label for each. Two that differ never read the same."""
    labels: dict[float, str] = {}
    unclear = {value for value in values if math.isfinite(value)}
    for more in itertools.count():
        if not unclear:
            break
        labels |= {value: short(value, more) for value in unclear}
        counts = Counter(labels[value] for value in unclear)
        unclear = {value for value in unclear if counts[labels[value]] > 1}
    return [labels.get(value) or short(value) for value in values]


def labels_of_registers(registers: Array, dtype: DType) -> list[str]:
    """A byte of a packed type shows both of its elements, the first one first."""
    if dtype.kind != "packed":
        return labels_of(registers.tolist())
    labels = [f"{each:g}" for each in unpack(registers, dtype).tolist()]
    return [f"{first}|{second}" for first, second in zip(labels[::2], labels[1::2], strict=True)]


def pack(numbers: Array) -> Packed:
    """The steps from each integer to the next, where a step that repeats is [step, times]. unpack.js undoes it."""
    steps = np.diff(numbers.ravel().astype(np.int64), prepend=0)
    starts = np.flatnonzero(np.diff(steps, prepend=steps[:1] + 1))
    counts = np.diff(starts, append=steps.size)
    return [step if n == 1 else [step, n] for step, n in zip(steps[starts].tolist(), counts.tolist(), strict=True)]


class Patterns:
    """Packs rows of integers, and keeps one copy of those that differ only by a constant."""

    def __init__(self) -> None:
        self.packed: list[Packed] = []
        self._known: dict[bytes, int] = {}

    def add(self, numbers: Array) -> tuple[int, int]:
        """Its first number, and the place in `packed` of its distances from that."""
        first = int(numbers[0])
        distances = numbers.astype(np.int64) - first
        if (place := self._known.setdefault(distances.tobytes(), len(self.packed))) == len(self.packed):
            self.packed.append(pack(distances))
        return first, place
