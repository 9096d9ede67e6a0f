"""Takes numpy arrays and CPU DLPack tensors as they lie in memory, and arrays on a device through a mirror."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from xesim.hardware.dtypes import ORDINARY, UNSIGNED, Array, as_dtype, bf16, e2m1x2, e4m3, e5m2, e8m0, from_numpy, tf32
from xesim.lang import mirrors

_DLPACK_CPU_DEVICES = (1, 3)  # ordinary and pinned
_DLPACK_READ_ONLY_OR_COPIED = 0b11
_DLPACK_CODES = {"signed": 0, "unsigned": 1, "float": 2, "bool": 6}
_DLPACK_TYPES = {
    (4 if dtype is bf16 else _DLPACK_CODES[dtype.kind], dtype.bits, 1): dtype for dtype in ORDINARY if dtype is not tf32
} | {(10, 8, 1): e4m3, (12, 8, 1): e5m2, (14, 8, 1): e8m0, (17, 4, 2): e2m1x2}


def is_array_type(kind: type) -> bool:
    return any(
        hasattr(kind, each) for each in ("__dlpack__", "__sycl_usm_array_interface__", "__cuda_array_interface__")
    )


def asarray(given: Any, name: str = "the array", *, fetch: bool = True) -> Array:
    """A numpy view of an array or a CPU tensor, bf16 and fp8 included. Whatever a kernel cannot address is refused.

    For a dpnp or CUDA array it is a read-only snapshot, which in a launch stands for the array itself, as its views do.
    `fetch=False` saves copying the elements from the device, where only the layout will be read.
    """
    if type(given) is np.ndarray and given.flags.c_contiguous and from_numpy(given.dtype):
        return given
    if not is_array_type(type(given)):
        raise TypeError(
            f"{name} must be a numpy array or a CPU tensor, or a dpnp or CUDA array, not {type(given).__name__}"
        )
    if mirrors.is_on_device(given):
        array = mirrors.view_of(given, name, fetch=fetch)
    else:
        array = np.asarray(given) if isinstance(given, np.ndarray) else _from_dlpack(given, name)
    try:
        as_dtype(array.dtype)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
    for stride, count in zip(array.strides, array.shape, strict=True):
        if count > 1 and array.size and (stride < 0 or stride % array.itemsize):
            fault = "a negative stride" if stride < 0 else "a stride that is not whole elements"
            raise ValueError(f"{name} has {fault}, which no message can follow; pass a copy")
    return array


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


class _Exported:
    """Keeps a capsule, and so its tensor, alive for as long as numpy looks at the memory."""

    def __init__(self, capsule: object, interface: dict[str, Any]) -> None:
        self._capsule = capsule
        self.__array_interface__ = interface


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


def _export(given: Any) -> tuple[object, _Tensor, bool]:
    """A capsule, the tensor in it, and whether that is read-only, which only DLPack 1.0 can say."""
    try:
        capsule = given.__dlpack__(max_version=(1, 0))
    except TypeError:  # the protocol's own way to meet an older producer
        capsule = given.__dlpack__()
    name = _capsule_name(capsule)
    if name != b"dltensor_versioned":
        return capsule, _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), False
    versioned = _VersionedTensor.from_address(_capsule_pointer(capsule, name))
    return capsule, versioned.tensor, bool(versioned.flags & _DLPACK_READ_ONLY_OR_COPIED)


def _from_dlpack(given: Any, name: str) -> Array:
    """`np.from_dlpack` refuses bf16, and before numpy 2 gives only read-only arrays."""
    if given.__dlpack_device__()[0] not in _DLPACK_CPU_DEVICES:
        raise ValueError(f"{name} is not in CPU memory; move it there first")
    try:
        capsule, tensor, is_read_only = _export(given)
    except (BufferError, RuntimeError) as error:
        raise ValueError(f"{name} cannot be shared: {error}") from None
    dtype = _DLPACK_TYPES.get((tensor.code, tensor.bits, tensor.lanes))
    if dtype is None:
        raise TypeError(f"{name}: {getattr(given, 'dtype', 'its type')} is not a supported element type")
    shape = tuple(tensor.shape[: tensor.ndim])
    if 0 in shape:
        return np.empty(shape, dtype.dtype)
    interface = {
        "version": 3,
        "data": (tensor.data + tensor.byte_offset, is_read_only),
        "shape": shape,
        "strides": tuple(each * dtype.itemsize for each in tensor.strides[: tensor.ndim]) if tensor.strides else None,
        "typestr": UNSIGNED[dtype.itemsize].dtype.str,
    }
    return np.asarray(_Exported(capsule, interface)).view(dtype.dtype)
