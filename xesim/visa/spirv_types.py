"""The types that SPIR-V gives to parameters and variables, where the binary has only a typedef's name, or a size."""

from __future__ import annotations

import struct
from typing import NamedTuple

from xesim.hardware import dtypes
from xesim.hardware.dtypes import DType
from xesim.visa.spirv import instructions

_NAME, _ENTRY_POINT, _DECORATE = 5, 15, 71
_INT, _FLOAT, _VECTOR, _ARRAY, _POINTER = 21, 22, 23, 28, 32
_CONSTANT, _FUNCTION, _PARAMETER, _VARIABLE = 43, 54, 55, 59
_READ = {_NAME, _ENTRY_POINT, _DECORATE, _INT, _FLOAT, _VECTOR, _ARRAY, _POINTER, _CONSTANT, _VARIABLE}
_LINKAGE = 41
_SCALARS = {
    _INT: {each.bits: each for each in dtypes.ALL if each.kind == "signed"},
    _FLOAT: {each.bits: each for each in (dtypes.fp16, dtypes.fp32, dtypes.fp64)},
}


class Elements(NamedTuple):
    """Numbers of one type. SPIR-V for kernels does not say which integers are unsigned."""

    dtype: DType
    shape: tuple[int, ...] = ()
    """Of arrays within arrays."""
    width: int = 1
    """Of a vector."""

    @property
    def room(self) -> int:
        """A vector of three takes the room of four."""
        return self.width + (self.width == 3)


class Types:
    """A pointer has the type of what it points to. A struct has None."""

    def __init__(self, spirv: bytes) -> None:
        self._spirv = spirv
        self._types: dict[int, Elements | None] = {}
        self._constants: dict[int, int] = {}
        self._ids: dict[str, int] = {}
        self._kernels: dict[str, int] = {}
        for opcode, start, end in instructions(spirv):
            if opcode == _FUNCTION:
                break
            if opcode in _READ:
                self._read(opcode, spirv[start + 4 : end])

    def of_variable(self, name: str) -> Elements | None:
        return self._types.get(self._ids.get(name, 0))

    def of_parameters(self, kernel: str) -> list[Elements | None]:
        found, is_own = list[Elements | None](), False
        for opcode, start, _ in instructions(self._spirv):
            if opcode == _FUNCTION:
                if is_own:
                    break
                is_own = struct.unpack_from("<I", self._spirv, start + 8)[0] == self._kernels.get(kernel)
            elif opcode == _PARAMETER and is_own:
                found.append(self._types.get(struct.unpack_from("<I", self._spirv, start + 4)[0]))
        return found

    def _read(self, opcode: int, operands: bytes) -> None:
        first, second, third = struct.unpack("<3I", operands[:12].ljust(12, b"\0"))
        inner = self._types.get(second)
        if opcode == _NAME:
            self._ids[_text(operands[4:])] = first
        elif opcode == _DECORATE and second == _LINKAGE:
            self._ids[_text(operands[8:])] = first
        elif opcode == _ENTRY_POINT:
            self._kernels[_text(operands[8:])] = second
        elif opcode in _SCALARS and second in _SCALARS[opcode] and not third:  # a third word gives another encoding
            self._types[first] = Elements(_SCALARS[opcode][second])
        elif opcode == _VECTOR and inner:
            self._types[first] = inner._replace(width=third)
        elif opcode == _ARRAY and inner and third in self._constants:
            self._types[first] = inner._replace(shape=(self._constants[third], *inner.shape))
        elif opcode == _POINTER:
            self._types[first] = self._types.get(third)
        elif opcode == _CONSTANT:
            self._constants[second] = third
        elif opcode == _VARIABLE:
            self._types[second] = self._types.get(first)


def _text(words: bytes) -> str:
    return words.partition(b"\0")[0].decode(errors="replace")
