"""Register shuffles that repeat a short pattern, such as VNNI packing, as vector shuffles."""

from __future__ import annotations

import attrs
import numpy as np
from llvmlite import ir

from xesim.engine.bodies.body import LANES, Body, Code
from xesim.hardware.dtypes import Array
from xesim.ir.emitter import I64, Llvm

_LONGEST_PATTERN = 256
"""LLVM's time to compile a shuffle grows quickly with its width."""


@attrs.frozen(cache_hash=True)
class Permutation(Body):
    """Applies `pattern` `count` times, moving on by `stride` elements of the source each time."""

    unit: int
    pattern: tuple[int, ...]
    stride: int

    @classmethod
    def find(cls, indices: Array, unit: int) -> Permutation | None:
        """The body that picks these elements, counted from the least, if they repeat a pattern."""
        if indices.min() < 0 or unit not in (1, 2, 4, 8):
            return None
        for period in range(LANES, min(indices.size, _LONGEST_PATTERN) + 1, LANES):
            if indices.size % period == 0:
                moves = indices[period:] - indices[:-period]
                stride = int(moves[0]) if moves.size else 0
                pattern = indices[:period] - indices.min()
                if stride >= 0 and np.all(moves == stride) and pattern.max() < _LONGEST_PATTERN:
                    return cls(unit, tuple(pattern.tolist()), stride)
        return None

    def build(self, code: Code, result: Llvm, a: Llvm, b: Llvm, c: Llvm, count: Llvm) -> None:
        element, span = ir.IntType(8 * self.unit), max(self.pattern) + 1
        with code.loop(I64(0), count, 1) as index:
            window = code.load(code.element(a, index, self.stride * self.unit), element, span)
            picked = code.spread(window, len(self.pattern)) if span == 1 else code.shuffle(window, list(self.pattern))
            code.store(code.element(result, index, len(self.pattern) * self.unit), picked)
