"""The types that operations work in.

A Python number is weak: it takes the other operand's type. So is a run-time value made only of Python numbers,
such as a loop's index, so that a traced kernel and `debug=True` agree.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xesim.hardware.dtypes import NARROW, DType, bool_, element_of, fp32, int32, int64, promote, tf32, uint64
from xesim.ir.op_table import FLOAT, OPS
from xesim.ir.values import Value, constant, integer_constant


class Typed(NamedTuple):
    dtype: DType
    weak: bool


def type_of_number(number: float) -> Typed:
    return Typed(bool_ if isinstance(number, bool) else int32 if isinstance(number, int) else fp32, True)


def smallest_for(number: int) -> DType | None:
    """The type in which a Python int is carried through run-time control flow."""
    return next((dtype for dtype in (int32, int64, uint64) if dtype.wrap(number) == number), None)


def combine(a: Typed, b: Typed) -> Typed:
    if a.weak == b.weak:
        return Typed(promote(a.dtype, b.dtype), a.weak)
    weak, strong = (a, b) if a.weak else (b, a)
    if strong.dtype is bool_:
        return weak if weak.dtype is not bool_ else strong
    return Typed(fp32 if weak.dtype.is_float and not strong.dtype.is_float else strong.dtype, False)


def common(types: Sequence[Typed]) -> Typed:
    return functools.reduce(combine, types)


def refuse_packed(dtype: DType) -> None:
    if dtype.kind == "packed":
        raise TypeError(
            f"each {dtype} is two {element_of(dtype)}; use xe.unpack and xe.pack, or take the bits with view"
        )


def working_type(name: str, types: Sequence[Typed]) -> Typed:
    """The type in which the op `name` works on such operands."""
    for each in types:
        refuse_packed(each.dtype)
    dtype, weak = common([Typed(NARROW.get(each.dtype, each.dtype), each.weak) for each in types])
    kinds = OPS[name].kinds
    if dtype is tf32 or (kinds == FLOAT and not dtype.is_float):
        return Typed(fp32, weak)
    if dtype is bool_ and "bool" not in kinds:
        return Typed(int32, True)  # as Python's booleans add up to a plain int
    if dtype.kind not in kinds:
        raise TypeError(f"'{name}' takes integers, not {dtype}; convert with astype, or take the bits with view")
    return Typed(dtype, weak)


def holding_both(a: DType, b: DType) -> DType:
    """A type in which a comparison of two integers is exact, where there is one."""
    least, most = min(a.limits[0], b.limits[0]), max(a.limits[1], b.limits[1])
    candidates = (a, b, int32, int64)
    return next((each for each in candidates if each.limits[0] <= least and most <= each.limits[1]), promote(a, b))


def number_constant(number: float, dtype: DType) -> Value:
    """A Python number in another operand's type. An int wraps, as long as it has no more than 32 bits."""
    if dtype.is_float:
        with np.errstate(over="ignore"):
            return constant(np.array([float(number)]).astype(dtype.dtype), dtype)
    bits = max(dtype.bits, 32)
    if not -(1 << bits - 1) <= number < 1 << bits:
        raise OverflowError(f"{number} does not fit in {dtype}; nothing becomes 64 bits wide unless you convert it")
    return integer_constant(int(number), dtype)
