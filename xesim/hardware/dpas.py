"""What DPAS multiplies, and how deep its products are."""

from __future__ import annotations

from xesim.hardware.dtypes import (
    DType,
    bf16,
    e2m1x2,
    e4m3,
    e5m2,
    element_of,
    fp16,
    fp32,
    int4x2,
    int8,
    int32,
    tf32,
    uint4x2,
    uint8,
    uint32,
)

STAGES = 8
"""The depth of the systolic array. Each stage takes a dword of each row of A, or eight elements if those are fewer."""
MX_FACTORS = (e4m3, e5m2, e2m1x2)
"""Those that need `Arch.has_mx_dpas`."""

_MAX_ELEMENTS_OF_A_STAGE = 8
_MAX_ELEMENTS_OF_A_SCALE = 32
_FAMILIES = ({int8, uint8, int4x2, uint4x2}, {e4m3, e5m2}, {e2m1x2}, {fp16}, {bf16}, {tf32})


def multiplies(a: DType, b: DType) -> bool:
    return any({a, b} <= family for family in _FAMILIES)


def accumulators_for(factor: DType) -> tuple[DType, ...]:
    """The types in which its products may be summed, the usual one first."""
    if not element_of(factor).is_float:
        return int32, uint32
    return (fp32,) if factor is tf32 else (fp32, bf16 if factor in MX_FACTORS else factor)


def may_be_scaled(factor: DType) -> bool:
    return factor in (*MX_FACTORS, fp16, bf16)


def depth_for(a_bits: int, b_bits: int) -> int:
    """The K of one DPAS whose operands have elements of these sizes."""
    return STAGES * min(32 // max(a_bits, b_bits), _MAX_ELEMENTS_OF_A_STAGE)


def depth_of_a_scale(depth: int) -> int:
    """How many of K share a scale, in a DPAS this deep."""
    return min(depth, _MAX_ELEMENTS_OF_A_SCALE)
