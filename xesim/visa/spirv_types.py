"""The types that SPIR-V gives to parameters and variables, where the binary has only a typedef's name, or a size."""

from __future__ import annotations

import struct
from typing import NamedTuple

from xesim.hardware import dtypes
from xesim.hardware.dtypes import DType, uint64
from xesim.visa.spirv import instructions

_NAME, _ENTRY_POINT, _DECORATE = 5, 15, 71
_INT, _FLOAT, _VECTOR, _ARRAY, _STRUCT, _POINTER = 21, 22, 23, 28, 30, 32
_CONSTANT, _FUNCTION, _PARAMETER, _VARIABLE = 43, 54, 55, 59
_READ = {_NAME, _ENTRY_POINT, _DECORATE, _INT, _FLOAT, _VECTOR, _ARRAY, _STRUCT, _POINTER, _CONSTANT, _VARIABLE}
_PACKED, _LINKAGE = 10, 41
_LARGEST_BYTES = 4096
"""Of a type whose padding is worked out."""
_SCALARS = {
    _INT: {each.bits: each for each in dtypes.ORDINARY if each.kind == "signed"},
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


class _Layout(NamedTuple):
    padding: bytes
    """A byte for each of the type's, which is 1 if that is padding."""
    alignment: int


class Types:
    """A pointer has the type of what it points to. A struct has None."""

    def __init__(self, spirv: bytes) -> None:
        self._spirv = spirv
        self._types: dict[int, Elements | None] = {}
        self._constants: dict[int, int] = {}
        self._ids: dict[str, int] = {}
        self._kernels: dict[str, int] = {}
        self._layouts: dict[int, _Layout] = {}
        self._pointees: dict[int, int] = {}
        self._packed: set[int] = set()
        for opcode, start, end in instructions(spirv):
            if opcode == _FUNCTION:
                break
            if opcode in _READ:
                self._read(opcode, spirv[start + 4 : end])
                self._lay_out(opcode, struct.unpack_from(f"<{(end - start) // 4 - 1}I", spirv, start + 4))

    def of_variable(self, name: str) -> Elements | None:
        return self._types.get(self._ids.get(name, 0))

    def of_parameters(self, kernel: str) -> list[Elements | None]:
        return [self._types.get(each) for each in self._parameter_types(kernel)]

    def padding_of_parameters(self, kernel: str) -> dict[int, bytes]:
        """For each that points to a type with padding, by its index, a 1 or a 0 for each byte of that type."""
        layouts = (self._layouts.get(self._pointees.get(each, 0)) for each in self._parameter_types(kernel))
        return {index: each.padding for index, each in enumerate(layouts) if each and 1 in each.padding}

    def _parameter_types(self, kernel: str) -> list[int]:
        found, is_own = list[int](), False
        for opcode, start, _ in instructions(self._spirv):
            if opcode == _FUNCTION:
                if is_own:
                    break
                is_own = struct.unpack_from("<I", self._spirv, start + 8)[0] == self._kernels.get(kernel)
            elif opcode == _PARAMETER and is_own:
                found.append(struct.unpack_from("<I", self._spirv, start + 4)[0])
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

    def _lay_out(self, opcode: int, words: tuple[int, ...]) -> None:
        """As C does. A type that is too large is left out, and so is any that holds one."""
        (own, second, third), layouts = (*words, 0, 0, 0)[:3], self._layouts
        inner = layouts.get(second)
        if opcode == _DECORATE and second == _PACKED:
            self._packed.add(own)
        elif opcode in _SCALARS and second in _SCALARS[opcode]:
            layouts[own] = _Layout(bytes(second // 8), second // 8)
        elif opcode == _POINTER:
            layouts[own], self._pointees[own] = _Layout(bytes(uint64.itemsize), uint64.itemsize), third
        elif opcode == _VECTOR and inner and 0 < third * len(inner.padding) <= _LARGEST_BYTES:
            padding = inner.padding * third + b"\1" * len(inner.padding) * (third == 3)
            layouts[own] = _Layout(padding, len(padding))
        elif opcode == _ARRAY and inner and 0 < self._constants.get(third, 0) * len(inner.padding) <= _LARGEST_BYTES:
            layouts[own] = _Layout(inner.padding * self._constants[third], inner.alignment)
        elif opcode == _STRUCT and layouts.keys() >= set(words[1:]):
            members = [layouts[each] for each in words[1:]]
            if sum(len(each.padding) for each in members) <= _LARGEST_BYTES:
                packed = [each._replace(alignment=1) for each in members]
                layouts[own] = _join(packed if own in self._packed else members)


def _join(members: list[_Layout]) -> _Layout:
    padding, alignment = b"", max((each.alignment for each in members), default=1)
    for member in [*members, _Layout(b"", alignment)]:
        padding += b"\1" * (-len(padding) % member.alignment) + member.padding
    return _Layout(padding, alignment)


def _text(words: bytes) -> str:
    return words.partition(b"\0")[0].decode(errors="replace")
