"""Packs 4-bit elements two to a byte, the first in the low half, and unpacks them: in registers and in arrays."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from xesim.hardware.dtypes import PACKED, Array, DType, DTypeLike, as_dtype, element_of, uint8, uint16
from xesim.lang.arrays import asarray
from xesim.lang.constructors import as_vector
from xesim.lang.numeric import Scalar
from xesim.lang.vector import Vector

_NAMES = "e2m1, int4 or uint4"


def pack(elements: Any, axis: int = -1) -> Any:
    """Puts each two neighbours along `axis` into one byte, the first in its low half.

    A vector of e2m1, int4 or uint4 gives one of e2m1x2, int4x2 or uint4x2. An array of ml_dtypes' types for those
    gives a new array of uint8.
    """
    source = _operand(elements, "elements")
    dtype, last = as_dtype(source.dtype), _with_axis_last(source, axis)
    if dtype not in PACKED:
        raise TypeError(f"pack takes {_NAMES}, not {dtype}; convert with astype")
    if last.shape[-1] % 2:
        raise ValueError(f"pack needs an even length along axis {axis}, and the shape is {source.shape}")
    pairs = last.copy().view(uint16)
    packed = _with_axis_back((pairs & 0x0F | pairs >> 4 & 0xF0).astype(uint8), axis)
    return packed.view(PACKED[dtype])


def unpack(packed: Any, dtype: DTypeLike = None, axis: int = -1) -> Any:
    """Gives each 4-bit element a byte of its own, ready for `astype`. Those of one byte are neighbours along `axis`.

    It takes a vector of a packed type, or a vector or an array of any integers, whose lowest bits come first.
    Integers need `dtype`, which is e2m1, int4 or uint4. An array gives a new array of ml_dtypes' type.
    """
    source = _operand(packed, "packed")
    element = _element_type(as_dtype(source.dtype), dtype)
    words = _with_axis_last(source, axis).copy().view(uint8).astype(uint16)
    return _with_axis_back(((words | words << 4) & 0x0F0F).view(uint8), axis).view(element)


def _element_type(own: DType, asked: DTypeLike) -> DType:
    if own.kind != "packed" and (not own.is_integer or own in PACKED):
        raise TypeError(f"unpack takes a packed type or integers of whole bytes, not {own}")
    if asked is None and own.kind != "packed":
        raise TypeError(f"{own} does not say what is packed in it; give unpack a dtype of {_NAMES}")
    element = element_of(own if asked is None else as_dtype(asked))
    if element not in PACKED:
        raise TypeError(f"unpack gives {_NAMES}, not {element}; convert its result with astype")
    if own.kind == "packed" and element is not element_of(own):
        raise TypeError(f"{own} holds {element_of(own)}, not {element}; take its bits with view")
    return element


def _operand(given: Any, name: str) -> Vector | Array:
    if isinstance(given, Vector | Scalar):
        return given if isinstance(given, Vector) else as_vector(given, name)
    return np.atleast_1d(given if isinstance(given, np.ndarray) else asarray(given, name))


def _axes(rank: int, axis: int) -> list[int]:
    """All of them, with this one last."""
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"axis must be from {-rank} to {rank - 1}, not {axis}")
    return [*(each for each in range(rank) if each != axis % rank), axis % rank]


def _with_axis_last(source: Any, axis: int) -> Any:
    return source.transpose(*_axes(len(source.shape), axis))


def _with_axis_back(source: Any, axis: int) -> Any:
    return source.transpose(*np.argsort(_axes(len(source.shape), axis)).tolist()).copy()
