"""Compiles SPIR-V to Xe assembly with Intel's offline compiler, which needs no GPU."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from xesim.device.errors import DeviceError
from xesim.hardware.arch import Arch

_VARIABLE = "XESIM_OCLOC"
_NO_KERNEL = "Intel_Symbol_Table_Void_Program"
"""An empty kernel that the compiler adds to hold tables."""
_ADVICE = (
    f"Put a recent one on the path, or name it in {_VARIABLE}. On Debian and Ubuntu the package is intel-ocloc; "
    "tests/device/get-ocloc.sh in xesim's folder unpacks the newest without installing it."
)


class Compiled(NamedTuple):
    text: str
    registers: int
    spill_bytes: int
    private_bytes: int


def find() -> str:
    named = os.environ.get(_VARIABLE)
    if path := shutil.which(named or "ocloc"):
        return os.path.abspath(path)
    cause = f"{_VARIABLE} is {named!r}, which is no program" if named else "there is none on the path"
    raise DeviceError(f"disassembling needs Intel's ocloc, and {cause}. {_ADVICE}")


def compile_kernel(program: str, binary: bytes, arch: Arch, options: str) -> Compiled:
    """`program` is the path of ocloc."""
    with tempfile.TemporaryDirectory(prefix="xesim-") as name:
        folder = Path(name)
        (folder / "kernel.spv").write_bytes(binary)
        output = "-output", "kernel", "-output_no_suffix"
        _run(program, folder, arch, "compile", "-spirv_input", "-file", "kernel.spv", "-options", options, *output)
        _run(program, folder, arch, "disasm", "-file", "kernel.bin", "-dump", "parts")
        listings = [each for each in folder.glob("parts/.text.*.asm") if _NO_KERNEL not in each.name]
        if len(listings) != 1:
            raise DeviceError(
                f"{program} gave no assembly for {arch}; it is too old, or lacks its library libiga. {_ADVICE}"
            )
        # The description that a driver reads. It leaves out the sizes that are zero.
        kernels = (folder / "parts/.ze_info").read_text().split("\n  - name:")[1:]
        facts = dict(re.findall(r"(\w+): +(\d+)\n", next(each for each in kernels if _NO_KERNEL not in each)))
        sizes = (int(facts.get(each, 0)) for each in ("spill_size", "private_size"))
        return Compiled(listings[0].read_text(), int(facts["grf_count"]), *sizes)


def _run(program: str, folder: Path, arch: Arch, command: str, *arguments: str) -> None:
    words = program, command, "-device", arch.name, *arguments
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        said = re.sub(r"\n+", "\n", done.stdout + done.stderr).strip()
        raise DeviceError(f"{program} {command} failed for {arch}, with status {done.returncode}:\n{said}")
