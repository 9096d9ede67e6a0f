"""The float formats of 8 bits and less, to and from fp32, as the Open Compute Project defines them.

Codes and the bits of floats are 32-bit integers here, one or a vector of them.
"""

from __future__ import annotations

from typing import Any

import attrs

from xesim.hardware.dtypes import DType, e2m1, e4m3, e5m2, e8m0

_MANTISSA_BITS, _BIAS = 23, 127
_MAGNITUDE, _INFINITY, _NAN = 0x7FFFFFFF, 0x7F800000, 0x7FC00000


def _above(build: Any, value: Any, limit: int) -> Any:
    return build.icmp_unsigned(">", value, value.type(limit))


def _equals(build: Any, value: Any, number: int) -> Any:
    return build.icmp_unsigned("==", value, value.type(number))


@attrs.frozen
class _Signed:
    """A sign, an exponent and a mantissa, with denormals."""

    exponent_bits: int
    mantissa_bits: int
    largest: int
    """The code of the greatest finite number. The next is infinity if there is one, and all after that are NaN."""
    has_infinity: bool = False
    nan: int | None = None
    """The code that NaN is given."""

    @property
    def _sign_bit(self) -> int:
        return self.exponent_bits + self.mantissa_bits

    @property
    def _bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def _least_denormal(self) -> float:
        return 2.0 ** (1 - self._bias - self.mantissa_bits)

    def decode(self, build: Any, code: Any, floats: Any) -> Any:
        number = code.type
        magnitude = build.and_(code, number((1 << self._sign_bit) - 1))
        aligned = build.shl(magnitude, number(_MANTISSA_BITS - self.mantissa_bits))
        normal = build.add(aligned, number(_BIAS - self._bias << _MANTISSA_BITS))
        denormal = build.bitcast(build.fmul(build.sitofp(magnitude, floats), floats(self._least_denormal)), number)
        bits = build.select(_above(build, magnitude, (1 << self.mantissa_bits) - 1), normal, denormal)
        bits = build.select(_above(build, magnitude, self.largest), number(_NAN), bits)
        if self.has_infinity:
            bits = build.select(_equals(build, magnitude, self.largest + 1), number(_INFINITY), bits)
        return build.or_(bits, build.shl(build.lshr(code, number(self._sign_bit)), number(31)))

    def encode(self, build: Any, bits: Any, floats: Any) -> Any:
        """To nearest even. Too large a number is infinity, or else NaN, or else the greatest that there is."""
        number, dropped, rebias = bits.type, _MANTISSA_BITS - self.mantissa_bits, _BIAS - self._bias << _MANTISSA_BITS
        magnitude = build.and_(bits, number(_MAGNITUDE))
        odd = build.and_(build.lshr(magnitude, number(dropped)), number(1))
        rounded = build.add(build.add(magnitude, number((1 << dropped - 1) - 1 - rebias)), odd)
        # The last place of this float is the least denormal, so adding it rounds a denormal and leaves its code there.
        rounder = floats(self._least_denormal * 2**_MANTISSA_BITS)
        shifted = build.bitcast(build.fadd(build.bitcast(magnitude, floats), rounder), number)
        denormal = build.sub(shifted, build.bitcast(rounder, number))
        is_normal = _above(build, magnitude, rebias + (1 << _MANTISSA_BITS) - 1)
        code = build.select(is_normal, build.lshr(rounded, number(dropped)), denormal)
        code = build.select(_above(build, code, self.largest), number(self.largest + (self.nan is not None)), code)
        # A format with no NaN gives -0 for it, as ml_dtypes does.
        nan = 1 << self._sign_bit if self.nan is None else self.nan
        code = build.select(_above(build, magnitude, _INFINITY), number(nan), code)
        return build.or_(code, build.shl(build.lshr(bits, number(31)), number(self._sign_bit)))


class _PowerOfTwo:
    """e8m0 is the exponent of an fp32 and nothing else. Code 0 is 2 ** -127, which is a denormal there."""

    _NAN_CODE, _HALF = 0xFF, 1 << _MANTISSA_BITS - 1

    def decode(self, build: Any, code: Any, floats: Any) -> Any:
        bits = build.select(_equals(build, code, 0), code.type(self._HALF), build.shl(code, code.type(_MANTISSA_BITS)))
        return build.select(_equals(build, code, self._NAN_CODE), code.type(_NAN), bits)

    def encode(self, build: Any, bits: Any, floats: Any) -> Any:
        """To the nearer power, and from half way up. Zero and negative numbers are NaN."""
        number = bits.type
        code = build.lshr(build.add(bits, number(self._HALF)), number(_MANTISSA_BITS))
        code = build.select(_above(build, bits, self._HALF * 3 // 2 - 1), code, number(0))
        is_outside = build.or_(_equals(build, bits, 0), _above(build, bits, _INFINITY))
        return build.select(is_outside, number(self._NAN_CODE), code)


FORMATS: dict[DType, _Signed | _PowerOfTwo] = {
    e4m3: _Signed(4, 3, largest=0x7E, nan=0x7F),
    e5m2: _Signed(5, 2, largest=0x7B, has_infinity=True, nan=0x7E),
    e2m1: _Signed(2, 1, largest=0x7),
    e8m0: _PowerOfTwo(),
}
