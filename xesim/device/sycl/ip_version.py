"""Asks Intel's driver which design a GPU has. dpctl does not pass that on, so this goes below it."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

_GET_NATIVE = "_ZNK4sycl3_V16device9getNativeEv"
"""`sycl::device::getNative() const`."""
_CL_DEVICE_IP_VERSION_INTEL = 0x4250
_ZE_DEVICE_PROPERTIES, _ZE_DEVICE_IP_VERSION_EXT = 0x3, 0x1000F
_ARCHITECTURE_SHIFT, _RELEASE_SHIFT = 22, 14


class IpVersion(NamedTuple):
    architecture: int
    release: int
    revision: int

    def encode(self) -> int:
        return self.architecture << _ARCHITECTURE_SHIFT | self.release << _RELEASE_SHIFT | self.revision

    @classmethod
    def decode(cls, dword: int) -> IpVersion:
        return cls(dword >> _ARCHITECTURE_SHIFT, dword >> _RELEASE_SHIFT & 0xFF, dword & 0x3F)


class _ZeStructure(ctypes.Structure):
    """Any of Level Zero's: its type, the next in its chain, and ample room for its own fields."""

    _fields_ = (("stype", ctypes.c_uint32), ("next", ctypes.c_void_p), ("dwords", ctypes.c_uint32 * 256))


def ip_version_of(device: Any) -> IpVersion:
    """Of a dpctl device that is an Intel GPU. A driver that is too old to answer leaves it at 0.0.0."""
    get_native = ctypes.CDLL("libsycl.so.7")[_GET_NATIVE]
    get_native.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(get_native(ctypes.c_void_p(device.addressof_ref())))
    return IpVersion.decode(_ask_opencl(handle) if device.backend.name == "opencl" else _ask_level_zero(handle))


def _ask_opencl(handle: ctypes.c_void_p) -> int:
    version = ctypes.c_uint32()
    size = ctypes.c_size_t(ctypes.sizeof(version))
    ctypes.CDLL("libOpenCL.so.1").clGetDeviceInfo(
        handle, _CL_DEVICE_IP_VERSION_INTEL, size, ctypes.byref(version), None
    )
    return version.value


def _ask_level_zero(handle: ctypes.c_void_p) -> int:
    version = _ZeStructure(_ZE_DEVICE_IP_VERSION_EXT)
    properties = _ZeStructure(_ZE_DEVICE_PROPERTIES, ctypes.addressof(version))
    ctypes.CDLL("libze_loader.so.1").zeDeviceGetProperties(handle, ctypes.byref(properties))
    return int(version.dwords[0])
