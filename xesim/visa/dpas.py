"""DPAS, the matrix engine's instruction, as an `ops.Mma`.

`dpas.B.A.depth.rows (M1, columns) result accumulator b a` names the precision of `b` first.
"""

from __future__ import annotations

import attrs
import numpy as np

from xesim.hardware.arch import DPAS_ROWS
from xesim.hardware.dtypes import Array, DType, bf16, fp16, fp32, int8, int32, tf32, uint8
from xesim.hardware.layouts import block_index, vnni_rows
from xesim.ir import operations as ops
from xesim.ir.values import Value
from xesim.visa.step import Step
from xesim.visa.syntax import Direct, Null

_STAGES = 8
"""The depth of the systolic array. Each stage takes a dword of each row of A, or eight elements if those are fewer."""
_MAX_ELEMENTS_OF_A_STAGE = 8


@attrs.frozen
class _Precision:
    dtype: DType
    """That of the Mma's operand, to which integers of less than a byte are widened."""
    bits: int


_PRECISIONS = {
    "bf": _Precision(bf16, 16),
    "hf": _Precision(fp16, 16),
    "tf32": _Precision(tf32, 32),
    **{f"{sign}{bits}": _Precision(dtype, bits) for sign, dtype in (("s", int8), ("u", uint8)) for bits in (2, 4, 8)},
}


def _dpas(step: Step) -> None:
    of_b, of_a, rows = _read_suffixes(step)
    result, accumulator, b, a = step.statement.operands
    if not (isinstance(a, Direct) and isinstance(b, Direct) and isinstance(result, Direct)):
        step.refuse("only its accumulator can be null")
    build, columns = step.build, step.statement.size
    depth = _STAGES * min(32 // max(of_a.bits, of_b.bits), _MAX_ELEMENTS_OF_A_STAGE)
    wide = fp32 if of_a.dtype.is_float else int32
    if isinstance(accumulator, Null):
        total = build.constant(np.zeros(rows * columns, wide.dtype), wide)
    else:
        assert isinstance(accumulator, Direct)
        total = build.convert(step.read_raw(accumulator, _sum_type(step, accumulator, of_a), rows * columns), wide)
    left, right = _read_a(step, a, of_a, rows * depth), _read_b(step, b, of_b, depth, columns)
    total = build.emit(ops.Mma(1, 1, 1, rows, columns, depth), (total, left, right), wide, rows * columns)
    step.write_raw(result, build.convert(total, _sum_type(step, result, of_a)))


def _read_suffixes(step: Step) -> tuple[_Precision, _Precision, int]:
    if len(step.statement.suffixes) != 4:
        step.refuse("it needs two precisions, a depth and a count of rows")
    *names, stages, rows = step.statement.suffixes
    for name in names:
        if name not in _PRECISIONS:
            step.refuse(f"the precision {name} is not modelled")
    of_b, of_a = (_PRECISIONS[name] for name in names)
    if of_a != of_b and (of_a.dtype.is_float or of_b.dtype.is_float):
        step.refuse(f"no GPU multiplies {names[1]} by {names[0]}")
    if stages != str(_STAGES) or rows not in [str(each + 1) for each in range(DPAS_ROWS)]:
        step.refuse(f"the depth must be {_STAGES}, and the count of rows from 1 to {DPAS_ROWS}")
    return of_b, of_a, int(rows)


def _sum_type(step: Step, operand: Direct, factors: _Precision) -> DType:
    """Only the size of the declared type counts: OpenCL C keeps bf16 in shorts."""
    if operand.dtype.itemsize == 4:
        return fp32 if factors.dtype.is_float else int32
    if operand.dtype.bits != 16 or factors.bits != 16:
        step.refuse(f"products of {factors.dtype} cannot be summed in {operand.dtype}")
    return factors.dtype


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
    """Gives each element of less than a byte a byte of its own. `sources` says which goes where."""
    if precision.bits >= 8:
        return stored
    build, spare = step.build, 8 - precision.bits
    byte, bit = np.divmod(sources * precision.bits, 8)
    lift = build.constant((spare - bit).astype(stored.dtype.dtype), stored.dtype)
    return build.compute("shr", build.compute("shl", build.pick(stored, byte), lift), spare)


HANDLERS = {"dpas": _dpas}
