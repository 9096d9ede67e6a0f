"""An array of any rank as a matrix."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from xesim.hardware.dtypes import Array
from xesim.hardware.layouts import next_power_of_two, round_up
from xesim.view.cells import Zoom

_SHORTEST_ROW = 32


def in_rows(flat: Array, per_row: int, filler: int) -> Array:
    """A vector cut into rows. The last is filled up."""
    width = min(per_row, max(flat.size, 1))
    rows = np.full(round_up(flat.size, width), filler, flat.dtype)
    rows[: flat.size] = flat
    return rows.reshape(-1, width)


def _with_an_axis(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape or (1,)


@attrs.frozen
class Folding:
    """A vector is cut into rows. Of more than two axes, the leading ones follow each other as rows."""

    shape: tuple[int, ...] = attrs.field(converter=_with_an_axis)
    per_row: int | None = None
    """For a vector. By default it comes out about square."""

    @property
    def is_vector(self) -> bool:
        return len(self.shape) == 1

    @property
    def width(self) -> int:
        if not self.is_vector:
            return self.shape[-1]
        return self.per_row or max(min(self.shape[0], _SHORTEST_ROW), next_power_of_two(math.isqrt(self.shape[0])))

    @property
    def height(self) -> int:
        return -(-self.shape[0] // self.width) if self.is_vector else math.prod(self.shape[:-1])

    def matrix(self, array: Array, filler: int = 0) -> Array:
        if self.is_vector:
            return in_rows(array.ravel(), self.width, filler)
        return array.reshape(self.height, self.width)

    def place(self, index: Sequence[int]) -> tuple[int, int]:
        """The row and column of an index, which may lie outside the shape."""
        if self.is_vector:
            return divmod(index[0], self.width)
        return sum(each * math.prod(self.shape[axis + 1 : -1]) for axis, each in enumerate(index[:-1])), index[-1]

    def zoom(self, zoom: Zoom) -> Zoom:
        """One slice of a vector picks elements."""
        if not (self.is_vector and isinstance(zoom, slice)):
            return zoom
        picked = range(self.shape[0])[zoom]
        return slice(picked.start // self.width, -(-picked.stop // self.width) if picked else 0, zoom.step)

    def naming(self, name: str, more: str = "") -> dict[str, Any]:
        """The options by which `Cells` names elements as the array's owner does."""
        if self.is_vector:
            row_name = lambda row: str(row * self.width)  # noqa: E731
            return {"name": name, "tip": "{name}[{index}]" + more, "row_name": row_name, "pitch": self.width}
        return {
            "name": name,
            "tip": "{name}[{row}, {column}]" + more,
            "row_name": self._row_name,
            "axes": self.shape[1:-1],
        }

    def _row_name(self, row: int) -> str:
        inner = []
        for size in self.shape[-2:0:-1]:
            row, place = divmod(row, size)
            inner.append(place)
        return ",".join(map(str, [row, *inner[::-1]]))
