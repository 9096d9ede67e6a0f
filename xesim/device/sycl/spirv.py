"""Reads a SPIR-V binary, and adds to it what numba-dpex has no way to ask for."""

from __future__ import annotations

import numpy as np

from xesim.device.lowering.dialect import LANES

_HEADER_WORDS, _VERSION_WORD, _VERSION_1_1 = 5, 1, 0x10100
_NAME, _ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY, _TYPE_FLOAT = 5, 15, 16, 17, 22  # opcodes
_FUNCTION, _VARIABLE, _DECORATE = 54, 59, 71
_CONTRACTION_OFF, _SUBGROUP_SIZE = 31, 35  # execution modes
_SUBGROUP_DISPATCH = 58  # a capability
_FUNCTION_STORAGE = 7


def _parse(binary: bytes) -> tuple[list[int], list[list[int]]]:
    """The header, and each instruction as its opcode and its operands."""
    words, at, instructions = np.frombuffer(binary, "<u4").tolist(), _HEADER_WORDS, []
    while at < len(words):
        count, opcode = divmod(words[at], 1 << 16)
        instructions.append([opcode, *words[at + 1 : at + count]])
        at += count
    return words[:_HEADER_WORDS], instructions


def uses_fp64(binary: bytes) -> bool:
    return any(each[0] == _TYPE_FLOAT and each[2] == 64 for each in _parse(binary)[1])


def finish(binary: bytes) -> bytes:
    """Asks for sub-groups of 16 and for no fused multiply-adds, and drops numba's globals, which are not valid."""
    header, instructions = _parse(binary)
    head = instructions[: [each[0] for each in instructions].index(_FUNCTION)]
    invalid = {each[2] for each in head if each[0] == _VARIABLE and each[3] == _FUNCTION_STORAGE}
    kept = [[_CAPABILITY, _SUBGROUP_DISPATCH]]
    for each in instructions:
        is_invalid = each[0] in (_NAME, _DECORATE, _VARIABLE) and each[2 if each[0] == _VARIABLE else 1] in invalid
        if not is_invalid and not (each[0] == _EXECUTION_MODE and each[2] == _CONTRACTION_OFF):
            kept.append(each)
        if each[0] == _ENTRY_POINT:
            kept += [[_EXECUTION_MODE, each[2], _SUBGROUP_SIZE, LANES], [_EXECUTION_MODE, each[2], _CONTRACTION_OFF]]
    header[_VERSION_WORD] = max(header[_VERSION_WORD], _VERSION_1_1)
    words = [word for opcode, *operands in kept for word in (opcode | len(operands) + 1 << 16, *operands)]
    return np.array(header + words, "<u4").tobytes()
