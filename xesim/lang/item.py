"""Where a thread is in its launch."""

from __future__ import annotations

import functools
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

    def get_group(self, axis: int) -> Scalar:
        """The work-group's position along an axis."""
        return self._group[_axis(axis, "groups", self._group_range)]

    def get_group_range(self, axis: int) -> Scalar:
        """The number of work-groups along an axis."""
        return self._group_range[_axis(axis, "groups", self._group_range)]

    def get_group_linear_id(self) -> Scalar:
        """The work-group's number."""
        return self._group[-1]

    def get_local_id(self, axis: int) -> Scalar:
        """The thread's position in its work-group along an axis."""
        return self._local[_axis(axis, "threads", self._local_range)]

    def get_local_range(self, axis: int) -> Scalar:
        """The number of threads in a work-group along an axis."""
        return self._local_range[_axis(axis, "threads", self._local_range)]

    def get_local_linear_id(self) -> Scalar:
        """The thread's number in its work-group."""
        return self._local[-1]

    def get_local_linear_range(self) -> Scalar:
        """The number of threads in a work-group."""
        return functools.reduce(operator.mul, self._local_range)


def _axis(axis: int, option: str, counts: tuple[Scalar, ...]) -> int:
    if not 0 <= operator.index(axis) < len(counts):
        raise IndexError(f"there is no axis {axis}: this launch's {option}= has {len(counts)}, counted from 0")
    return axis
