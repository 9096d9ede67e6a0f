"""The bodies of the float ops that round up, down or toward zero, and of the one that flushes denormals.

Each op is done to nearest. The sign of its exact error then says whether the result moves to its neighbour.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from xesim.hardware.dtypes import bf16, fp16, fp64
from xesim.ir import conversions
from xesim.ir.emitter import F64, Emitter, Llvm, shaped_like, splat

Direction = Literal["up", "down", "to_zero"]

_TINY, _ROOT_OF_SCALE = 2.0**-900, 2.0**537
"""Sums below the first are scaled by the square of the second, after which no bit of a product underflows."""


def _double(e: Emitter, value: Llvm) -> Llvm:
    wanted = shaped_like(F64, value)
    return value if value.type == wanted else e.ir.fpext(value, wanted)


def _negate(e: Emitter, value: Llvm) -> Llvm:
    return e.ir.fsub(splat(-0.0, value), value)


def _is_below(e: Emitter, a: Llvm, limit: Llvm) -> Llvm:
    return e.ir.fcmp_ordered("<", e.math("fabs", a), e.math("fabs", limit))


def _excess(e: Emitter, *operands: Llvm) -> Llvm:
    """For a, b, c and a rounded `a * b + c`: a double with the sign of what the rounding lost, or NaN if nothing."""
    build = e.ir
    a, b, c, rounded = (_double(e, each) for each in operands)
    infinity, minus_c = splat(float("inf"), a), _negate(e, c)

    def scale(condition: Llvm, factor: float, *values: Llvm) -> list[Llvm]:
        return [build.select(condition, build.fmul(each, splat(factor, each)), each) for each in values]

    if e.source is fp64:
        overflows = build.not_(_is_below(e, build.fadd(rounded, minus_c), infinity))
        overflows = build.and_(overflows, _is_below(e, rounded, infinity))
        a, rounded, minus_c = scale(overflows, 0.5, a, rounded, minus_c)
    # `rounded - c` is exactly `high + low`.
    is_swapped = _is_below(e, rounded, minus_c)
    larger, smaller = build.select(is_swapped, minus_c, rounded), build.select(is_swapped, rounded, minus_c)
    high = build.fadd(larger, smaller)
    low = build.select(_is_below(e, high, infinity), build.fsub(smaller, build.fsub(high, larger)), splat(0.0, a))
    if e.source is fp64:
        is_tiny = _is_below(e, high, splat(_TINY, a))
        high, low = scale(is_tiny, _ROOT_OF_SCALE, *scale(is_tiny, _ROOT_OF_SCALE, high, low))
        # A large factor may be scaled to infinity, which times zero would be NaN.
        has_product = build.and_(*(build.fcmp_ordered("!=", each, splat(0.0, each)) for each in (a, b)))
        a, b = scale(build.and_(is_tiny, has_product), _ROOT_OF_SCALE, a, b)
    return build.fsub(e.math("fma", a, b, _negate(e, high)), low)


def _nearest(e: Emitter, value: Llvm) -> Llvm:
    return e.unpack(e.pack(value, e.target), e.target)


def _direct(e: Emitter, direction: Direction, nearest: Llvm, excess: Llvm) -> Llvm:
    """`nearest`, or its neighbour on the side of the exact result if that is the way to round."""
    build, stored = e.ir, e.pack(nearest, e.target)
    bits = stored if e.target in (fp16, bf16) else e.bits(stored)
    is_negative = build.icmp_signed("<", bits, splat(0, bits))
    is_short, is_over = (build.fcmp_ordered(relation, excess, splat(0.0, excess)) for relation in "><")
    moves = {"up": is_short, "down": is_over, "to_zero": build.select(is_negative, is_short, is_over)}[direction]
    step = build.select(build.xor(is_short, is_negative), splat(1, bits), splat(-1, bits))
    return e.unpack(build.bitcast(build.select(moves, build.add(bits, step), bits), stored.type), e.target)


def _fma(direction: Direction, e: Emitter, a: Llvm, b: Llvm, c: Llvm) -> Llvm:
    if direction == "down":  # where terms that cancel give -0, and not +0
        return _negate(e, _fma("up", e, _negate(e, a), b, _negate(e, c)))
    nearest = _nearest(e, e.math("fma", a, b, c))
    return _direct(e, direction, nearest, _excess(e, a, b, c, nearest))


def _add(direction: Direction, e: Emitter, a: Llvm, b: Llvm) -> Llvm:
    return _fma(direction, e, a, splat(1.0, a), b)


def _multiply(direction: Direction, e: Emitter, a: Llvm, b: Llvm) -> Llvm:
    nearest = _nearest(e, e.ir.fmul(a, b))
    return _direct(e, direction, nearest, _excess(e, a, b, splat(0.0, a), nearest))


def _divide(direction: Direction, e: Emitter, a: Llvm, b: Llvm) -> Llvm:
    nearest = _nearest(e, e.ir.fdiv(a, b))
    surplus = _excess(e, nearest, b, splat(0.0, a), a)
    excess = e.ir.select(e.ir.fcmp_ordered("<", b, splat(0.0, b)), surplus, _negate(e, surplus))
    return _direct(e, direction, nearest, excess)


def _square_root(direction: Direction, e: Emitter, a: Llvm) -> Llvm:
    nearest = _nearest(e, e.math("sqrt", a))
    return _direct(e, direction, nearest, _negate(e, _excess(e, nearest, nearest, splat(0.0, a), a)))


def _convert(direction: Direction, e: Emitter, value: Llvm) -> Llvm:
    """To a float, from a wider one or from an integer."""
    build, nearest = e.ir, _nearest(e, conversions.convert(e, value))
    back = _double(e, nearest)
    if e.source.is_float:
        return _direct(e, direction, nearest, build.fsub(_double(e, value), back))
    cast = build.sitofp if e.source.kind == "signed" else build.uitofp
    if e.source.bits < 64:
        return _direct(e, direction, nearest, build.fsub(cast(value, back.type), back))
    # Each part is exact as a double, and so is the difference between the high part and the rounded whole.
    high, low = (cast(build.and_(value, splat(mask, value)), back.type) for mask in (-1 << 32, (1 << 32) - 1))
    return _direct(e, direction, nearest, build.fadd(build.fsub(high, back), low))


DIRECTED: dict[str, Callable[..., Llvm]] = {
    "add": _add,
    "mul": _multiply,
    "fma": _fma,
    "div": _divide,
    "sqrt": _square_root,
    "convert": _convert,
}
"""Each takes a direction before the arguments of a body."""


def fma_once(e: Emitter, a: Llvm, b: Llvm, c: Llvm) -> Llvm:
    """For fp16, whose `fma` rounds to fp32 on the way. In a double, the sum is too close to exact to matter."""
    return conversions.convert(e, e.ir.fadd(e.ir.fmul(_double(e, a), _double(e, b)), _double(e, c)))


def flush(e: Emitter, value: Llvm) -> Llvm:
    """A denormal becomes the zero of its sign."""
    least_normal = 2.0 ** {fp16: -14, fp64: -1022}.get(e.source, -126)
    return e.ir.select(_is_below(e, value, splat(least_normal, value)), e.ir.fmul(value, splat(0.0, value)), value)
