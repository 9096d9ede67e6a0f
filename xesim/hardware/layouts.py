"""Where the elements of a block lie in registers. Every layout in xesim is this one function."""

from __future__ import annotations

import numpy as np

from xesim.hardware.dtypes import Array


def vnni_rows(elem_bytes: int) -> int:
    """How many rows VNNI packs into one dword."""
    return max(1, 4 // elem_bytes)


def block_index(height: int, width: int, *, transposed: bool = False, packed: int = 1) -> Array:
    """The register index of each (row, column) of a block.

    Rows follow each other, `packed` of them interleaved at a time. `transposed` says the same of columns.
    """
    if transposed:
        return block_index(width, height, packed=packed).T
    row, column = np.arange(height)[:, None], np.arange(width)
    index: Array = (row // packed * width + column) * packed + row % packed
    return index


def grid_index(down: int, across: int, block: Array) -> Array:
    """The same for a grid of equal blocks, which follow each other row by row. `block` is the index of one."""
    starts = np.arange(down * across).reshape(down, across) * block.size
    index: Array = np.kron(starts, np.ones_like(block)) + np.tile(block, (down, across))
    return index


def next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
