"""Which work-items the lanes of a compiled kernel's threads are."""

from __future__ import annotations

import math

import attrs
import numpy as np


@attrs.frozen
class WorkItems:
    """Each size has three axes with the fastest first, of which the launch named the first `dimensions`."""

    simd: int
    dimensions: int
    group_counts: tuple[int, ...]
    local_size: tuple[int, ...]
    global_offset: tuple[int, ...]
    walk_order: tuple[int, ...]
    """The axes in the order that a work-group is dealt to lanes, fastest first."""

    def lanes_of(self, thread: int) -> range:
        """Those that have a work-item."""
        return range(min(self.simd, math.prod(self.local_size) - thread * self.simd))

    def global_id(self, group: int, thread: int, lane: int) -> tuple[int, ...]:
        groups = np.unravel_index(group, self.group_counts, order="F")
        walked = np.unravel_index(thread * self.simd + lane, [self.local_size[at] for at in self.walk_order], order="F")
        local = dict(zip(self.walk_order, walked, strict=True))
        return tuple(
            self.global_offset[axis] + int(groups[axis]) * self.local_size[axis] + int(local[axis])
            for axis in range(self.dimensions)
        )
