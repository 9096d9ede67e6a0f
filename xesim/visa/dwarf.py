"""Reads a binary's debug information: which calls were inlined where, and the `local` arrays that a kernel declares."""

from __future__ import annotations

import bisect
import functools
import io
import os
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile

from xesim.hardware import dtypes
from xesim.hardware.choices import MemSpace
from xesim.ir.values import Buffer
from xesim.visa.dwarf_skimming import functions_with_code

_RELOCATION = struct.Struct("<QIIq")
_R_ZE_SYM_ADDR = 1
"""It fills 8 bytes, and the only other kind in these sections fills 4."""
_DW_OP_ADDR = 3
_LOCAL_ADDRESS_CLASS = 1
_SLM_OFFSET_MASK = 0xFF_FFFF
"""The compiler sets a higher bit in each address of SLM, so that none is null."""
_NUMPY_KINDS = {2: "u", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u"}
"""By DW_AT_encoding."""


class Scope(NamedTuple):
    """A function, or one inlined copy of it."""

    entry: Any
    caller: Scope | None
    starts: list[int]
    inner: list[tuple[int, int, Scope]]
    """The stretches of machine code that belong to the calls inlined here, by their `starts`."""

    @classmethod
    def of(cls, entry: Any, caller: Scope | None) -> Scope:
        return cls(entry, caller, [], [])

    def add(self, start: int, end: int, scope: Scope) -> None:
        at = bisect.bisect(self.starts, start)
        self.starts.insert(at, start)
        self.inner.insert(at, (start, end, scope))

    def innermost(self, offset: int) -> Scope:
        at = bisect.bisect(self.starts, offset) - 1
        return self.inner[at][2].innermost(offset) if at >= 0 and offset < self.inner[at][1] else self


class DebugUnit:
    """Of one section of machine code: a kernel and the functions that it calls. It is read only as far as needed."""

    def __init__(self, unit: Any) -> None:
        self._unit, self._top = unit, unit.get_top_DIE()
        self._names: dict[int, str] = {}

    @property
    def code_bytes(self) -> int:
        return sum(end - start for start, end in self._ranges(self._top))

    def scope_at(self, offset: int) -> Scope | None:
        """The innermost function at this byte of the machine code."""
        scope = self._root.innermost(offset)
        return None if scope is self._root else scope

    def name_of(self, scope: Scope) -> str:
        """Without its template arguments, which can fill pages."""
        origin = scope.entry.attributes.get("DW_AT_abstract_origin")
        key = origin.value if origin else -scope.entry.offset
        if key not in self._names:
            name = _text(scope.entry, "DW_AT_name")
            self._names[key] = name if name.startswith("operator<") else name.partition("<")[0]
        return self._names[key]

    def call_of(self, scope: Scope) -> tuple[str, int]:
        """The file and line at which an inlined function was called."""
        return self._place(scope.entry, "call")

    def declaration_of(self, scope: Scope) -> tuple[str, int]:
        return self._place(scope.entry, "decl")

    def local_arrays(self) -> list[Buffer]:
        """By address. Their `index` means nothing."""
        found = {}
        for entry in (each for function in self._functions for each in _descendants(function)):
            location = entry.attributes.get("DW_AT_location")
            is_local = _number(entry, "DW_AT_address_class") == _LOCAL_ADDRESS_CLASS
            if is_local and location and isinstance(location.value, list) and location.value[:1] == [_DW_OP_ADDR]:
                address = int.from_bytes(bytes(location.value[1:9]), "little") & _SLM_OFFSET_MASK
                (dtype, shape), (file, line) = _layout(entry), self._place(entry, "decl")
                name = _text(entry, "DW_AT_name")
                found[address] = Buffer(name, -1, MemSpace.local, dtype, shape or (1,), address, file=file, line=line)
        return [found[address] for address in sorted(found)]

    @functools.cached_property
    def _functions(self) -> list[Any]:
        return [each for each in functions_with_code(self._unit) if self._ranges(each)]

    @functools.cached_property
    def _root(self) -> Scope:
        root = Scope.of(None, None)
        for entry in self._functions:
            self._enter(entry, root, None)
        return root

    def _enter(self, entry: Any, outer: Scope, caller: Scope | None) -> None:
        scope = Scope.of(entry, caller)
        for start, end in self._ranges(entry):
            outer.add(start, end, scope)
        pending = list(entry.iter_children())
        while pending:
            if (child := pending.pop()).tag == "DW_TAG_inlined_subroutine":
                self._enter(child, scope, scope)
            elif child.tag == "DW_TAG_lexical_block":
                pending += child.iter_children()

    def _ranges(self, entry: Any) -> list[tuple[int, int]]:
        if listed := entry.attributes.get("DW_AT_ranges"):
            ranges = self._range_lists.get_range_list_at_offset(listed.value, self._unit)
            return [(each.begin_offset, each.end_offset) for each in ranges if each.end_offset > each.begin_offset]
        low, high = entry.attributes.get("DW_AT_low_pc"), entry.attributes.get("DW_AT_high_pc")
        if not low or not high:
            return []
        return [(low.value, high.value + low.value * (high.form != "DW_FORM_addr"))]

    @functools.cached_property
    def _range_lists(self) -> Any:
        return self._unit.dwarfinfo.range_lists()

    def _place(self, entry: Any, kind: str) -> tuple[str, int]:
        index = _number(entry, f"DW_AT_{kind}_file")
        return self._files[index] if index < len(self._files) else "", _number(entry, f"DW_AT_{kind}_line")

    @functools.cached_property
    def _files(self) -> list[str]:
        """They are numbered from 1."""
        header, home = self._unit.dwarfinfo.line_program_for_CU(self._unit).header, _text(self._top, "DW_AT_comp_dir")
        folders = ["", *map(os.fsdecode, header["include_directory"])]
        names = (os.path.join(home, folders[each.dir_index], os.fsdecode(each.name)) for each in header["file_entry"])
        return ["", *names]


@functools.lru_cache(maxsize=4)
def debug_units(binary: bytes) -> dict[str, DebugUnit]:
    """By the kernel whose section each describes. There are none if it was built without debug information."""
    elf = ELFFile(io.BytesIO(binary))
    if elf.get_section_by_name(".debug_info") is None:
        return {}
    # pyelftools does not know Intel's relocations. Each counts from the start of a section, so it is its addend.
    relocated = bytearray(binary)
    if section := elf.get_section_by_name(".rela.debug_info"):
        start = elf.get_section(section["sh_info"])["sh_offset"]
        for offset, kind, _, addend in _RELOCATION.iter_unpack(section.data()):
            struct.pack_into("<q" if kind == _R_ZE_SYM_ADDR else "<i", relocated, start + offset, addend)
    info = ELFFile(io.BytesIO(relocated)).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
    # A unit's symbols do not survive linking, and its names are not the binary's, so its size and order must tell.
    units, found = [DebugUnit(each) for each in info.iter_CUs()], {}
    for kernel, size in _code_sizes(elf).items():
        if unit := next((each for each in units if each.code_bytes == size), None):
            units.remove(unit)
            found[kernel] = unit
    return found


def _code_sizes(elf: Any) -> dict[str, int]:
    ends: dict[int, int] = {}
    for symbol in elf.get_section_by_name(".symtab").iter_symbols():
        if symbol["st_info"]["type"] == "STT_FUNC" and isinstance(section := symbol["st_shndx"], int):
            ends[section] = max(ends.get(section, 0), symbol["st_value"] + symbol["st_size"])
    return {elf.get_section(section).name.removeprefix(".text."): ends[section] for section in sorted(ends)}


def _descendants(entry: Any) -> Iterator[Any]:
    for child in entry.iter_children():
        yield child
        yield from _descendants(child)


def _owner(entry: Any, name: str) -> Any:
    """The entry that has this attribute: an inlined copy or a method's definition leaves most to another."""
    while name not in entry.attributes:
        link = next((each for each in ("DW_AT_abstract_origin", "DW_AT_specification") if each in entry.attributes), "")
        if not link:
            return None
        entry = entry.get_DIE_from_attribute(link)
    return entry


def _number(entry: Any, name: str) -> int:
    owner = _owner(entry, name)
    return owner.attributes[name].value if owner else 0


def _text(entry: Any, name: str) -> str:
    owner = _owner(entry, name)
    return os.fsdecode(owner.attributes[name].value) if owner else ""


def _layout(entry: Any) -> tuple[dtypes.DType, tuple[int, ...]]:
    """The element and shape of a variable. The components of a vector, or the bytes of a struct, are its last axis."""
    shape: list[int] = []
    while entry.tag not in ("DW_TAG_base_type", "DW_TAG_pointer_type") and (owner := _owner(entry, "DW_AT_type")):
        entry = owner.get_DIE_from_attribute("DW_AT_type")
        if entry.tag == "DW_TAG_array_type":
            shape += (_number(each, "DW_AT_count") for each in entry.iter_children())
            shape[-1] += "DW_AT_GNU_vector" in entry.attributes and shape[-1] == 3  # it has room for 4
    if entry.tag == "DW_TAG_pointer_type":
        return dtypes.uint64, tuple(shape)
    size, kind = _number(entry, "DW_AT_byte_size"), _NUMPY_KINDS.get(_number(entry, "DW_AT_encoding"))
    return (dtypes.as_dtype(np.dtype(f"{kind}{size}")), tuple(shape)) if kind else (dtypes.uint8, (*shape, size))
