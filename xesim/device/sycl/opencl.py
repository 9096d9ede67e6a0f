"""Asks OpenCL itself for a GPU's PCI id. On that back end, DPC++ 2024.2 gives the number of its slot instead."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

_MOST_HANDLES = 64
_TYPE_GPU, _NAME, _ID_INTEL = 1 << 2, 0x102B, 0x4251


def find_pci_id(name: str) -> int | None:
    """Of the first GPU with this name. Intel's runtime must have been loaded."""
    loader = ctypes.CDLL("libOpenCL.so.1")

    def ask(device: ctypes.c_void_p, query: int) -> bytes:
        answer = ctypes.create_string_buffer(1024)
        loader.clGetDeviceInfo(device, query, ctypes.c_size_t(len(answer)), answer, None)
        return answer.raw

    for platform in _list(loader.clGetPlatformIDs):
        for device in _list(loader.clGetDeviceIDs, platform, ctypes.c_uint64(_TYPE_GPU)):
            if ask(device, _NAME).partition(b"\0")[0] == name.encode():
                return int.from_bytes(ask(device, _ID_INTEL)[:4], "little") or None
    return None


def _list(function: Callable[..., int], *arguments: object) -> list[ctypes.c_void_p]:
    handles = (ctypes.c_void_p * _MOST_HANDLES)()
    function(*arguments, _MOST_HANDLES, handles, None)
    return [ctypes.c_void_p(each) for each in handles if each]
