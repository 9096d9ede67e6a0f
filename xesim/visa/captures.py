"""What a SYCL kernel's parameters are called in its source, and what its pointers point to.

icpx leaves the parameters unnamed and only guesses at the types of pointers. Its debug information has both.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs

from xesim.hardware import dtypes
from xesim.visa.info import POINTER_BYTES, Parameter
from xesim.visa.spirv import instructions
from xesim.visa.spirv_types import Elements

_PREFIX, _MADE_UP = "_arg_", "__generated_"
_DEBUG_SET = b"NonSemantic.Shader.DebugInfo.200"
_NAME, _STRING, _EXTENDED, _CONSTANT, _FUNCTION, _PARAMETER = 5, 7, 12, 43, 54, 55
_BASIC, _POINTER, _QUALIFIER, _TYPEDEF, _COMPOSITE, _MEMBER, _INHERITANCE, _TEMPLATE = 2, 3, 4, 7, 10, 11, 12, 14
_LOCAL_VARIABLE, _DECLARE, _VALUE = 26, 28, 29
_WRAPPED = {_QUALIFIER: 0, _TYPEDEF: 1, _TEMPLATE: 0}
"""Which operand is the type that each stands for."""
_KINDS = {2: "uint", 3: "fp", 4: "int", 5: "int", 6: "uint", 7: "uint"}
"""By encoding."""
_DTYPES = {each.name: each for each in dtypes.ORDINARY}
_NARROW_FLOATS = {"half": "fp16", "half_t": "fp16", "bfloat16": "bf16", "bfloat16_t": "bf16"}
_PLUMBING = re.compile(r"_.*|.*_|KernelFunc|")
"""The names of members that mean nothing to the user."""
_MOST_WRAPPERS, _MOST_STEPS = 100, 10_000
"""Around one type, and through one parameter's types, which in a damaged module may lead round in a circle."""


class Capture(NamedTuple):
    """A parameter, or a pointer within one."""

    parameter: int
    offset: int | None
    """None for the parameter itself."""
    name: str
    pointee: str
    """The name of a `DType`, or nothing."""


def find_captures(spirv: bytes) -> dict[str, list[Capture]]:
    """By kernel. No two of one kernel have the same name."""
    if _DEBUG_SET not in spirv or _PREFIX.encode() not in spirv:
        return {}
    module = _Module(spirv)
    return {name: found for name, each in module.functions.items() if (found := _distinct(module.captures(*each)))}


def apply_captures(parameters: Sequence[Parameter], captures: Sequence[Capture]) -> tuple[Parameter, ...]:
    found = list(parameters)
    for index, offset, name, pointee in (each for each in captures if each.parameter < len(found)):
        parameter, elements = found[index], Elements(_DTYPES[pointee]) if pointee else None
        if offset is not None:
            member = Parameter(name, "", "global", POINTER_BYTES, elements=elements)
            found[index] = attrs.evolve(parameter, members=(*parameter.members, (offset, member)))
        elif parameter.space == "value":
            found[index] = attrs.evolve(parameter, name=name)
        else:
            found[index] = attrs.evolve(parameter, name=name, elements=elements)
    return tuple(found)


class _Module:
    def __init__(self, spirv: bytes) -> None:
        self._texts: dict[int, str] = {}
        self._numbers: dict[int, int] = {}
        self._entries: dict[int, tuple[int, ...]] = {}
        """Of debug information: the kind and the operands."""
        self.functions: dict[str, tuple[list[int], list[tuple[int, ...]]]] = {}
        """By name: the parameters, and each variable with a value that it holds."""
        parameters, held = list[int](), list[tuple[int, ...]]()
        for opcode, start, end in instructions(spirv):
            words = struct.unpack_from(f"<{(end - start) // 4 - 1}I", spirv, start + 4)
            match opcode, *words:
                case _, target, _, *_ if opcode in (_NAME, _STRING):
                    self._texts[target] = spirv[start + 8 : end].partition(b"\0")[0].decode(errors="replace")
                case _, _, result, low, *_ if opcode == _CONSTANT:
                    self._numbers[result] = low
                case _, _, result, *_ if opcode == _FUNCTION:
                    parameters, held = self.functions[self._texts.get(result, "")] = [], []
                case _, _, result if opcode == _PARAMETER:
                    parameters.append(result)
                case _, _, _, _, kind, variable, value, *_ if opcode == _EXTENDED and kind in (_DECLARE, _VALUE):
                    held.append((variable, value))
                case _, _, result, _, *entry if opcode == _EXTENDED:
                    self._entries[result] = tuple(entry)

    def captures(self, parameters: Sequence[int], held: Sequence[tuple[int, ...]]) -> Iterator[Capture]:
        """The compiler drops unused parameters, so their order tells which is which only if none is gone."""
        own = [(variable, value) for variable, value in held if self._is_parameter(variable)]
        variables = sorted({variable for variable, _ in own}, key=lambda each: self._entries[each][-1])
        places = {parameters.index(value): variable for variable, value in own if value in parameters}
        for index, variable in (dict(enumerate(variables)) if len(variables) == len(parameters) else places).items():
            _, name_id, type_id, *_ = self._entries[variable]
            name, entry = self._texts[name_id].removeprefix(_PREFIX), self._resolve(type_id)
            yield Capture(index, None, name, self._pointee(entry))
            if entry[0] != _COMPOSITE:
                continue
            if self._texts.get(entry[1], "").startswith(_MADE_UP):
                type_id = self._declared(name, entry[8], held)
            for offset, path, pointer in self._pointers_in(type_id):
                words = [each for each in (name, *path) if not _PLUMBING.fullmatch(each)] or [name, *path]
                yield Capture(index, offset, ".".join(words[-2:]), self._pointee(pointer))

    def _declared(self, name: str, size_id: int, held: Sequence[tuple[int, ...]]) -> int:
        """A struct with pointers is passed as one that the compiler makes up. The kernel's object has the real one."""
        for variable in dict.fromkeys(variable for variable, _ in held):
            _, name_id, type_id, *_ = self._resolve(variable)
            if self._texts.get(name_id) == "this":
                for member in map(self._resolve, self._resolve(self._resolve(type_id)[1])[10:]):
                    if (member[0], self._texts.get(member[1]), member[7]) == (_MEMBER, name, size_id):
                        return member[2]
        return 0

    def _is_parameter(self, variable: int) -> bool:
        match self._entries.get(variable):
            case kind, name, _, *_:
                return kind == _LOCAL_VARIABLE and self._texts.get(name, "").startswith(_PREFIX)
        return False

    def _resolve(self, type_id: int) -> tuple[int, ...]:
        """Its entry, behind any typedefs and qualifiers. It has at least as many operands as are ever read."""
        for _ in range(_MOST_WRAPPERS):
            entry = (*self._entries.get(type_id, ()), *[0] * 10)
            if entry[0] not in _WRAPPED:
                break
            type_id = entry[1 + _WRAPPED[entry[0]]]
        return entry

    def _pointee(self, entry: Sequence[int]) -> str:
        if entry[0] != _POINTER:
            return ""
        kind, name, bits, encoding, *_ = self._resolve(entry[1])
        if kind == _COMPOSITE:
            return _NARROW_FLOATS.get(self._texts.get(name, ""), "")
        spelling = f"{_KINDS.get(self._numbers.get(encoding, 0))}{self._numbers.get(bits)}"
        return spelling if kind == _BASIC and spelling in _DTYPES else ""

    def _pointers_in(self, type_id: int) -> Iterator[tuple[int, tuple[str, ...], tuple[int, ...]]]:
        """The offset of each, the members that lead to it, and its type."""
        unread: list[tuple[int, tuple[str, ...], int]] = [(0, (), type_id)]
        for (bits, path, part), _ in zip(unread, range(_MOST_STEPS), strict=False):
            kind, *operands = entry = self._resolve(part)
            if kind == _POINTER:
                yield bits // 8, path, entry
            elif kind == _COMPOSITE:
                unread += [(bits, path, member) for member in operands[9:] if member][: _MOST_STEPS - len(unread)]
            elif kind == _MEMBER and self._numbers.get(operands[6]):  # a static one has no size
                name = self._texts.get(operands[0], "")
                unread.append((bits + self._numbers.get(operands[5], 0), (*path[-30:], name), operands[1]))
            elif kind == _INHERITANCE:
                unread.append((bits + self._numbers.get(operands[1], 0), path, operands[0]))


def _distinct(captures: Iterator[Capture]) -> list[Capture]:
    """Parameters have the first right to a name."""
    named: dict[str, Capture] = {}
    for each in sorted(captures, key=lambda each: each.offset is not None):
        numbered = (f"{each.name}#{number}" if number > 1 else each.name for number in range(1, len(named) + 2))
        name = next(name for name in numbered if name not in named)
        named[name] = each._replace(name=name)
    return list(named.values())
