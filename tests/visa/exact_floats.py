"""IEEE 754 in fractions. A number is a Fraction, or a Python float if it is a zero, an infinity or NaN."""

import math
from fractions import Fraction

FORMATS = {"bf8": (5, 2), "hf": (5, 10), "bf": (8, 7), "tf32": (8, 10), "f": (8, 23), "df": (11, 52)}
"""The bits of the exponent and of the fraction."""
NEAREST, UP, DOWN, TO_ZERO = range(4)


def least_normal(kind):
    return Fraction(2) ** (2 - 2 ** (FORMATS[kind][0] - 1))


def is_negative(value):
    return math.copysign(1, value) < 0 if isinstance(value, float) else value < 0


def decode(bits, kind):
    exponent_bits, fraction_bits = FORMATS[kind]
    rest, fraction = divmod(bits, 2**fraction_bits)
    sign, exponent = divmod(rest, 2**exponent_bits)
    if exponent == 2**exponent_bits - 1:
        size = math.nan if fraction else math.inf
    else:
        significand = Fraction(fraction, 2**fraction_bits) + bool(exponent)
        size = significand * least_normal(kind) * 2 ** max(exponent - 1, 0) or 0.0
    return -size if sign else size


def rounded(value, kind, mode=NEAREST):
    if isinstance(value, float):
        return value
    size, sign = abs(value), -1 if value < 0 else 1
    power = Fraction(2) ** (size.numerator.bit_length() - size.denominator.bit_length())
    step = max(power if power <= size else power / 2, least_normal(kind)) / 2 ** FORMATS[kind][1]
    is_outward = mode == (DOWN if value < 0 else UP)
    size = step * (round if mode == NEAREST else math.ceil if is_outward else math.floor)(size / step)
    largest = (2 - Fraction(1, 2 ** FORMATS[kind][1])) * 2 / least_normal(kind)
    if size > largest:
        size = math.inf if mode == NEAREST or is_outward else largest
    return sign * (size or 0.0)


def flushed(value, kind):
    return value if isinstance(value, float) or abs(value) >= least_normal(kind) else -0.0 if value < 0 else 0.0


def _stand_in(value):
    """A float that acts as the number does beside a zero, an infinity or NaN."""
    return value if isinstance(value, float) else -1.0 if value < 0 else 1.0


def multiply(a, b):
    return _stand_in(a) * _stand_in(b) if float in (type(a), type(b)) else a * b


def divide(a, b):
    return multiply(a, 1 / b if b else math.copysign(math.inf, b))


def add(a, b, mode):
    if any(isinstance(each, float) and each != 0 for each in (a, b)):
        return _stand_in(a) + _stand_in(b)
    if total := Fraction(a) + Fraction(b):
        return total
    return -0.0 if (any if mode == DOWN else all)(map(is_negative, (a, b))) else 0.0


def square_root(value):
    """Exact, or else between the same two doubles as the root, and nearer to the same one."""
    if isinstance(value, float) or value < 0:
        return math.nan if value < 0 else value
    scaled = int(value * 4**1200)
    root = math.isqrt(scaled)
    return Fraction(2 * root + (root * root != scaled), 2**1201)


def to_whole(value, mode):
    if isinstance(value, float):
        return value
    return Fraction((round, math.ceil, math.floor, math.trunc)[mode](value)) or (-0.0 if value < 0 else 0.0)


def is_same(a, b):
    return (a != a and b != b) or (a == b and is_negative(a) == is_negative(b))
