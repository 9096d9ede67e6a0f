"""Puts a launch's arrays on a device and brings the results back, keeping alignment, strides and aliasing."""

from __future__ import annotations

import ctypes
from collections.abc import Collection, Sequence

import attrs
import numpy as np

from xesim.device.protocol import Device
from xesim.engine.memory import HostMemory
from xesim.hardware.arch import CACHE_LINE_BYTES
from xesim.hardware.dtypes import Array
from xesim.lang.mirrors import mirror_of


@attrs.define
class Span:
    """Host memory that some arguments share, from the first byte of any to the last."""

    host: int
    nbytes: int
    members: list[int]
    """The arguments' indices."""


def spans_of(memories: dict[int, HostMemory]) -> list[Span]:
    """Arguments whose extents overlap are in one span."""
    spans: list[Span] = []
    for index, memory in sorted(memories.items(), key=lambda item: item[1].host):
        if spans and memory.host < spans[-1].host + spans[-1].nbytes:
            spans[-1].nbytes = max(spans[-1].nbytes, memory.host + memory.size - spans[-1].host)
            spans[-1].members.append(index)
        else:
            spans.append(Span(memory.host, memory.size, [index]))
    return spans


class _Copy:
    """A span on the device, as far into a cache line as kernels take it to be."""

    def __init__(self, device: Device, span: Span, first: HostMemory) -> None:
        self.span, self._lead = span, first.address % CACHE_LINE_BYTES
        self._allocation = device.allocate(self._lead + span.nbytes)
        self.send()

    def offset_of(self, memory: HostMemory) -> int:
        return self._lead + memory.host - self.span.host

    def address_of(self, memory: HostMemory) -> int:
        return self._allocation.address + self.offset_of(memory)

    def send(self) -> None:
        data = np.ctypeslib.as_array((ctypes.c_uint8 * self.span.nbytes).from_address(self.span.host))
        self._allocation.write(np.concatenate([np.zeros(self._lead, np.uint8), data]) if self._lead else data)

    def fetch(self) -> Array:
        return self._allocation.read()


class Placement:
    """`in_place` leaves the device's own arrays where they are. Otherwise they are copied, from their mirrors."""

    def __init__(self, device: Device, memories: Sequence[HostMemory], *, in_place: bool) -> None:
        self._memories, addresses = memories, {}
        for index, memory in enumerate(memories):
            if in_place and (mirror := mirror_of(memory.array)):
                mirror.wait()
                addresses[index] = mirror.device_address + mirror.offset_of(memory.array)
        spans = spans_of({index: each for index, each in enumerate(memories) if index not in addresses})
        self._copies = [_Copy(device, span, memories[span.members[0]]) for span in spans]
        for copy in self._copies:
            addresses |= {index: copy.address_of(memories[index]) for index in copy.span.members}
        self.addresses = [addresses[index] for index in range(len(memories))]

    def results(self, written: Collection[int]) -> dict[int, Array]:
        """What the device's copies of these arguments hold now."""
        results = {}
        for copy in self._copies:
            if members := [index for index in copy.span.members if index in written]:
                data = copy.fetch()
                for index in members:
                    array, offset = self._memories[index].array, copy.offset_of(self._memories[index])
                    results[index] = np.ndarray(array.shape, array.dtype, data, offset, array.strides)
        return results

    def reset(self, read: Collection[int], written: Collection[int]) -> None:
        """Sends again the inputs that a run may have changed."""
        for copy in self._copies:
            if all(any(index in each for index in copy.span.members) for each in (read, written)):
                copy.send()
