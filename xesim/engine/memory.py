"""Arrays as the machine's buffers."""

from __future__ import annotations

import functools
from typing import Any

import attrs
import numpy as np

from xesim.engine.vm.state import Memory
from xesim.hardware.arch import CACHE_LINE_BYTES
from xesim.hardware.dtypes import POISON, Array
from xesim.ir.values import Buffer


def address_of(array: Array) -> int:
    return array.ctypes.data


def aligned_bytes(nbytes: int) -> Array:
    """Zeroed memory that starts on a cache line."""
    raw = np.zeros(nbytes + CACHE_LINE_BYTES, np.uint8)
    start = -address_of(raw) % CACHE_LINE_BYTES
    return raw[start : start + nbytes]


@attrs.frozen(eq=False, slots=False)
class HostMemory:
    """An array with no negative stride, as a kernel addresses it: bytes from its first element."""

    array: Array

    @functools.cached_property
    def host(self) -> int:
        return address_of(self.array)

    @functools.cached_property
    def size(self) -> int:
        """From the first byte to the last, gaps included."""
        reach = sum((count - 1) * stride for count, stride in zip(self.array.shape, self.array.strides, strict=True))
        return reach + self.array.itemsize if self.array.size else 0

    @functools.cached_property
    def address(self) -> int:
        """The virtual address: the offset in the owning allocation, which counts as 4 KiB-aligned."""
        owner: Any = self.array
        while not getattr(getattr(owner, "flags", None), "owndata", False):
            owner = getattr(owner, "base", None)
            if owner is None:
                return self.host % CACHE_LINE_BYTES
        return self.host - address_of(owner)

    @functools.cached_property
    def _runs(self) -> tuple[int, Array]:
        """The length of its contiguous runs, and the (stride, count) of the axes with gaps between them."""
        run, axes = self.array.itemsize, list[tuple[int, int]]()
        for stride, count in sorted(zip(self.array.strides, self.array.shape, strict=True)):
            if count > 1 and stride <= run and not axes:
                run += (count - 1) * stride
            elif count > 1:
                axes.append((stride, count))
        return run, np.array(axes[::-1], np.int64)

    @functools.cached_property
    def shadow(self) -> Array:
        """If this stands for SLM in immediate mode: its shadow, which starts unwritten."""
        return np.full(self.size, POISON, np.uint8)

    def describe(self, record: Memory) -> None:
        run, axes = self._runs
        record.address, record.domain = self.address, 0
        record.host, record.size, record.in_slm = self.host, self.size, 0
        record.run_bytes, record.gap_axes, record.axes = run, len(axes), address_of(axes)

    def index_at(self, offset: int) -> tuple[int, ...]:
        """The element at a byte offset. Outside the array it is outside the shape, on the slowest axis."""
        index = [0] * self.array.ndim
        strides, shape = self.array.strides, self.array.shape
        for axis in sorted(range(self.array.ndim), key=lambda axis: (-strides[axis], shape[axis] == 1)):
            if strides[axis] and (shape[axis] > 1 or not any(count > 1 for count in shape)):
                index[axis], offset = divmod(offset, strides[axis])
        return tuple(index)


def describe_slm(buffer: Buffer, record: Memory, slm_bytes: int, *, checked: bool) -> None:
    record.address = record.domain_offset = buffer.address
    record.shadow, record.domain = slm_bytes, checked
    record.host, record.size, record.in_slm = buffer.address, buffer.nbytes, 1
    record.run_bytes, record.gap_axes = buffer.nbytes, 0
