"""What host functions share: checking their arrays, and asking which messages can reach them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

import xesim as xe

Array: TypeAlias = npt.NDArray[Any]

FLOATS = (xe.fp16, xe.bf16, xe.fp32)
FP8 = (xe.e4m3, xe.e5m2)

_NARROWEST_SURFACE_BYTES = 64
_SURFACE_LIMIT = 1 << 24


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def groups_for(size: int, share: int) -> int:
    """How many work-groups cover `size`. An empty launch still has one, which finds nothing to do."""
    return max(ceil_div(size, share), 1)


def power_of_two_for(size: int, least: int, most: int) -> int:
    """The first power of two from `least` that holds `size`, or else `most`."""
    return min(max(1 << max(size - 1, 0).bit_length(), least), most)


def arch_of(options: Mapping[str, Any]) -> xe.Arch:
    """The GPU that these options of `launch` name."""
    return xe.get_arch(options.get("arch", "pvc")).with_registers(options.get("registers"))


def checked(given: Any, name: str, shape: Sequence[int] | None = None, dtypes: Sequence[xe.DType] = ()) -> Array:
    """An argument as a numpy view, for its layout. It must have this shape and one of these types."""
    array = xe.asarray(given, name, fetch=False)
    if shape is not None and array.shape != tuple(shape):
        raise ValueError(f"{name} must have shape {tuple(shape)}, not {array.shape}")
    if dtypes and xe.as_dtype(array.dtype) not in dtypes:
        raise TypeError(f"{name} must hold {' or '.join(map(str, dtypes))}, not {xe.as_dtype(array.dtype)}")
    return array


def as_matrix(array: Array) -> Array | None:
    """A view with all axes but the last made one, if their strides allow it."""
    outer = [(count, stride) for count, stride in zip(array.shape[:-1], array.strides, strict=False) if count != 1]
    if array.size and any(slow != count * fast for (_, slow), (count, fast) in itertools.pairwise(outer)):
        return None
    return array.reshape(math.prod(array.shape[:-1]), *array.shape[-1:] or (1,))


def checked_2d(given: Any, name: str, shape: Sequence[int] | None = None, dtypes: Sequence[xe.DType] = ()) -> Array:
    """`checked`, with exactly two axes."""
    array = checked(given, name, shape, dtypes)
    if array.ndim != 2:
        raise ValueError(f"{name} must be a matrix, and its shape is {array.shape}")
    return array


def checked_uint64(number: int, name: str) -> Any:
    if not isinstance(number, int | np.integer) or not 0 <= int(number) < 1 << 64:
        raise ValueError(f"{name} must be an integer from 0 to 2**64 - 1, not {number!r}")
    return np.uint64(number)


def checked_number(given: Any, name: str) -> float:
    """A number, which a checkpoint may hold as an array of one element."""
    array = elements(given)
    if array.size != 1 or array.dtype.kind in "OSUc":
        raise ValueError(f"{name} must be one number, not {given!r}")
    return float(array.item())


def checked_indices(given: Any, name: str, count: int, meaning: str, most: int) -> Array:
    """`count` integers from 0 to `most`, one for each `meaning`, as a new array of int32."""
    numbers = np.atleast_1d(elements(given))
    if numbers.shape != (count,) or (numbers.size and numbers.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be {count} integers, one for each {meaning}, not {given!r}")
    if ((numbers < 0) | (numbers > most)).any():
        raise ValueError(f"{name} must be from 0 to {most}, and they run from {numbers.min()} to {numbers.max()}")
    return numbers.astype(np.int32)


def check_apart(name: str, output: Array, others: Mapping[str, Array | None], *, may_be_same: bool = False) -> None:
    """Refuses an output that overlaps what other threads use. Some kernels can work exactly in place."""
    for other_name, other in others.items():
        if other is not None and np.shares_memory(output, other):
            places = [(each.ctypes.data, each.shape, each.strides, each.itemsize) for each in (output, other)]
            if not (may_be_same and places[0] == places[1]):
                advice = "pass the same view for both, or separate arrays" if may_be_same else "give it its own array"
                raise ValueError(f"{name} overlaps {other_name}; {advice}")


def elements(given: Any) -> Array:
    """What the host is to read: a list, a numpy array, or another library's tensor."""
    is_tensor = hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray)
    return xe.asarray(given) if is_tensor else np.asarray(given)


def widened(given: Any) -> Array:
    """For the references, which work in fp64."""
    return elements(given).astype(np.float64)


def has_dense_rows(matrix: Array) -> bool:
    return bool(matrix.shape[-1] <= 1 or matrix.strides[-1] == matrix.itemsize)


def row_alignment(matrix: Array) -> int:
    """The alignment in bytes, up to 64, of the start of every row."""
    pitches = (stride for count, stride in zip(matrix.shape[:-1], matrix.strides, strict=False) if count > 1)
    return math.gcd(xe.alignment_of(matrix), *pitches)


def fits_block_2d(matrix: Array, arch: xe.Arch) -> bool:
    """Whether a row-major matrix is a legal surface for 2D block messages."""
    height, width, pitch = matrix.shape[0], matrix.shape[1] * matrix.itemsize, matrix.strides[0]
    return bool(
        arch.has_block_2d
        and has_dense_rows(matrix)
        and xe.alignment_of(matrix) == 64
        and _NARROWEST_SURFACE_BYTES <= width <= pitch < _SURFACE_LIMIT
        and width % 4 == pitch % 16 == 0
        and 0 < height < _SURFACE_LIMIT
    )
