"""Where a thread is in its launch."""

from __future__ import annotations

import operator

import attrs

from xesim.lang.markers import Composite
from xesim.lang.numeric import Scalar


@attrs.frozen(eq=False, repr=False)
class NdItem(Composite):
    """A kernel's first argument. The last axis is the fastest, as in SYCL, and every id is an int32."""

    _group: tuple[Scalar, ...]
    _local: tuple[Scalar, ...]
    _group_range: tuple[Scalar, ...]
    _local_range: tuple[Scalar, ...]

    def _axis(self, axis: int) -> int:
        rank = len(self._group_range)
        if not 0 <= operator.index(axis) < rank:
            raise IndexError(f"there is no axis {axis}: this launch has {rank}; give groups= or threads= more axes")
        return axis

    def get_group(self, axis: int) -> Scalar:
        """The work-group's position along an axis."""
        return self._group[self._axis(axis)]

    def get_group_range(self, axis: int) -> Scalar:
        """The number of work-groups along an axis."""
        return self._group_range[self._axis(axis)]

    def get_group_linear_id(self) -> Scalar:
        """The work-group's number."""
        return self._group[-1]

    def get_local_id(self, axis: int) -> Scalar:
        """The thread's position in its work-group along an axis."""
        return self._local[self._axis(axis)]

    def get_local_range(self, axis: int) -> Scalar:
        """The number of threads in a work-group along an axis."""
        return self._local_range[self._axis(axis)]

    def get_local_linear_id(self) -> Scalar:
        """The thread's number in its work-group."""
        return self._local[-1]
