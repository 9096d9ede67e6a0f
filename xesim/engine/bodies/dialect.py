"""The CPU's dialect: math functions and fp16 conversion."""

from __future__ import annotations

from llvmlite import ir

from xesim.ir.emitter import F32, I16, I32, Llvm, shaped_like, splat

_INTRINSICS = {"sqrt", "fma", "floor", "rint"}


def _declare(builder: Llvm, name: str, operand: Llvm, arity: int) -> Llvm:
    module = builder.module
    return module.globals.get(name) or ir.Function(module, ir.FunctionType(operand, [operand] * arity), name)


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
            return builder.call(_declare(builder, f"llvm.{name}.{suffix}", kind, len(operands)), operands)
        function = _declare(builder, name + "f" * (element == F32), element, len(operands))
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
