"""A row's statistics: the arrays that keep them, and how the threads that share a row join theirs."""

from __future__ import annotations

from typing import Any

import xesim as xe

from ..host import checked
from ..rows import Rows


def statistic(array: Any, name: str, shape: tuple[int, ...], arch: xe.Arch) -> Rows:
    """For the host: an array with one fp32 for each row."""
    return Rows.of(checked(array, name, shape, [xe.fp32])[..., None], 1, arch)


class RowExchange:
    """Each thread writes its (mean, sum of squared deviations) to SLM, and all read them back after a named barrier.

    Rows alternate between two buffers. A thread can then start on the next row while others still read this one's,
    and one barrier a row is enough.
    """

    def __init__(self, item: xe.NdItem, rows_per_group: int, threads_per_row: int) -> None:
        self.threads, self.half = threads_per_row, rows_per_group * threads_per_row * 2
        self.slm = xe.local_memory((2, rows_per_group, threads_per_row, 2), xe.fp32, name="statistics")
        self.row_start, self.own = item.get_local_id(0) * threads_per_row * 2, item.get_local_id(1) * 2
        self.barrier = xe.NamedBarrier(item.get_local_id(0), threads_per_row, threads_per_row)
        self.buffer_start = 0

    def combine(self, mean: Any, squares: Any, count: int) -> tuple[Any, Any]:
        """The statistics of the whole row, from those of each thread's `count` elements."""
        row = self.slm + self.buffer_start + self.row_start
        self.buffer_start = self.half - self.buffer_start
        xe.store_block(row + self.own, xe.vector([mean, squares]))
        xe.fence("shared_local")
        self.barrier.arrive_wait()
        pairs = xe.load_block(row, 2 * self.threads)
        means, squares = pairs[0::2], pairs[1::2]
        while (half := len(means) // 2) > 0:  # Chan's formula, for two samples of one size
            gap = means[:half] - means[half:]
            squares = squares[:half] + squares[half:] + gap * gap * (count / 2)
            means, count = (means[:half] + means[half:]) * 0.5, 2 * count
        return means[0], squares[0]
