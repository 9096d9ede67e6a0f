"""Mirrors on the host for the memory of dpnp arrays, so that the rest of xesim sees only numpy.

A launch on a device finds the real memory behind a view of a mirror and uses it in place. The simulator fetches the
mirror, runs on it, and sends it back.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from xesim.hardware.arch import CACHE_LINE_BYTES
from xesim.hardware.dtypes import Array


class Mirror:
    """Room for a copy of one allocation, aligned as that is. Until it is fetched it takes no real memory."""

    def __init__(self, memory: Any, queue: Any, *, is_writable: bool) -> None:
        self.memory, self.home, self.is_writable = memory, queue, is_writable
        self.device_address: int = memory.__sycl_usm_array_interface__["data"][0]
        room = np.zeros(memory.nbytes + CACHE_LINE_BYTES, np.uint8)
        self.bytes = room[(self.device_address - room.ctypes.data) % CACHE_LINE_BYTES :][: memory.nbytes]
        self.__array_interface__ = self.bytes.__array_interface__

    def view(self, shape: tuple[int, ...], dtype: Any, offset_bytes: int, strides: tuple[int, ...] | None) -> Array:
        return np.ndarray(shape, dtype, np.asarray(self), offset_bytes, strides)

    def offset_of(self, view: Array) -> int:
        return view.ctypes.data - self.bytes.ctypes.data

    def wait(self) -> None:
        self.home.wait()

    def fetch(self) -> None:
        self.wait()
        self.memory.copy_to_host(self.bytes)

    def send(self) -> None:
        self.memory.copy_from_host(self.bytes)


_mirrors: weakref.WeakValueDictionary[tuple[int, bool], Mirror] = weakref.WeakValueDictionary()
"""Arrays that share an allocation share its mirror, and so alias there too."""


def is_usm(given: object) -> bool:
    return hasattr(type(given), "__sycl_usm_array_interface__")


def view_of(given: Any, name: str, *, fetch: bool) -> Array:
    """A read-only view of the mirror of a dpnp or dpctl array. A write to it would never reach the device."""
    array = given.get_array() if hasattr(given, "get_array") else given
    if not hasattr(array, "usm_data"):
        raise TypeError(f"{name} must be a dpnp or dpctl array, not {type(given).__name__}")
    interface, item_bytes = array.__sycl_usm_array_interface__, array.dtype.itemsize
    key = interface["data"][0], bool(array.flags.writable)
    mirror = _mirrors.get(key) or Mirror(array.usm_data, array.sycl_queue, is_writable=key[1])
    _mirrors[key] = mirror
    if fetch:
        mirror.fetch()
    strides = tuple(each * item_bytes for each in array.strides)
    view = mirror.view(array.shape, array.dtype, interface["offset"] * item_bytes if array.size else 0, strides)
    view.flags.writeable = False
    return view


def mirror_of(array: Array) -> Mirror | None:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, Mirror) else None


def writable(array: Array) -> Array:
    """For a launch, which sends back what it writes: a view of a mirror made writable, and any other array as it is."""
    mirror = mirror_of(array)
    if mirror is None or not mirror.is_writable:
        return array
    return mirror.view(array.shape, array.dtype, mirror.offset_of(array), array.strides)
