"""DPAS, the matrix engine's instruction, as an `ops.Mma`.

`dpas.B.A.depth.rows (M1, columns) result accumulator b a` names the precision of `b` first.
`bdpas` has two more operands, the scales of `b` and of `a`.
"""

from __future__ import annotations

import attrs
import numpy as np

from xesim.hardware.arch import DPAS_ROWS
from xesim.hardware.dpas import STAGES, accumulators_for, depth_for, depth_of_a_scale, may_be_scaled, multiplies
from xesim.hardware.dtypes import (
    Array,
    DType,
    bf16,
    e2m1x2,
    e4m3,
    e5m2,
    e8m0,
    element_of,
    fp16,
    int8,
    tf32,
    uint8,
)
from xesim.hardware.layouts import block_index, vnni_rows
from xesim.ir import operations as ops
from xesim.ir.values import Value
from xesim.visa.step import Step
from xesim.visa.syntax import Direct, Null, Operand

_SCALE_PITCH = 32
"""The bytes from the scales of the first half of K to those of the second."""


@attrs.frozen
class _Precision:
    dtype: DType
    """That of the Mma's operand, to which integers of less than a byte are widened."""
    bits: int


_PRECISIONS = {
    "bf": _Precision(bf16, 16),
    "hf": _Precision(fp16, 16),
    "hf8": _Precision(e4m3, 8),
    "bf8": _Precision(e5m2, 8),
    "e2m1": _Precision(e2m1x2, 4),
    "tf32": _Precision(tf32, 32),
    **{f"{sign}{bits}": _Precision(dtype, bits) for sign, dtype in (("s", int8), ("u", uint8)) for bits in (2, 4, 8)},
}


def _dpas(step: Step) -> None:
    of_b, of_a, rows = _read_suffixes(step)
    result, accumulator, b, a, *scales = step.statement.operands
    if not (isinstance(a, Direct) and isinstance(b, Direct) and isinstance(result, Direct)):
        step.refuse("only its accumulator can be null")
    build, columns = step.build, step.statement.size
    depth = depth_for(of_a.bits, of_b.bits)
    wide = accumulators_for(of_a.dtype)[0]
    if isinstance(accumulator, Null):
        total = build.constant(np.zeros(rows * columns, wide.dtype), wide)
    else:
        assert isinstance(accumulator, Direct)
        total = build.convert(step.read_raw(accumulator, _sum_type(step, accumulator, of_a), rows * columns), wide)
    left, right = _read_a(step, a, of_a, rows * depth), _read_b(step, b, of_b, depth, columns)
    factors = [
        _read_scales(step, each, count, depth) for each, count in zip(scales[::-1], (rows, columns), strict=False)
    ]
    total = build.emit(ops.Mma(1, 1, 1, rows, columns, depth), (total, left, right, *factors), wide, rows * columns)
    step.write_raw(result, build.convert(total, _sum_type(step, result, of_a)))


def _read_suffixes(step: Step) -> tuple[_Precision, _Precision, int]:
    if len(step.statement.suffixes) != 4:
        step.refuse("it needs two precisions, a depth and a count of rows")
    *names, stages, rows = step.statement.suffixes
    for name in names:
        if name not in _PRECISIONS:
            step.refuse(f"the precision {name} is not modelled")
    of_b, of_a = (_PRECISIONS[name] for name in names)
    if not multiplies(of_a.dtype, of_b.dtype):
        step.refuse(f"no GPU multiplies {names[1]} by {names[0]}")
    if step.statement.opcode == "bdpas" and not (may_be_scaled(of_a.dtype) and rows == str(DPAS_ROWS)):
        step.refuse(f"no GPU scales {rows} rows of {names[1]}")
    if stages != str(STAGES) or rows not in [str(each + 1) for each in range(DPAS_ROWS)]:
        step.refuse(f"the depth must be {STAGES}, and the count of rows from 1 to {DPAS_ROWS}")
    return of_b, of_a, int(rows)


def _sum_type(step: Step, operand: Direct, factors: _Precision) -> DType:
    """Only the size of the declared type counts: OpenCL C keeps bf16 in shorts."""
    for dtype in accumulators_for(factors.dtype):
        if dtype.itemsize == operand.dtype.itemsize and (operand.dtype is not fp16 or dtype is fp16):
            return dtype
    step.refuse(f"products of {element_of(factors.dtype)} cannot be summed in {operand.dtype}")


def _read_scales(step: Step, operand: Operand, count: int, depth: int) -> Value:
    """Those of `count` rows or columns, for each group of K."""
    if not isinstance(operand, Direct):
        step.refuse("a scale that is null is not modelled")
    starts = (operand.start + _SCALE_PITCH * group for group in range(depth // depth_of_a_scale(depth)))
    groups = [step.read_raw(attrs.evolve(operand, start=start), uint8, count) for start in starts]
    return step.build.view(step.build.join(groups), e8m0)


def _read_a(step: Step, a: Direct, precision: _Precision, count: int) -> Value:
    stored = step.read_raw(a, precision.dtype, count * precision.bits // precision.dtype.bits)
    return _widen(step, stored, precision, np.arange(count))


def _read_b(step: Step, b: Direct, precision: _Precision, depth: int, columns: int) -> Value:
    """A dword holds as many consecutive elements of a column as fit in it."""
    stored = step.read_raw(b, precision.dtype, depth * columns * precision.bits // precision.dtype.bits)
    sources = np.empty(depth * columns, np.int64)
    widened = block_index(depth, columns, packed=vnni_rows(precision.dtype.itemsize))
    sources[widened] = block_index(depth, columns, packed=32 // precision.bits)
    return _widen(step, stored, precision, sources)


def _widen(step: Step, stored: Value, precision: _Precision, sources: Array) -> Value:
    """Gives each integer of less than a byte a byte of its own. `sources` says which goes where."""
    if precision.bits >= 8 or precision.dtype.kind == "packed":
        return stored
    build, spare = step.build, 8 - precision.bits
    byte, bit = np.divmod(sources * precision.bits, 8)
    lift = build.constant((spare - bit).astype(stored.dtype.dtype), stored.dtype)
    return build.compute("shr", build.compute("shl", build.pick(stored, byte), lift), spare)


HANDLERS = {"dpas": _dpas, "bdpas": _dpas}
