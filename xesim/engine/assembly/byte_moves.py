"""The integer ops that take a field out of a word, whose result is defined if that field is.

A compiler loads a struct's small fields and the padding between them as one word, and then cuts, masks or shifts it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xesim.hardware.dtypes import Array
from xesim.ir.values import Value


def find_byte_sources(name: str, operands: Sequence[Value], result: Value) -> Array | None:
    """For each byte of the result's element, the byte of the one operand that is no constant on which it depends.

    A byte that depends on none goes with its nearest neighbour. So nothing that is made of a wholly undefined element
    is partly defined, and the ops that mix bytes need not spread what is undefined.
    """
    if not (result.dtype.is_integer and operands[0].dtype.is_integer):
        return None
    own = np.arange(result.dtype.itemsize)
    if name == "convert":
        last = operands[0].dtype.itemsize - 1
        return np.clip(own, 0, last) if 0 < last != own.size - 1 else None
    number = next((each.integer for each in operands[name != "and" :] if each.integer is not None), None)
    if number is None:
        return None
    if name in ("shl", "shr") and (distance := number % result.dtype.bits // 8):
        return np.clip(own + (distance if name == "shr" else -distance), 0, own.size - 1)
    kept = np.flatnonzero([number >> 8 * at & 0xFF for at in range(own.size)])
    if name == "and" and 0 < kept.size < own.size:
        nearest: Array = kept[np.abs(own[:, None] - kept).argmin(axis=1)]
        return nearest
    return None
