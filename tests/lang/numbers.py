"""Operands for the arithmetic tests, and what an operation means, in Python's exact arithmetic."""

import math
from fractions import Fraction

import numpy as np

import xesim as xe

INTEGERS = [xe.int8, xe.uint8, xe.int16, xe.uint16, xe.int32, xe.uint32, xe.int64, xe.uint64]
FLOATS = [xe.fp16, xe.bf16, xe.fp32, xe.fp64]

# Significand bits, and the exponents of the least normal number and of the first that overflows.
_FORMATS = {xe.fp16: (11, -14, 16), xe.bf16: (8, -126, 128), xe.fp32: (24, -126, 128), xe.fp64: (53, -1022, 1024)}


def rounded(number, dtype):
    """The float of this type that is nearest to an exact number, ties to even."""
    if number == 0 or (isinstance(number, float) and not math.isfinite(number)):
        return float(number)
    if dtype is xe.bf16 and isinstance(number, int):  # an integer gets there by way of fp32
        number = rounded(number, xe.fp32)
    digits, least, beyond = _FORMATS[dtype]
    size = abs(Fraction(number))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, least) - digits + 1)
    nearest = round(size / step) * step
    return (math.inf if nearest >= 2**beyond else float(nearest)) * (1 if number > 0 else -1)


def wrapped(number, dtype):
    info = np.iinfo(dtype.dtype)
    return (int(number) - info.min) % 2**info.bits + info.min


def clamped(number, dtype):
    info = np.iinfo(dtype.dtype)
    return int(min(max(number, info.min), info.max))


def samples(dtype, count=23):
    """The type's awkward values, then random ones."""
    rng = np.random.default_rng(dtype.itemsize)
    if dtype.is_float:
        digits, least, beyond = _FORMATS[dtype]
        edges = [0.0, -0.0, 1, -1, 0.5, 2.5, -3.5, math.inf, -math.inf, math.nan]
        edges += [2.0 ** (least - digits + 1), 2.0 ** (beyond - 1), -129.5, 2.0**31, -(2.0**63)]
        numbers = [*edges, *rng.normal(size=count) * 10.0 ** rng.integers(-2, 4, count)]
        return np.array([rounded(each, dtype) for each in numbers[:count]]).astype(dtype.dtype)
    info = np.iinfo(dtype.dtype)
    edges = [
        0,
        1,
        -1,
        2,
        7,
        -7,
        info.min,
        info.max,
        info.max - 1,
        info.bits,
        2049,
        257,
        2**24 + 2**16 + 1,
        2**62 + 2**54 + 1,
    ]
    numbers = [*edges, *rng.integers(0, 2**63, count).tolist()]
    return np.array([wrapped(each, dtype) for each in numbers[:count]], dtype.dtype)


def pairs(a, b):
    """Each sample of one type against each of the other."""
    return (each.ravel() for each in np.meshgrid(samples(a), samples(b)))


def listed(array):
    """Python numbers."""
    return (array.astype(float) if xe.as_dtype(array.dtype).is_float else array).tolist()


def assert_same(actual, expected):
    """Every NaN is the same, and the two zeros are not."""
    both = zip(listed(np.asarray(actual)), expected, strict=True)
    wrong = [(index, found, wanted) for index, (found, wanted) in enumerate(both) if repr(found) != repr(wanted)]
    assert not wrong, f"(index, found, wanted): {wrong[:8]}"
