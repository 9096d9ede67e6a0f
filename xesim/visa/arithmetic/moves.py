"""Moves, conversions, selections and comparisons, which take operands of every type."""

from __future__ import annotations

import numpy as np

from xesim.hardware.dtypes import DType, bool_, int64, uint32
from xesim.ir.op_table import COMPARISONS
from xesim.ir.values import Value
from xesim.visa.arithmetic import floats, integers
from xesim.visa.arithmetic.operands import (
    Handler,
    find_holder,
    has_floats,
    read_integer,
    type_of,
    write_integer,
)
from xesim.visa.step import Step
from xesim.visa.syntax import Direct, Flags, Immediate, Indirect, Operand


def _read_converted(step: Step, source: Operand, dtype: DType) -> Value:
    """A source in the destination's type, where one of the two is a float."""
    if type_of(source).is_float:
        value = floats.read_float(step, source)
    else:
        value = read_integer(step, source, find_holder((source,)) or int64)
    value = floats.convert(step, value, dtype)
    return floats.saturate(step, value) if dtype.is_float else value


def _pack_flags(step: Step, flags: Flags) -> None:
    """A predicate's channels as the bits of an integer. A ballot takes those that are off too, and masks them."""
    build, count = step.build, min(flags.variable.nbytes, 32)
    mask, width = step.thread.mask, step.thread.width
    channels = step.read_raw(Direct(flags.variable, bool_, 0), bool_, count)
    own = np.arange(count)
    is_on = build.compute("and", build.constant(own < width, bool_), build.pick(mask, own % width))
    channels = build.compute("select", is_on, channels, build.excuse(channels))
    weights = build.constant(np.uint32(1) << np.arange(count, dtype=np.uint32), uint32)
    bits = build.compute("select", channels, weights, 0)
    write_integer(step, build.reduce("or", bits))


def _move(step: Step) -> None:
    destination, source = step.statement.operands
    if isinstance(source, Flags):
        if type_of(destination).is_float:
            step.refuse("a predicate can be moved only to an integer")
        _pack_flags(step, source)
    elif has_floats((destination, source)):
        step.write(destination, _read_converted(step, source, type_of(destination)))
    else:
        write_integer(step, integers.add_up(step, (source,)))


def _select(step: Step) -> None:
    """The predicate chooses between the sources, and disables no channel."""
    (destination, a, b), condition = step.statement.operands, step.guard or step.build.constant(1, bool_)
    if not has_floats(step.statement.operands):
        write_integer(step, integers.choose(step, condition, a, b), guarded=False)
        return
    dtype = type_of(destination)
    values = [
        _read_converted(step, each, dtype) if has_floats((destination, each)) else read_integer(step, each, dtype)
        for each in (a, b)
    ]
    step.write(destination, step.build.compute("select", condition, *values), guarded=False)


def _is_scalar(operand: Operand) -> bool:
    if isinstance(operand, Direct | Indirect):
        return operand.vertical == 0 and (operand.width == 1 or operand.horizontal == 0)
    return isinstance(operand, Immediate) and len(operand.bits) == 1


def _set_predicate(step: Step) -> None:
    """A scalar gives a bit to each channel, and a vector gives each element's lowest."""
    build, (destination, source) = step.build, step.statement.operands
    if type_of(source).is_float:
        step.refuse("setp takes an integer")
    weights = np.uint32(1) << np.arange(step.statement.size if _is_scalar(source) else 1, dtype=np.uint32)
    value = read_integer(step, source, uint32)
    if value.integer is not None:
        step.write(destination, build.constant(weights & np.uint32(value.integer) != 0, bool_))
        return
    step.write(destination, build.convert(build.compute("and", value, build.constant(weights, uint32)), bool_))


def _compare(step: Step) -> None:
    suffixes, (_, a, b) = step.statement.suffixes, step.statement.operands
    if len(suffixes) != 1 or suffixes[0] not in COMPARISONS:
        step.refuse("cmp needs one of .eq, .ne, .lt, .le, .gt and .ge")
    integers.write_truth(step, (floats if has_floats((a, b)) else integers).compare(step, suffixes[0], a, b))


HANDLERS: dict[str, Handler] = {
    "mov": _move,
    "movs": _move,
    "sel": _select,
    "setp": _set_predicate,
    "cmp": _compare,
}
