"""Matrix products, as the builtins of cl_intel_subgroup_matrix_multiply_accumulate and its sibling for tf32.

A lane holds a column of `b` and of the sums, and a sixteenth of `a`. That is how registers lie in lanes anyway.
"""

from __future__ import annotations

import itertools

from xesim.device.lowering.dialect import LANES
from xesim.device.lowering.frame import Frame
from xesim.device.lowering.units import DWORD
from xesim.device.native import calls
from xesim.device.native.shapes import split
from xesim.hardware.arch import DPAS_DEPTH_BYTES, Arch
from xesim.hardware.dtypes import DType, bf16, fp16, fp32, int8, tf32, uint8
from xesim.ir.emitter import F32, I16, I32, stored_type
from xesim.ir.operations import Mma
from xesim.ir.values import Value

_NAMES = {fp16: "f16", bf16: "bf16", tf32: "tf32", int8: "i8", uint8: "u8"}
_ROW_COUNTS = (8, 4, 2, 1)
_B_SLOTS = DPAS_DEPTH_BYTES // DWORD


def plan(gpu: Arch, op: Mma, a: DType, b: DType) -> list[str]:
    """The name of each call."""
    if a is fp32:
        raise calls.NoBuiltin("fp32 is multiplied on the FPU")
    if gpu.dpas_n != LANES:
        raise calls.NoBuiltin(f"the GPU's builtins need sub-groups of {gpu.dpas_n}, and a thread has {LANES} lanes")
    if op.columns != LANES:
        raise calls.NoBuiltin(f"it has {op.columns} columns, and the GPU's DPAS has {LANES}")
    return [_name(op, a, b)] * (op.m_blocks * op.n_blocks * op.k_blocks * len(split(op.rows, _ROW_COUNTS)))


def explain(op: Mma) -> str:
    return "" if op.rows % 8 == 0 or op.rows in _ROW_COUNTS else f"no builtin has {op.rows} rows"


def _name(op: Mma, a: DType, b: DType) -> str:
    return f"intel_sub_group_{_NAMES[a]}_{_NAMES[b]}_matrix_mad_k{op.depth}"


def emit(frame: Frame, op: Mma, result: Value, accumulator: Value, a: Value, b: Value) -> None:
    a_kind, b_kind, rows_in_slot = (F32, F32, 2) if a.dtype is tf32 else (I16, I32, 1)
    assert op.rows % rows_in_slot == 0 or op.m_blocks == op.k_blocks == 1, "each block of `a` must start on a slot"
    left, right = frame.read(a, DPAS_DEPTH_BYTES * rows_in_slot // LANES), frame.read(b, DWORD)
    before, kind = frame.read(accumulator, DWORD), stored_type(result.dtype)
    parts = list(itertools.product(range(op.n_blocks), range(op.m_blocks), split(op.rows, _ROW_COUNTS)))
    starts = [(m * op.n_blocks + n) * op.rows + top for n, m, (top, _) in parts]
    sums = [calls.read_slots(before, start, rows, kind) for start, (_, _, (_, rows)) in zip(starts, parts, strict=True)]
    # In this order neighbours share `b` and do not wait for each other, so the hardware can run them back to back.
    for k in range(op.k_blocks):
        for index, (n, m, (top, rows)) in enumerate(parts):
            a_slots = -(-rows // rows_in_slot)
            x = calls.read_slots(left, ((m * op.k_blocks + k) * op.rows + top) // rows_in_slot, a_slots, a_kind)
            y = calls.read_slots(right, (k * op.n_blocks + n) * _B_SLOTS, _B_SLOTS, b_kind)
            symbol = calls.mangle(_name(op, a.dtype, b.dtype), *_codes(a.dtype, b.dtype, a_slots, rows))
            sums[index] = calls.call(frame.code.ir, symbol, sums[index].type, [x, y, sums[index]])
    with frame.write(result, DWORD) as after:
        for start, total in zip(starts, sums, strict=True):
            calls.write_slots(after, start, total)


def _codes(a: DType, b: DType, a_slots: int, rows: int) -> tuple[str, str, str]:
    elements = (
        "fff" if a is tf32 else ("t" if a is uint8 else "s", "j" if b is uint8 else "i", "f" if a.is_float else "i")
    )
    left, right, sums = map(calls.vector_code, elements, (a_slots, _B_SLOTS, rows))
    # A mangled name refers back to a vector type that it has already spelt. Here that can only be the second.
    return left, right, "S0_" if sums == right else sums
