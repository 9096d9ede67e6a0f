"""Element types, and the table that says how they combine."""

from __future__ import annotations

import functools
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]

POISON = 0xFF
"""The byte that fills whatever is undefined. It reads as NaN in every float type that has one."""


@attrs.frozen(eq=False, repr=False)
class DType:
    """An element type. Calling it converts: `xe.uint64(1)`, `xe.fp32(value)`.

    Attributes:
        name: As in `xe.fp16`.
        dtype, numpy_name: The numpy type that holds it, and that type's name.
        kind: "bool", "signed", "unsigned", "float", or "packed" for two 4-bit elements in a byte.
        itemsize: In bytes. A 4-bit element that is not packed has a byte to itself, as in ml_dtypes.
    """

    name: str
    kind: Literal["bool", "signed", "unsigned", "float", "packed"]
    itemsize: int
    numpy_name: str

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        """Under this name, numpy accepts a DType as a dtype."""
        if self is bf16 or self in NARROW:
            import ml_dtypes  # noqa: F401  # it teaches numpy the name, and can take a second to load
        return np.dtype(self.numpy_name)

    @property
    def bits(self) -> int:
        """The size of an element in bits."""
        return 4 if self in PACKED else 8 * self.itemsize

    @property
    def is_float(self) -> bool:
        """Whether it is a floating-point type."""
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        """Whether it is a signed or unsigned integer, which `bool_` is not."""
        return self.kind in ("signed", "unsigned")

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        if self.kind == "signed":
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, 1 if self.kind == "bool" else (1 << self.bits) - 1

    @property
    def largest(self) -> float:
        """The greatest finite value of a float type."""
        return _LARGEST.get(self) or float(np.finfo(self.dtype).max)

    def wrap(self, number: int) -> int:
        """`number` as this integer type holds it."""
        if self.kind == "bool":
            return int(number != 0)
        least = self.limits[0]
        return (number - least) % (1 << self.bits) + least

    def __call__(self, value: Any) -> Any:
        if isinstance(value, float | np.floating) and self.is_integer:
            value = 0 if np.isnan(value) else int(min(max(float(value), self.limits[0]), self.limits[1]))
        if isinstance(value, int) and not self.is_float:
            value = self.wrap(value)
        return value.astype(self) if hasattr(value, "astype") else self.dtype.type(value)

    def __eq__(self, other: object) -> bool:
        """It also equals the numpy type that stands for it."""
        if isinstance(other, np.dtype) or (isinstance(other, type) and issubclass(other, np.generic)):
            return held_as(self) is self and self.dtype == other
        return self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)


DTypeLike: TypeAlias = "DType | npt.DTypeLike | None"

bool_ = DType("bool", "bool", 1, "bool")
int8 = DType("int8", "signed", 1, "int8")
int16 = DType("int16", "signed", 2, "int16")
int32 = DType("int32", "signed", 4, "int32")
int64 = DType("int64", "signed", 8, "int64")
uint8 = DType("uint8", "unsigned", 1, "uint8")
uint16 = DType("uint16", "unsigned", 2, "uint16")
uint32 = DType("uint32", "unsigned", 4, "uint32")
uint64 = DType("uint64", "unsigned", 8, "uint64")
fp16 = DType("fp16", "float", 2, "float16")
bf16 = DType("bf16", "float", 2, "bfloat16")
tf32 = DType("tf32", "float", 4, "float32")
fp32 = DType("fp32", "float", 4, "float32")
fp64 = DType("fp64", "float", 8, "float64")
e4m3 = DType("e4m3", "float", 1, "float8_e4m3fn")
e5m2 = DType("e5m2", "float", 1, "float8_e5m2")
e8m0 = DType("e8m0", "float", 1, "float8_e8m0fnu")
e2m1 = DType("e2m1", "float", 1, "float4_e2m1fn")
int4 = DType("int4", "signed", 1, "int4")
uint4 = DType("uint4", "unsigned", 1, "uint4")
e2m1x2 = DType("e2m1x2", "packed", 1, "uint8")
int4x2 = DType("int4x2", "packed", 1, "uint8")
uint4x2 = DType("uint4x2", "packed", 1, "uint8")

ORDINARY = (bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64, fp16, bf16, tf32, fp32, fp64)
NARROW = {e4m3: fp32, e5m2: fp32, e8m0: fp32, e2m1: fp32, int4: int32, uint4: int32}
"""The types that only hold numbers, each with the type in which arithmetic on it is done."""
PACKED = {e2m1: e2m1x2, int4: int4x2, uint4: uint4x2}
"""The 4-bit types, each with the type of two in a byte. The first of the two is in the low half."""
ALL = (*NARROW, *PACKED.values(), *ORDINARY)
UNSIGNED = {dtype.itemsize: dtype for dtype in ORDINARY if dtype.kind == "unsigned"}
"""The type that moves bits of each size without reading them."""

_ELEMENTS = {packed: element for element, packed in PACKED.items()}
_LARGEST = {
    bf16: 2.0**128 - 2.0**120,
    tf32: 2.0**128 - 2.0**117,
    e4m3: 448.0,
    e5m2: 57344.0,
    e8m0: 2.0**127,
    e2m1: 6.0,
}


def element_of(dtype: DType) -> DType:
    """What a packed type holds two of, and any other type itself."""
    return _ELEMENTS.get(dtype, dtype)


def elements_in(dtype: DType) -> int:
    return 2 if dtype.kind == "packed" else 1


def held_as(dtype: DType) -> DType:
    """The type of an array that holds it. numpy has no tf32, and no packed types."""
    return fp32 if dtype is tf32 else uint8 if dtype.kind == "packed" else dtype


def may_share_memory(a: DType, b: DType) -> bool:
    """Whether registers of one type may be loaded from, and stored to, memory of the other."""
    return a is b or held_as(a) is b or held_as(b) is a


_BY_NAME = {dtype.name: dtype for dtype in (*ORDINARY, *NARROW, *PACKED.values())}
_BY_NUMPY_NAME = {dtype.numpy_name: dtype for dtype in ALL if held_as(dtype) is dtype}


@functools.lru_cache(maxsize=256)
def from_numpy(dtype: np.dtype[Any]) -> DType | None:
    """The xesim type for a numpy type, if there is one."""
    return _BY_NUMPY_NAME.get(dtype.name) if dtype.isnative else None


def as_dtype(given: DTypeLike) -> DType:
    """The xesim type for a xesim, numpy or ml_dtypes type, or for the name of one."""
    if isinstance(given, DType):
        return given
    if given is int or given is float:
        return int32 if given is int else fp32
    if isinstance(given, str) and (named := _BY_NAME.get(given) or _BY_NUMPY_NAME.get(given)):
        return named
    try:
        if given is not None and (found := from_numpy(np.dtype(given))):
            return found
    except TypeError:
        pass
    raise TypeError(f"{given!r} is not a supported element type; use one of {', '.join(_BY_NAME)}")


def promote(a: DType, b: DType) -> DType:
    """The type in which values of types `a` and `b` are combined."""
    if a is b:
        return a
    if a in NARROW or b in NARROW:
        return promote(NARROW.get(a, a), NARROW.get(b, b))
    if a is bool_ or b is bool_:
        return b if a is bool_ else a
    if a.is_float != b.is_float:
        return a if a.is_float else b
    if a.itemsize != b.itemsize:
        return a if a.itemsize > b.itemsize else b
    return fp32 if a.is_float else UNSIGNED[a.itemsize]
