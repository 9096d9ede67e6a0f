"""The `%%opencl` cell magic, which builds a cell as a `Module`."""

from __future__ import annotations

import keyword
import re
import sys
from typing import Any

_USAGE = "%%opencl NAME [--arch pvc|bmg|dg2] [the compiler's options, such as -DN=64]"
_ARCH = re.compile(r"(?:^|\s)--arch(?:=|\s+)(\S+)")


def register(shell: Any) -> None:
    """`shell` is IPython's."""

    def opencl(line: str, cell: str) -> None:
        """Builds the cell as OpenCL C, and assigns the `xe.Module` to NAME, or to `module` if no name is given.

        %%opencl NAME [--arch pvc|bmg|dg2] [the compiler's options, such as -DN=64]
        """
        _build_cell(line, cell, shell.user_ns)

    shell.register_magic_function(opencl, "cell")


def register_if_in_ipython() -> None:
    if (ipython := sys.modules.get("IPython")) and (shell := ipython.get_ipython()):
        register(shell)


def _build_cell(line: str, cell: str, namespace: dict[str, Any]) -> None:
    from IPython.core.error import UsageError

    from xesim.runtime.compiled.module import Module
    from xesim.visa.errors import CompileError

    archs, line = _ARCH.findall(line), _ARCH.sub("", line).strip()
    name, options = ("module", line) if line[:1] in ("", "-") else [*line.split(maxsplit=1), ""][:2]
    if not name.isidentifier() or keyword.iskeyword(name):
        raise UsageError(f"{name!r} cannot be the name of a variable. Write {_USAGE}")
    namespace.pop(name, None)  # else a later cell would run the old kernels, after an edit that does not compile
    try:
        # The cell's first line is the magic's, and its lines keep the numbers that the notebook shows.
        module = Module.from_opencl(f"\n{cell}", archs[-1] if archs else "pvc", options)
    except CompileError as error:
        raise UsageError(f"the cell does not compile\n{error}") from None
    if module.log:
        print(module.log, file=sys.stderr)
    namespace[name] = module
