"""Floating-point instructions, under the modes of rounding and of denormals that %cr0 holds."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from xesim.hardware.dtypes import DType, bf16, fp16, fp32, fp64
from xesim.ir.values import Value
from xesim.visa.arithmetic.operands import Handler, modifier_of, saturates, type_of, unmodified
from xesim.visa.step import Step
from xesim.visa.syntax import Immediate, Null, Operand

# The fields of %cr0.
_ALTERNATIVE_MODE = 1
_ROUNDINGS = ("", "_up", "_down", "_to_zero")
"""By bits 4 and 5, what ends the name of a row of the op table."""
_KEEPS_DENORMALS = {fp64: 1 << 6, fp32: 1 << 7, bf16: 1 << 7, fp16: 1 << 10}
_ROUNDS_TO_INTEGERS = 1 << 12
"""Without it, a conversion to an integer cuts toward zero whatever the mode."""

_TO_WHOLE = {"": "rint", "_up": "ceil", "_down": "floor", "_to_zero": "trunc"}


def _rounding(step: Step) -> str:
    if step.control & _ALTERNATIVE_MODE:
        step.refuse("the ALT mode of floating point, which is for old graphics, is not modelled")
    return _ROUNDINGS[step.control >> 4 & 3]


def _flush(step: Step, value: Value) -> Value:
    return value if step.control & _KEEPS_DENORMALS[value.dtype] else step.build.compute("flush", value)


def read_float(step: Step, operand: Operand) -> Value:
    """A float source, after its modifier."""
    value, modifier = step.read(operand), modifier_of(operand)
    if modifier == "~":
        step.refuse("a float cannot have the modifier (~)")
    if "abs" in modifier:
        value = step.build.compute("abs", value)
    return step.build.compute("neg", value) if "-" in modifier else value


def convert(step: Step, value: Value, dtype: DType) -> Value:
    """From or to a float, rounded as %cr0 says."""
    build, source = step.build, value.dtype
    if not dtype.is_float:
        if step.control & _ROUNDS_TO_INTEGERS:
            value = build.compute(_TO_WHOLE[_rounding(step)], value)
        return build.convert(value, dtype)
    if source is dtype or source.itemsize < dtype.itemsize:  # nothing is lost
        return build.convert(value, dtype)
    if source.is_float:
        value = _flush(step, value)
    return build.compute(f"convert{_rounding(step)}", value, dtype=dtype)


def saturate(step: Step, value: Value) -> Value:
    """Under `.sat`, the nearest number from 0 to 1. NaN gives 0."""
    if not saturates(step):
        return value
    return step.build.compute("min", step.build.compute("max", 0, value), 1)


def _read_sources(step: Step, sources: Sequence[Operand], *destination: Operand) -> list[Value]:
    """The sources in the type that the instruction computes in, which is fp32 if they differ or are bf16."""
    if any(not type_of(each).is_float and not isinstance(each, Immediate) for each in sources):
        step.refuse("it mixes integers with floats")
    types = {type_of(each) for each in (*sources, *destination) if type_of(each).is_float}
    dtype = fp64 if fp64 in types else fp16 if types == {fp16} else fp32
    values = (_flush(step, read_float(step, each)) if type_of(each).is_float else step.read(each) for each in sources)
    return [step.build.convert(value, dtype) for value in values]


def _write(step: Step, value: Value) -> None:
    destination = step.statement.operands[0]
    if isinstance(destination, Null):
        return
    value = convert(step, value, type_of(destination))
    step.write(destination, saturate(step, _flush(step, value)) if value.dtype.is_float else value)


def _compute(formula: Callable[..., Value], step: Step) -> None:
    destination, *sources = step.statement.operands
    _write(step, formula(step, *_read_sources(step, sources, destination)))


def _row(name: str) -> Callable[..., Value]:
    return lambda step, *values: step.build.compute(name, *values)


def _rounded_row(name: str) -> Callable[..., Value]:
    return lambda step, *values: step.build.compute(name + _rounding(step), *values)


def _add(step: Step) -> None:
    destination, *sources = step.statement.operands
    a, b = sorted(sources, key=lambda each: modifier_of(each) == "-")
    if modifier_of(b) == "-" and not _rounding(step):
        _write(step, step.build.compute("sub", *_read_sources(step, (a, unmodified(b)), destination)))
        return
    _compute(_rounded_row("add"), step)


def _multiply_add(step: Step, a: Value, b: Value, c: Value) -> Value:
    return step.build.compute("fma" + (_rounding(step) or "_once" * (a.dtype is fp16)), a, b, c)


def _divide(step: Step, a: Value, b: Value) -> Value:
    """The math unit heeds no mode of rounding. It has no doubles, which are divided as by divm."""
    return step.build.compute("div" + _rounding(step) * (a.dtype is fp64), a, b)


def _invert(step: Step, value: Value) -> Value:
    return _divide(step, step.build.constant(1, value.dtype), value)


def _in_doubles(formula: Callable[..., Value]) -> Callable[..., Value]:
    """For a function of several steps, so that its result is rounded only once."""
    return lambda step, *values: step.build.convert(
        formula(step, *(step.build.convert(each, fp64) for each in values)), values[0].dtype
    )


def _power(step: Step, base: Value, exponent: Value) -> Value:
    """As the math unit has it, by the logarithm of the magnitude: zero to the power of zero is NaN."""
    build = step.build
    return build.compute("exp2", build.compute("mul", exponent, build.compute("log2", build.compute("abs", base))))


def _sigmoid(step: Step, value: Value) -> Value:
    build = step.build
    return build.compute("div", 1, build.compute("add", 1, build.compute("exp", build.compute("neg", value))))


def _fraction(step: Step, value: Value) -> Value:
    return step.build.compute("sub", value, step.build.compute("floor", value))


def _interpolate(step: Step, share: Value, a: Value, b: Value) -> Value:
    rest = step.build.compute("sub", 1, share)
    return _multiply_add(step, a, share, step.build.compute("mul" + _rounding(step), b, rest))


def _estimate(name: str, step: Step) -> None:
    """invm and rsqtm, with a predicate for the results that need no refining: zeros, infinities and NaN."""
    build, (destination, is_final, *sources) = step.build, step.statement.operands
    value = _flush(step, build.compute(name, *_read_sources(step, sources, destination)))
    size = build.compute("abs", value)
    is_ordinary = build.compute("and", build.compute("gt", size, 0), build.compute("lt", size, math.inf))
    _write(step, value)
    step.write(is_final, build.invert(is_ordinary))


def compare(step: Step, relation: str, a: Operand, b: Operand) -> Value:
    """Whether the relation holds. With a NaN only `ne` does."""
    return step.build.compute(relation, *_read_sources(step, (a, b)))


_FORMULAS: dict[str, Callable[..., Value]] = {
    "mul": _rounded_row("mul"),
    "mad": _multiply_add,
    "lrp": _interpolate,
    "divm": _rounded_row("div"),
    "sqrtm": _rounded_row("sqrt"),
    "div": _divide,
    "inv": _invert,
    "pow": _in_doubles(_power),
    "sigm": _in_doubles(_sigmoid),
    "frc": _fraction,
    "exp": _row("exp2"),
    "log": _row("log2"),
    "rndd": _row("floor"),
    "rndu": _row("ceil"),
    "rnde": _row("rint"),
    "rndz": _row("trunc"),
    **{name: _row(name) for name in ("min", "max", "sqrt", "rsqrt", "sin", "cos", "tanh")},
}

HANDLERS: dict[str, Handler] = {
    **{opcode: functools.partial(_compute, formula) for opcode, formula in _FORMULAS.items()},
    "add": _add,
    "invm": functools.partial(_estimate, "div"),
    "rsqtm": functools.partial(_estimate, "rsqrt"),
}
