"""Times other tools on the copy, layer norm and GEMM of `workloads`, each tool in a process of its own."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

_PIP = 'pip install ".[peers]"'
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Timing(NamedTuple):
    seconds: float
    """CPU time of a launch on one thread, at full size."""
    scale: int
    """It ran on one row in this many, and its time was multiplied by it. 1 is the full size."""
    tiling: str
    """That of the fastest kernel that was tried."""


class Peer(NamedTuple):
    name: str
    checks: str
    version: str | None
    """None if it is not installed."""
    install: str
    timings: dict[str, Timing]
    """Of "copy", "layer_norm" and "gemm". Empty if it is not installed."""


class Tool(NamedTuple):
    name: str
    checks: str
    script: str
    imports: tuple[str, ...]
    install: str = _PIP
    settings: tuple[tuple[str, str], ...] = ()
    """Environment variables."""
    wrapper: tuple[str, ...] = ()
    """The command that Python runs under."""

    @property
    def is_installed(self) -> bool:
        return all([*map(importlib.util.find_spec, self.imports), *map(shutil.which, self.wrapper[:1])])

    def run(self, module: str) -> list[dict[str, Any]]:
        """The lines of JSON that a module prints under it. Raises if that fails, as for a wrong result."""
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [*self.wrapper, sys.executable, "-m", module],
                cwd=Path(__file__).parents[2],
                env=os.environ | _ONE_THREAD | {name: value.format(folder=folder) for name, value in self.settings},
                capture_output=True,
                text=True,
            )
        if done.returncode:
            raise RuntimeError(f"{self.name} failed:\n{done.stderr}")
        return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]

    def measure(self) -> Peer:
        if not self.is_installed:
            return Peer(self.name, self.checks, None, self.install, {})
        lines = self.run(f"{__name__}.{self.script}")
        timings = {line["kernel"]: Timing(*(line[field] for field in Timing._fields)) for line in lines}
        return Peer(self.name, self.checks, lines[0]["version"], self.install, timings)


WARP = Tool("Warp", "none", "warp_tiles", ("warp",))
TRITON = Tool(
    "Triton's interpreter", "none", "triton_interpreter", ("triton", "torch"), settings=(("TRITON_INTERPRET", "1"),)
)
OCLGRIND = Tool(
    "Oclgrind",
    "bounds, races",
    "oclgrind",
    ("pyopencl",),
    install=f"apt-get install oclgrind; {_PIP}",
    settings=(("OCLGRIND_LOG", "{folder}/log"),),
    wrapper=("oclgrind", "--data-races", "--num-threads", "1"),
)


def measure() -> list[Peer]:
    """About a minute, if all are installed."""
    return [each.measure() for each in (WARP, TRITON, OCLGRIND)]
