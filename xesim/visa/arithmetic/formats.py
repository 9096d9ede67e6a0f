"""The instructions that convert to and from formats for which vISA has no type: fp8, fp4, int4 and tf32."""

from __future__ import annotations

import re

import numpy as np

from xesim.hardware.dtypes import (
    UNSIGNED,
    DType,
    bf16,
    bool_,
    e2m1,
    e4m3,
    e5m2,
    fp16,
    fp32,
    int4,
    int8,
    tf32,
    uint8,
    uint16,
    uint32,
)
from xesim.ir.values import Value
from xesim.visa.arithmetic.operands import Handler, modifier_of, read_bits, saturates, type_of, write_bits
from xesim.visa.builder import Builder
from xesim.visa.step import Step
from xesim.visa.syntax import Direct, Operand

_HALF_INFINITY, _HALF_MAGNITUDE, _HALF_QUIET = 0x7C00, 0x7FFF, 0x200
_FP8 = {uint8: e5m2, int8: e4m3}
"""By the type that stands for it."""
_DOWNSCALING = re.compile(r"(hf|bf)to(e2m1|int4)\.mode([0-3])\.rne")
_TABLE_ENTRIES = 16


def _convert_format(step: Step) -> None:
    """fcvt, in which ub stands for e5m2, b for e4m3 and ud for tf32."""
    build, (destination, source) = step.build, step.statement.operands
    own, wanted = type_of(source), type_of(destination)
    if modifier_of(source) or (saturates(step) and wanted not in _FP8):
        step.refuse("fcvt with a modifier, or with .sat to anything but fp8, is not modelled")
    if own is fp16 and wanted in _FP8:
        half = step.read(source)
        value = build.convert(_clamped(build, half, _FP8[wanted]) if saturates(step) else half, _FP8[wanted])
    elif own in _FP8 and wanted is fp16:
        value = build.convert(build.view(step.read(source), _FP8[own]), fp16)
    elif (own, wanted) == (fp32, uint32):
        value = build.convert(step.read(source), tf32)
    elif (own, wanted) == (uint32, fp32):
        value = step.read(source)
    else:
        step.refuse("fcvt is modelled between hf and fp8, and between f and tf32")
    write_bits(step, destination, build.view(value, wanted))


def _clamped(build: Builder, half: Value, dtype: DType) -> Value:
    """.sat leaves infinities alone. IGC's own saturating conversion mends them afterwards."""
    is_finite = build.compute("lt", build.compute("abs", half), float("inf"))
    within = build.compute("max", build.compute("min", half, dtype.largest), -dtype.largest)
    return build.compute("select", is_finite, within, half)


def _cut_to_bf8(step: Step, half: Value, addend: Value) -> Value:
    """bf8 is the high byte of fp16. A finite number's bits have `addend` added first, and a NaN stays one."""
    build = step.build
    magnitude = build.compute("and", half, _HALF_MAGNITUDE)
    is_nan = build.compute("gt", magnitude, _HALF_INFINITY)
    bits = build.compute("select", is_nan, build.compute("or", half, _HALF_QUIET), build.compute("add", half, addend))
    return build.convert(build.compute("shr", bits, 8), uint8)


def _round_stochastically(step: Step) -> None:
    """srnd adds random bits below the result's last place, and cuts them off."""
    build, (destination, source, random) = step.build, step.statement.operands
    pair = type_of(source), type_of(destination)
    if pair not in ((fp16, uint8), (fp32, fp16)) or saturates(step):
        step.refuse("srnd is modelled from hf to bf8, and from f to hf")
    unsigned, mask = (uint16, 0xFF) if pair[0] is fp16 else (uint32, 0x1FFF)
    noise = build.convert(read_bits(step, random, UNSIGNED[type_of(random).itemsize]), unsigned)
    noise, bits = build.compute("and", noise, mask), read_bits(step, source, unsigned)
    if pair[0] is fp16:
        step.write(destination, _cut_to_bf8(step, bits, noise))
        return
    plain, noisy = step.read(source), build.view(build.compute("add", bits, noise), fp32)
    # The noise can carry a NaN's bits round to those of a small number, so both are asked.
    fits = build.compute("and", *(build.compute("lt", build.compute("abs", each), 65536) for each in (plain, noisy)))
    # What does not fit is infinite or NaN. Doubling makes sure of it for the numbers that only the noise carried over.
    beyond = build.convert(build.compute("add", plain, plain), fp16)
    step.write(destination, build.compute("select", fits, build.compute("convert_to_zero", noisy, dtype=fp16), beyond))


def _downscale(step: Step) -> None:
    """dnscl makes two bytes of 4-bit elements from two pairs of 16-bit floats, and puts a zero byte beside each."""
    build, size, (destination, *sources, _) = step.build, step.statement.size, step.statement.operands
    if not (found := _DOWNSCALING.fullmatch(".".join(step.statement.suffixes))):
        step.refuse("dnscl is modelled only with rounding to nearest")
    own, is_float, mode = fp16 if found[1] == "hf" else bf16, found[2] == "e2m1", int(found[3])
    floats = build.join([_read_all(step, each, own, 2 * size) for each in sources])
    codes = build.convert(floats, e2m1) if is_float else build.convert(build.compute("rint", floats), int4)
    places = np.arange(4 * size).reshape(2, size, 2)
    # In the even modes a byte is the pair of one source, and in the odd ones it has an element of each.
    low, high = places if mode % 2 else places.transpose(2, 1, 0)
    low_half, high_half = (build.pick(build.view(codes, uint8), each.ravel()) for each in (low, high))
    packed = build.convert(build.compute("or", low_half, build.compute("shl", high_half, 4)), uint16)
    _write_dwords(step, destination, build.compute("shl", packed, 8 * (mode // 2)))


def _look_up(step: Step) -> None:
    """shfl_idx4: each 4 bits of a byte or a word choose the table's dword that gives their share of the result."""
    build, size, (destination, table, source) = step.build, step.statement.size, step.statement.operands
    if type_of(source) not in (uint8, uint16):
        step.refuse("the indices of shfl_idx4 are ub or uw")
    count = 2 * type_of(source).itemsize
    entries = _read_all(step, table, UNSIGNED[4 // count], _TABLE_ENTRIES * count)
    indices = build.pick(build.view(build.spread(step.read(source), size), uint8), np.arange(size * count) // 2)
    shares = np.tile(np.arange(count), size)
    choices = [build.pick(entries, entry * count + shares) for entry in range(_TABLE_ENTRIES)]
    # IGC leaves the indices that it does not need undefined, and selections pass that on without a finding.
    for bit in range(int4.bits):
        is_set = build.convert(build.compute("and", indices, build.constant(1 << bit + shares % 2 * 4, uint8)), bool_)
        choices = [build.compute("select", is_set, *pair) for pair in zip(choices[1::2], choices[::2], strict=True)]
    _write_dwords(step, destination, choices[0])


def _read_all(step: Step, operand: Operand, dtype: DType, count: int) -> Value:
    if not isinstance(operand, Direct):
        step.refuse("its sources must be registers")
    return step.read_raw(operand, dtype, count)


def _write_dwords(step: Step, destination: Operand, value: Value) -> None:
    if isinstance(destination, Direct):
        step.write(Direct(destination.variable, uint32, destination.start, vertical=1), step.build.view(value, uint32))


HANDLERS: dict[str, Handler] = {
    "fcvt": _convert_format,
    "srnd": _round_stochastically,
    "dnscl": _downscale,
    "shfl_idx4": _look_up,
}
