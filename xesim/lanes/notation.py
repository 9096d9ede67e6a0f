"""Writes a table of lanes and values as CuTe and Triton write a layout, where they can."""

from __future__ import annotations

import numpy as np

from xesim.hardware.dtypes import Array
from xesim.hardware.layouts import is_power_of_two


def cute_layout(offsets: Array) -> str | None:
    """`offsets` go by thread and value. Each of the two modes comes out as CuTe's `coalesce` would leave it."""
    threads, values = _modes(offsets[:, 0]), _modes(offsets[0])
    if threads is None or values is None or (offsets != offsets[:, :1] + offsets[0]).any():
        return None
    return ":".join(
        _nested([_nested([str(each[part]) for each in mode]) for mode in (threads, values)]) for part in (0, 1)
    )


def _modes(offsets: Array) -> list[tuple[int, int]] | None:
    """The sizes and strides that give these offsets, fastest first."""
    modes = []
    while offsets.size > 1:
        stride = int(offsets[1])
        size = int(np.argmin(np.append(offsets == stride * np.arange(offsets.size), False)))
        if size < 2 or offsets.size % size:
            return None
        if (offsets.reshape(-1, size) != offsets[::size, None] + offsets[:size]).any():
            return None
        modes.append((size, stride))
        offsets = offsets[::size]
    return modes or [(1, 0)]


def _nested(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"({','.join(parts)})"


def linear_layout(elements: Array, shape: tuple[int, int]) -> str | None:
    """`elements` go by warp, lane and register. Each set bit of those three numbers stands for a basis to be xor-ed."""
    if not all(map(is_power_of_two, (*elements.shape, *shape))):
        return None
    bases: dict[str, list[list[int]]] = {}
    rebuilt = np.zeros(1, np.int64)
    for name, along in (("register", elements[0, 0]), ("lane", elements[0, :, 0]), ("warp", elements[:, 0, 0])):
        chosen = [int(along[1 << bit]) for bit in range(along.size.bit_length() - 1)]
        bases[name] = [list(divmod(each, shape[1])) for each in chosen]
        for each in chosen:
            rebuilt = np.concatenate([rebuilt, rebuilt ^ each])
    if (rebuilt != elements.ravel()).any():
        return None
    return f"#ttg.linear<{{{', '.join(f'{name} = {each}' for name, each in bases.items())}, block = []}}>"
