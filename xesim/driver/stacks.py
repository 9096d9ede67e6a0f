"""Finds the user's own line in a stack of the program's host code, if that has debug information."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from xesim.driver.tasks import mappings_of
from xesim.hardware.findings import Party
from xesim.visa.libraries import Owner, owner_of

_RUNTIMES = re.compile(r"lib(xesim|OpenCL|sycl|ur_|pi_|c[.-]|pthread|stdc\+\+|ffi|python)|python|ld-|_ctypes")
_LINE = re.compile(r"^(/.*):([1-9]\d*)", re.MULTILINE)


def find_line(pid: int, stack: Sequence[int]) -> Party | None:
    """The process must still be running. A stack has the addresses that its calls return to."""
    mappings = mappings_of(pid)
    for address in stack:
        mapping = next((each for each in mappings if each.start <= address < each.end), None)
        if mapping and mapping.file.startswith("/") and not _RUNTIMES.match(os.path.basename(mapping.file)):
            lines = _lines_at(mapping.file, address - 1 - mapping.start + mapping.offset)
            if own := [each for each in lines if owner_of(each.file) is Owner.user]:
                return own[0]
    return None


@functools.lru_cache(maxsize=1024)
def _lines_at(file: str, offset: int) -> list[Party]:
    """Of the inlined calls there, innermost first."""
    try:
        with open(file, "rb") as stream:
            elf = ELFFile(stream)
            has_lines = elf.get_section_by_name(".debug_line") is not None
            segments = [each.header for each in elf.iter_segments("PT_LOAD")]
    except (OSError, ELFError):
        return []
    shifts = [each.p_vaddr - each.p_offset for each in segments if 0 <= offset - each.p_offset < each.p_filesz]
    if not (has_lines and shifts and shutil.which("addr2line")):
        return []
    said = subprocess.run(["addr2line", "-i", "-e", file, hex(offset + shifts[0])], capture_output=True, check=False)
    return [Party(os.path.normpath(path), int(line)) for path, line in _LINE.findall(os.fsdecode(said.stdout))]
