"""The little of SPIR-V that xesim reads itself: whether a module is whole, and its specialization constants."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping

from xesim.visa.errors import CompileError

MAGIC = b"\x03\x02\x23\x07"
_HEADER_BYTES = 20

_OP_MEMORY_MODEL = 14
_OP_TYPE_INT, _OP_TYPE_FLOAT = 21, 22
_OP_SPEC_CONSTANT_TRUE, _OP_SPEC_CONSTANT_FALSE, _OP_SPEC_CONSTANT = 48, 49, 50
_OP_FUNCTION, _OP_FUNCTION_END = 54, 56
_OP_DECORATE = 71
_SPEC_ID = 1
_OPENCL_MEMORY_MODEL = 2


def check_spirv(spirv: bytes, name: str) -> bytes:
    """Gives it back if it is whole. The compiler trusts the lengths of instructions, and may crash on a wrong one."""
    if not spirv.startswith(MAGIC):
        raise CompileError(f"{name} is not SPIR-V: it starts with {spirv[:4]!r}, and not with SPIR-V's magic number")
    end, open_functions, model = 0, 0, None
    for opcode, start, end in instructions(spirv):
        open_functions += (opcode == _OP_FUNCTION) - (opcode == _OP_FUNCTION_END)
        if opcode == _OP_MEMORY_MODEL:
            model = int.from_bytes(spirv[start + 8 : end], "little")
    if end != len(spirv) or open_functions or model is None:
        raise CompileError(f"{name} is damaged SPIR-V: it is cut short, or an instruction has the wrong length")
    if model != _OPENCL_MEMORY_MODEL:
        raise CompileError(f"{name} is SPIR-V for graphics shaders, and xesim takes SPIR-V for OpenCL or SYCL kernels")
    return spirv


def specialize(spirv: bytes, constants: Mapping[int, bytes]) -> bytes:
    """Makes these the default values of the constants with those ids. Ids that the module lacks are passed over."""
    patched = bytearray(spirv)
    values: dict[int, tuple[int, bytes]] = {}
    for opcode, start, end in instructions(spirv):
        if opcode == _OP_DECORATE and end - start == 16:
            target, decoration, number = struct.unpack_from("<3I", spirv, start + 4)
            if decoration == _SPEC_ID and number in constants:
                values[target] = number, constants[number]
        elif _OP_SPEC_CONSTANT_TRUE <= opcode <= _OP_SPEC_CONSTANT:
            result = int.from_bytes(spirv[start + 8 : start + 12], "little")
            if result not in values:
                continue
            number, value = values[result]
            room = end - start - 12
            if opcode != _OP_SPEC_CONSTANT:
                patched[start] = _OP_SPEC_CONSTANT_TRUE if any(value) else _OP_SPEC_CONSTANT_FALSE
            elif room - 4 < len(value) <= room:
                patched[start + 12 : end] = value.ljust(room, b"\0")
            else:
                raise ValueError(f"specialization constant {number} takes {room} bytes, and was given {len(value)}")
    return bytes(patched)


def constant_sizes(spirv: bytes) -> dict[int, int]:
    """The bytes of each specialization constant, by its id."""
    ids: dict[int, int] = {}
    widths: dict[int, int] = {}
    sizes = {}
    for opcode, start, end in instructions(spirv):
        first, second, third = struct.unpack("<3I", spirv[start + 4 : end][:12].ljust(12, b"\0"))
        if opcode == _OP_DECORATE and second == _SPEC_ID:
            ids[first] = third
        elif opcode in (_OP_TYPE_INT, _OP_TYPE_FLOAT):
            widths[first] = second // 8
        elif _OP_SPEC_CONSTANT_TRUE <= opcode <= _OP_SPEC_CONSTANT and second in ids:
            sizes[ids[second]] = widths.get(first, 1)
        elif opcode == _OP_FUNCTION:
            break
    return sizes


def instructions(spirv: bytes) -> Iterator[tuple[int, int, int]]:
    """The opcode of each, and the bytes at which it starts and ends."""
    start = _HEADER_BYTES
    while start + 4 <= len(spirv):
        opcode, words = struct.unpack_from("<HH", spirv, start)
        if not words:
            return
        yield opcode, start, start + 4 * words
        start += 4 * words
