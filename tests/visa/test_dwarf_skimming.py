"""Skimming keeps its place among debug entries, on a unit that is written out here."""

import io
import struct

from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from xesim.visa.dwarf_skimming import functions_with_code

COMPILE_UNIT, SUBPROGRAM = 0x11, 0x2E
NAME, LOW_PC, ACCESSIBILITY = 0x03, 0x11, 0x32
ADDRESS, STRING, BYTE = 0x01, 0x08, 0x0B


def unit_of(abbreviations, entries):
    table = b"".join(bytes([code, *each, 0, 0]) for code, each in enumerate(abbreviations, 1)) + b"\0"
    header = struct.pack("<IHIB", 7 + len(entries), 4, 0, 8)
    given = {"debug_info_sec": header + entries, "debug_abbrev_sec": table}
    sections = dict.fromkeys(name for name in DWARFInfo.__init__.__code__.co_varnames if name.endswith("_sec"))
    sections |= {name: DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0) for name, data in given.items()}
    return next(DWARFInfo(DwarfConfig(True, "x64", 8), **sections).iter_CUs())


def test_an_entry_may_have_an_attribute_twice():
    """Intel's compiler gives some methods their accessibility so."""
    abbreviations = [
        [COMPILE_UNIT, True],
        [SUBPROGRAM, False, NAME, STRING, ACCESSIBILITY, BYTE, ACCESSIBILITY, BYTE],
        [SUBPROGRAM, False, NAME, STRING, LOW_PC, ADDRESS],
    ]
    unit = unit_of(abbreviations, b"\1" + b"\2declared\0\1\1" + b"\3defined\0" + bytes(8) + b"\0")
    assert [each.attributes["DW_AT_name"].value for each in functions_with_code(unit)] == [b"defined"]
