"""Logic, shifts, bit fields and counts of bits."""

from __future__ import annotations

import functools
import re
from typing import TypeAlias

from xesim.hardware.dtypes import UNSIGNED, DType, int32, int64, uint32, uint64
from xesim.ir.values import Value
from xesim.visa.arithmetic.integers import require_holder
from xesim.visa.arithmetic.operands import (
    SIGNED,
    Handler,
    find_holder,
    invert,
    read_integer,
    saturates,
    span_of,
    type_of,
    write_integer,
)
from xesim.visa.step import Step
from xesim.visa.syntax import Flags, Immediate, Operand

_Formula: TypeAlias = "int | tuple[str, _Formula, _Formula]"
"""An op on two formulas, or the truth table of a source or a constant."""

_SOURCE_TABLES = (0xAA, 0xCC, 0xF0)
_TRUE = 0xFF


def _read_sources(step: Step, dtype: DType) -> list[Value]:
    sources = step.statement.operands[1:]
    return [step.read(each) if isinstance(each, Flags) else read_integer(step, each, dtype) for each in sources]


def _logic(step: Step) -> None:
    """and, or, xor and not, on integers or on predicates."""
    name, destination = step.statement.opcode, step.statement.operands[0]
    if saturates(step):
        step.refuse("logic does not saturate")
    sources = _read_sources(step, type_of(destination))
    step.write(destination, invert(step, *sources) if name == "not" else step.build.compute(name, *sources))


def _count_ops(formula: _Formula) -> int:
    return 0 if isinstance(formula, int) else 1 + _count_ops(formula[1]) + _count_ops(formula[2])


@functools.cache
def _find_formula(table: int) -> _Formula:
    """A short formula for a truth table, found by splitting it on each source in turn.

    A choice masks both sides, so that the side which is not chosen may be undefined.
    """
    if table in (0, _TRUE, *_SOURCE_TABLES):
        return table
    found: list[_Formula] = []
    for index, source in enumerate(_SOURCE_TABLES):
        low, high = table & ~source, table & source
        if_clear, if_set = low | low << (1 << index), high | high >> (1 << index)
        if if_clear == if_set:
            continue
        if if_clear == 0:
            found.append(("and", source, _find_formula(if_set)))
        elif if_set == _TRUE:
            found.append(("or", source, _find_formula(if_clear)))
        elif if_clear ^ if_set == _TRUE:
            found.append(("xor", source, _find_formula(if_clear)))
        else:
            otherwise = "and", ("xor", source, _TRUE), _find_formula(if_clear)
            found.append(("or", ("and", source, _find_formula(if_set)), otherwise))
    return min(found, key=_count_ops)


def _boolean_function(step: Step) -> None:
    """bfn, whose suffix is a truth table."""
    suffixes, dtype = step.statement.suffixes, type_of(step.statement.operands[0])
    if len(suffixes) != 1 or not re.fullmatch("x[0-9a-f]{1,2}", suffixes[0]):
        step.refuse("bfn needs a truth table, such as .xca")
    sources = dict(zip(_SOURCE_TABLES, _read_sources(step, dtype), strict=True))

    def evaluate(formula: _Formula) -> Value:
        if isinstance(formula, int):
            return sources.get(formula) or step.build.constant(dtype.wrap(-(formula == _TRUE)), dtype)
        return step.build.compute(formula[0], evaluate(formula[1]), evaluate(formula[2]))

    write_integer(step, evaluate(_find_formula(int(suffixes[0][1:], 16))))


def _count_bits(step: Step) -> int:
    """How many bits a shift works on. It heeds only as much of its count as can number them."""
    return max(32, *(type_of(each).bits for each in step.statement.operands[:2]))


def _read_count(step: Step, count: Operand, dtype: DType) -> Value:
    bits = _count_bits(step)
    if isinstance(count, Immediate) and len(count.bits) == 1:
        return step.build.constant(count.bits[0] % bits, dtype)
    value = read_integer(step, count, dtype)
    return value if dtype.bits == bits else step.build.compute("and", value, bits - 1)


def _widen_for_count(step: Step, dtype: DType) -> DType:
    """`dtype`, or a wider one if the count may pass its bits."""
    count, bits = step.statement.operands[2], _count_bits(step)
    if dtype.bits >= bits or (isinstance(count, Immediate) and max(each % bits for each in count.bits) < dtype.bits):
        return dtype
    return (SIGNED if dtype.kind == "signed" else UNSIGNED)[bits // 8]


def _shift_left(step: Step) -> None:
    destination, source, count = step.statement.operands
    if saturates(step):
        least, most = span_of(source)
        dtype = require_holder(step, (source,), (least << _count_bits(step) - 1, most << _count_bits(step) - 1))
    else:
        dtype = type_of(destination)
    dtype = _widen_for_count(step, dtype)
    write_integer(step, step.build.compute("shl", read_integer(step, source, dtype), _read_count(step, count, dtype)))


def _shift_right(step: Step) -> None:
    """shr takes its source's bits as unsigned, and asr takes the number that they stand for."""
    build, (_, source, count) = step.build, step.statement.operands
    own = UNSIGNED[type_of(source).itemsize] if step.statement.opcode == "shr" else find_holder((source,)) or int64
    dtype = _widen_for_count(step, own)
    value = build.convert(read_integer(step, source, own), dtype)
    write_integer(step, build.compute("shr", value, _read_count(step, count, dtype)))


def _rotate(step: Step) -> None:
    build = step.build
    value, count = _read_sources(step, UNSIGNED[type_of(step.statement.operands[1]).itemsize])
    onward, back = ("shl", "shr") if step.statement.opcode == "rol" else ("shr", "shl")
    halves = build.compute(onward, value, count), build.compute(back, value, build.compute("neg", count))
    write_integer(step, build.compute("or", *halves))


def _extract_field(step: Step) -> None:
    build, dtype = step.build, int32 if type_of(step.statement.operands[0]).kind == "signed" else uint32
    width, offset, value = _read_sources(step, dtype)
    mask = _low_bits(step, width)
    field = build.compute("and", build.compute("shr", value, offset), mask)
    if dtype is int32:
        sign = build.compute("xor", mask, build.compute("shr", mask, 1))
        field = build.compute("sub", build.compute("xor", field, sign), sign)
    write_integer(step, field)


def _low_bits(step: Step, width: Value) -> Value:
    if width.integer is not None:
        return step.build.constant((1 << width.integer % 32) - 1, width.dtype)
    return step.build.compute("sub", step.build.compute("shl", step.build.constant(1, width.dtype), width), 1)


def _insert_field(step: Step) -> None:
    build = step.build
    width, offset, field, base = _read_sources(step, uint32)
    mask = build.compute("shl", _low_bits(step, width), offset)
    inserted = build.compute("and", build.compute("shl", field, offset), mask)
    write_integer(step, build.compute("or", inserted, build.compute("and", base, invert(step, mask))))


def _count_ones(step: Step) -> None:
    (value,) = _read_sources(step, UNSIGNED[type_of(step.statement.operands[1]).itemsize])
    write_integer(step, step.build.compute("count_ones", value))


def _read_dword(step: Step) -> Value:
    if type_of(step.statement.operands[1]) in (int64, uint64):
        step.refuse(f"{step.statement.opcode} takes an operand of 32 bits")
    return _read_sources(step, uint32)[0]


def _on_dword(name: str, step: Step) -> None:
    write_integer(step, step.build.compute(name, _read_dword(step)))


def _find_lowest(step: Step) -> None:
    """fbl, which gives all ones for zero."""
    build, value = step.build, _read_dword(step)
    lowest = build.compute("and", value, build.compute("neg", value))
    write_integer(step, build.compute("sub", build.constant(31, uint32), build.compute("leading_zeros", lowest)))


def _find_highest(step: Step) -> None:
    """fbh: how many bits come before the first one, or before the first that differs from a sign; else all ones."""
    build, value = step.build, _read_dword(step)
    if type_of(step.statement.operands[1]).kind == "signed":
        value = build.compute("xor", value, build.compute("neg", build.compute("shr", value, 31)))
    none, count = build.constant(uint32.wrap(-1), uint32), build.compute("leading_zeros", value)
    write_integer(step, build.compute("select", build.compute("eq", value, 0), none, count))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("and", "or", "xor", "not"), _logic),
    "bfn": _boolean_function,
    "shl": _shift_left,
    "shr": _shift_right,
    "asr": _shift_right,
    "rol": _rotate,
    "ror": _rotate,
    "bfe": _extract_field,
    "bfi": _insert_field,
    "cbit": _count_ones,
    "lzd": functools.partial(_on_dword, "leading_zeros"),
    "bfrev": functools.partial(_on_dword, "reverse_bits"),
    "fbl": _find_lowest,
    "fbh": _find_highest,
}
