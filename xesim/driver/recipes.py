"""What a program is made from, how ocloc makes it, and the binary that stands for it."""

from __future__ import annotations

import enum
import hashlib
import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from xesim.driver import archive
from xesim.hardware.arch import Arch
from xesim.visa.build import Build, build_opencl, build_spirv, compile_opencl, register_lines
from xesim.visa.spirv import MAGIC as SPIRV_MAGIC

_FORMAT = archive.Format("program binary of xesim's", 1)
_INCLUDE = re.compile(r'(?<!\S)-I\s*(?:"([^"]*)"|(\S+))')
_ONLY_FOR_LINKING = re.compile(r"-create-library|-enable-link-options")
_AR_MAGIC, _AR_HEADER_BYTES = b"!<arch>\n", 60


class Stage(enum.IntEnum):
    """OpenCL's type of a binary."""

    none = 0
    compiled = 1
    library = 2
    executable = 4


@attrs.frozen
class Recipe:
    stage: Stage = Stage.none
    sources: tuple[bytes, ...] = ()
    """OpenCL C. Once it is compiled, only findings need it."""
    modules: tuple[bytes, ...] = ()
    """SPIR-V."""
    options: str = ""
    """Those that the modules were compiled with."""
    build: Build | None = None

    def compile(self, arch: Arch, options: str) -> tuple[Recipe, str]:
        """Also gives the compiler's warnings."""
        if self.modules:
            return attrs.evolve(self, stage=Stage.compiled, options=options), ""
        module, log = compile_opencl(self.sources[0], arch, options)
        return Recipe(Stage.compiled, self.sources, (module,), _INCLUDE.sub("", options)), log

    def finish(self, arch: Arch, options: str) -> Recipe:
        if self.build:
            return self
        if self.modules:
            build = build_spirv(
                self.modules, arch, _INCLUDE.sub("", f"{self.options} {options}").strip(), "the program"
            )
        else:
            build = build_opencl(self.sources[0], arch, options)
        return Recipe(Stage.executable, self.sources, build=build)

    def as_binary(self, arch: Arch) -> bytes:
        if self.stage is Stage.none:
            return b""
        members = {f"source/{index}": each for index, each in enumerate(self.sources)}
        members |= {f"module/{index}": each for index, each in enumerate(self.modules)}
        manifest = {"arch": arch.name, "stage": self.stage.name, "options": self.options}
        archive.write(
            file := io.BytesIO(), _FORMAT, manifest, members | (archive.members_of(self.build) if self.build else {})
        )
        return file.getvalue()


def link(recipes: Sequence[Recipe], arch: Arch, options: str) -> Recipe:
    sources = tuple(each for recipe in recipes for each in recipe.sources)
    modules = tuple(each for recipe in recipes for each in recipe.modules)
    library = Recipe(Stage.library, sources, modules, " ".join(dict.fromkeys(each.options for each in recipes)))
    return library if "-create-library" in options else library.finish(arch, _ONLY_FOR_LINKING.sub("", options))


def read_binary(binary: bytes, arch: Arch) -> Recipe:
    """It may be xesim's own, SPIR-V, or one for a real GPU that has its SPIR-V in it. Others are a `ValueError`."""
    if not binary.startswith(b"PK"):
        return _find_spirv(binary)
    with archive.reading(io.BytesIO(binary), _FORMAT, "the binary") as (manifest, members):
        sources, modules = (
            tuple(members.read(name) for name in members.namelist() if name.startswith(folder))
            for folder in ("source/", "module/")
        )
        stage, built_for = Stage[manifest["stage"]], manifest["arch"]
        build = archive.build_in(members) if stage is Stage.executable else None
        recipe = Recipe(stage, sources, modules, manifest["options"], build)
    if built_for != arch.name:
        raise ValueError(f"the binary is for {built_for}, and this GPU is {arch}")
    for source in sources:
        register_lines(source)
    return recipe


def _find_spirv(binary: bytes) -> Recipe:
    """Machine code is not simulated, so a binary that was compiled ahead of time is compiled again."""
    for member in _members_of(binary):
        if member.startswith(SPIRV_MAGIC):
            return Recipe(Stage.compiled, modules=(member,))
        try:
            sections = {each.name: each.data() for each in ELFFile(io.BytesIO(member)).iter_sections()}
        except ELFError:
            continue
        if spirv := sections.get(".spv") or sections.get("SPIRV Object"):
            options = sections.get(".misc.buildOptions") or sections.get("BuildOptions") or b""
            return Recipe(Stage.compiled, modules=(spirv,), options=options.rstrip(b"\0").decode(errors="replace"))
    raise ValueError(
        "xesim runs SPIR-V and not machine code, and this binary has no SPIR-V in it. "
        "For SYCL, build with -fsycl-targets=spir64."
    )


def _members_of(binary: bytes) -> list[bytes]:
    """One for several GPUs is an archive in the format of `ar`."""
    if not binary.startswith(_AR_MAGIC):
        return [binary]
    members, start = [], len(_AR_MAGIC) + _AR_HEADER_BYTES
    while (size := binary[start - 12 : start - 2].strip()).isdigit():
        members.append(binary[start : start + int(size)])
        start += int(size) + int(size) % 2 + _AR_HEADER_BYTES
    return members


def with_includes_from(options: str, folder: str) -> str:
    """Paths count from the program's working folder, which need not be xesim's."""
    if folder == os.getcwd():
        return options
    moved = _INCLUDE.sub(lambda found: f'-I "{os.path.join(folder, found[1] or found[2] or "")}"', options)
    return f'{moved} -I "{folder}"'


def write_headers(headers: Mapping[str, bytes], parent: str) -> str:
    """Gives the folder that has them."""
    folder = Path(parent, hashlib.sha256(repr(sorted(headers.items())).encode()).hexdigest()[:12])
    for name, source in headers.items():
        if not (path := Path(os.path.normpath(folder / name))).is_relative_to(folder):
            raise ValueError(f"the header's name {name!r} leads out of the folder of headers")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source)
    return str(folder)
