"""The bodies of the ops that change an element's type."""

from __future__ import annotations

import functools

from xesim.hardware.dtypes import bool_, e8m0, fp32, fp64, tf32
from xesim.ir.emitter import F32, F64, Emitter, Llvm, shaped_like, splat, stored_type


def convert(e: Emitter, value: Llvm) -> Llvm:
    """Integers wrap, floats round to nearest even, and a float truncates and saturates to an integer."""
    source, target = e.source, e.target
    if target is bool_:
        return e.compare("!=", value, splat(0, value))
    if not target.is_float:
        if source.is_float:
            return _float_to_integer(e, value)
        return e.resize(value, 8 * target.itemsize, signed=source.kind == "signed")
    wanted = shaped_like(F64 if target is fp64 else F32, value)
    if not source.is_float:
        return (e.ir.sitofp if source.kind == "signed" else e.ir.uitofp)(value, wanted)
    if value.type == wanted:
        return value
    if target is fp64:
        return e.ir.fpext(value, wanted)
    return e.ir.fptrunc(value, wanted) if target is fp32 else _round_to_odd(e, value)


def saturate(e: Emitter, value: Llvm) -> Llvm:
    """From one integer type to another, stopping at its limits."""
    (least, most), (own_least, own_most) = e.target.limits, e.source.limits
    for limit, beyond in ((max(least, own_least), "<"), (min(most, own_most), ">")):
        value = e.ir.select(e.compare(beyond, value, splat(limit, value)), splat(limit, value), value)
    return convert(e, value)


def smear(e: Emitter, value: Llvm) -> Llvm:
    """The greatest byte of an unsigned integer, in every byte of another."""
    bytes_ = [
        e.ir.and_(e.ir.lshr(value, splat(shift, value)), splat(0xFF, value)) for shift in range(0, e.source.bits, 8)
    ]
    greatest = functools.reduce(lambda a, b: e.ir.select(e.compare(">", a, b), a, b), bytes_)
    result = e.resize(greatest, e.target.bits, signed=False)
    return e.ir.mul(result, splat(int.from_bytes(b"\1" * e.target.itemsize), result))


def widen_for_mma(e: Emitter, stored: Llvm) -> Llvm:
    """An operand of a matrix product, from registers to the accumulator's type. DPAS ignores tf32's low bits."""
    if e.source is tf32:
        bits = e.bits(stored)
        return e.ir.bitcast(e.ir.and_(bits, splat(-1 << 13, bits)), stored.type)
    return convert(e, e.unpack(stored, e.source))


def scale(e: Emitter, value: Llvm, *codes: Llvm) -> Llvm:
    """An fp32 times two e8m0, given as bytes. It overflows or underflows only if the whole product does."""
    build = e.ir
    a, b = (e.resize(each, 32, signed=False) for each in codes)
    is_nan = build.or_(*(build.icmp_unsigned("==", each, splat(0xFF, each)) for each in (a, b)))
    total = build.add(a, b)
    half = build.lshr(total, splat(1, total))
    for code in (half, build.sub(total, half)):
        value = build.fmul(value, e.unpack(code, e8m0))
    return build.select(is_nan, splat(float("nan"), value), value)


def _float_to_integer(e: Emitter, value: Llvm) -> Llvm:
    build = e.ir
    least, most = e.target.limits
    # Both bounds are powers of two or zero, so they are exact in any float type.
    below = build.fcmp_ordered("<", value, splat(float(least), value))
    above = build.fcmp_ordered(">=", value, splat(float(most + 1), value))
    outside = build.or_(build.or_(below, above), e.is_nan(value))
    cast = build.fptosi if e.target.kind == "signed" else build.fptoui
    result = cast(build.select(outside, splat(0.0, value), value), shaped_like(stored_type(e.target), value))
    return build.select(below, splat(least, result), build.select(above, splat(most, result), result))


def _round_to_odd(e: Emitter, double: Llvm) -> Llvm:
    """A float from which a narrower type rounds as it would from `double` itself."""
    build = e.ir
    nearest = build.fptrunc(double, shaped_like(F32, double))
    back = build.fpext(nearest, double.type)
    inexact = build.fcmp_ordered("!=", back, double)
    grew = build.and_(inexact, build.icmp_unsigned(">", e.bits(back), e.bits(double)))
    toward_zero = build.sub(e.bits(nearest), e.resize(grew, 32, signed=False))
    return build.bitcast(build.or_(toward_zero, e.resize(inexact, 32, signed=False)), nearest.type)
