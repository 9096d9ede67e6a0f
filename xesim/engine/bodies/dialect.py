"""The CPU's dialect: math functions and fp16 conversion."""

from __future__ import annotations

import math

from llvmlite import ir

from xesim.ir.emitter import F32, F64, I16, I32, I64, Llvm, shaped_like, splat

_INTRINSICS = {"sqrt", "fma", "floor", "ceil", "trunc", "rint", "fabs", "ctpop", "ctlz", "bitreverse"}
_POWERS = {"exp2": 1.0, "exp": math.log2(math.e)}
_TAYLOR = [math.log(2) ** power / math.factorial(power) for power in range(9)]
"""Of 2 ** x. Up to x = 1/2, what is left out is under a hundredth of fp32's last place."""
_ROUNDER = 1.5 * 2**52 + 1023
"""Adding it leaves the nearest integer, as a biased exponent, in the low bits of a double."""


def _declare(builder: Llvm, name: str, *parameters: Llvm) -> Llvm:
    """A function whose result has the type of its first parameter."""
    module = builder.module
    return module.globals.get(name) or ir.Function(module, ir.FunctionType(parameters[0], parameters), name)


def _power(builder: Llvm, exponent: Llvm, scale: float) -> Llvm:
    """2 ** (exponent * scale) in fp32, worked out in fp64 on whole vectors, where libm would take a call a lane."""
    x = exponent
    for relation, limit in (("<", splat(-256.0, x)), (">", splat(256.0, x))):
        x = builder.select(builder.fcmp_ordered(relation, x, limit), limit, x)
    x = builder.fpext(x, shaped_like(F64, x))
    x = builder.fmul(x, splat(scale, x))
    rounded = builder.fadd(x, splat(_ROUNDER, x))
    rest, total = builder.fsub(x, builder.fsub(rounded, splat(_ROUNDER, x))), splat(_TAYLOR[-1], x)
    for coefficient in _TAYLOR[-2::-1]:
        total = builder.fadd(builder.fmul(total, rest), splat(coefficient, x))
    bits = builder.bitcast(rounded, shaped_like(I64, x))
    return builder.fptrunc(
        builder.fmul(total, builder.bitcast(builder.shl(bits, splat(52, bits)), x.type)), exponent.type
    )


class CpuDialect:
    def __init__(self, *, native_half: bool, register_file_bytes: int) -> None:
        self.register_file_bytes = register_file_bytes
        # Without hardware for it, LLVM's `half` calls a helper that is missing, and the process dies.
        self._native_half = native_half

    def math(self, builder: Llvm, name: str, *operands: Llvm) -> Llvm:
        kind = operands[0].type
        is_vector = isinstance(kind, ir.VectorType)
        element = kind.element if is_vector else kind
        if name in _INTRINSICS:
            suffix = (f"v{kind.count}" if is_vector else "") + element.intrinsic_name
            if name == "ctlz":
                operands += (ir.IntType(1)(0),)  # its result is defined for zero too
            return builder.call(_declare(builder, f"llvm.{name}.{suffix}", *(each.type for each in operands)), operands)
        if name in _POWERS and element == F32:
            return _power(builder, operands[0], _POWERS[name])
        function = _declare(builder, name + "f" * (element == F32), *[element] * len(operands))
        if not is_vector:
            return builder.call(function, operands)
        result = ir.Constant(kind, None)
        for lane in map(I32, range(kind.count)):
            value = builder.call(function, [builder.extract_element(each, lane) for each in operands])
            result = builder.insert_element(result, value, lane)
        return result

    def from_half(self, builder: Llvm, bits: Llvm) -> Llvm:
        floats = shaped_like(F32, bits)
        if self._native_half:
            return builder.fpext(builder.bitcast(bits, shaped_like(ir.HalfType(), bits)), floats)
        wide = builder.zext(bits, shaped_like(I32, bits))
        sign = builder.shl(builder.and_(wide, splat(0x8000, wide)), splat(16, wide))
        magnitude = builder.shl(builder.and_(wide, splat(0x7FFF, wide)), splat(13, wide))
        # Multiplying moves the exponent's bias from 15 to 127, and normalises denormals on the way.
        unscaled = builder.bitcast(magnitude, floats)
        finite = builder.bitcast(builder.fmul(unscaled, splat(2.0**112, unscaled)), wide.type)
        is_finite = builder.icmp_unsigned("<", magnitude, splat(0x7C00 << 13, wide))
        result = builder.select(is_finite, finite, builder.or_(magnitude, splat(0x7F800000, wide)))
        return builder.bitcast(builder.or_(result, sign), floats)

    def to_half(self, builder: Llvm, value: Llvm) -> Llvm:
        halves = shaped_like(I16, value)
        if self._native_half:
            return builder.bitcast(builder.fptrunc(value, shaped_like(ir.HalfType(), value)), halves)
        bits = builder.bitcast(value, shaped_like(I32, value))

        def number(constant: int) -> Llvm:
            return splat(constant, bits)

        magnitude = builder.and_(bits, number(0x7FFFFFFF))
        odd = builder.and_(builder.lshr(magnitude, number(13)), number(1))
        normal = builder.lshr(builder.add(builder.add(magnitude, number(0xFFF - (112 << 23))), odd), number(13))
        # Adding 0.5 leaves a denormal's bits at the bottom of the float, rounded by the addition itself.
        shifted = builder.fadd(builder.bitcast(magnitude, value.type), splat(0.5, value))
        result = builder.sub(builder.bitcast(shifted, bits.type), number(0x3F000000))
        for least, larger in ((113 << 23, normal), (143 << 23, number(0x7C00)), (0x7F800001, number(0x7E00))):
            result = builder.select(builder.icmp_unsigned(">=", magnitude, number(least)), larger, result)
        sign = builder.and_(builder.lshr(bits, number(16)), number(0x8000))
        return builder.trunc(builder.or_(result, sign), halves)
