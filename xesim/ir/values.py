"""The operands of a program: values, the regions of them that views name, and buffers."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import attrs
import numpy as np

from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import Array, DType

next_serial = itertools.count().__next__


@attrs.define(eq=False)
class Value:
    """`size` elements of one type, in a thread's registers.

    An instruction defines it once. If an `Insert` also writes to it, it is a variable.
    """

    dtype: DType
    size: int = 1
    data: Array | None = None
    """The elements: always for a constant, and in immediate mode for every value."""
    is_constant: bool = False
    integer: int | None = None
    """The same as a Python number, for a constant that is one integer or boolean."""
    excess: int = 0
    """For such a constant of less than 64 bits, what was lost when it wrapped: -4 as a uint8 has lost -256."""
    shadow: Value | None = attrs.field(default=None, init=False)
    """In immediate mode, where its undefined bytes arose."""
    loaded_order: Array | None = attrs.field(default=None, init=False)
    """The register of each (row, column), for as long as it holds just what one tile load gave."""
    serial: int = attrs.field(factory=next_serial, init=False)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


def constant(elements: Array, dtype: DType) -> Value:
    """A constant with a copy of `elements`, which already have the type."""
    if elements.size == 1 and not dtype.is_float:
        return integer_constant(int(elements.item()), dtype)
    return Value(dtype, elements.size, elements.flatten(), is_constant=True)


@functools.lru_cache(maxsize=4096)
def integer_constant(number: int, dtype: DType) -> Value:
    held = dtype.wrap(number)
    excess = number - held if dtype.is_integer and dtype.bits < 64 else 0
    return Value(dtype, 1, np.array([held], dtype.dtype), is_constant=True, integer=held, excess=excess)


@attrs.frozen(cache_hash=True)
class Region:
    """Some elements of a value, `unit` bytes each, in any order."""

    unit: int
    count: int
    start: int = 0
    """Where the first element lies, in bytes, if the others follow it."""
    scattered: bytes | None = None
    """Otherwise where each one lies, as int64."""

    @classmethod
    def at(cls, offsets: Array, unit: int) -> Region:
        """The region whose elements lie at these byte offsets."""
        flat = offsets.ravel().astype(np.int64, copy=False)
        start = int(flat[0])
        if flat.size == 1 or (flat[1:] - flat[:-1] == unit).all():
            return cls(unit, flat.size, start)
        return cls(unit, flat.size, scattered=flat.tobytes())

    @classmethod
    def whole(cls, value: Value) -> Region:
        return cls(value.dtype.itemsize, value.size)

    @property
    def offsets(self) -> Array:
        if self.scattered is None:
            return self.start + self.unit * np.arange(self.count, dtype=np.int64)
        return np.frombuffer(self.scattered, np.int64)

    @property
    def nbytes(self) -> int:
        return self.unit * self.count

    def covers(self, value: Value) -> bool:
        """Whether this is all of `value`, in order."""
        return self.scattered is None and self.start == 0 and self.nbytes == value.nbytes


@attrs.frozen(eq=False)
class Buffer:
    """Memory that a pointer can lead to: an array argument, or one allocation of SLM."""

    name: str
    index: int
    """How a pointer names it at run time."""
    space: MemSpace
    dtype: DType
    shape: tuple[int, ...] = ()
    """Of SLM. An argument's shape is not part of the program."""
    address: int = 0
    """Where it starts in SLM. In immediate mode, also an array's virtual address."""
    memory: Any = None
    """In immediate mode, the memory itself, unless it is a work-group's SLM."""
    file: str = ""
    line: int = 0
    """Where SLM was declared."""
    is_hidden: bool = False
    """Whether it is no argument, but a compiled kernel's own memory or its driver's."""
    members: tuple[Buffer, ...] = ()
    """The arrays that a compiler has laid out in this one block of SLM, or of a module's variables, by address."""

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * int(np.prod(self.shape))
