"""A launch that is checked and traced, and running it on the simulator."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence

import attrs

from xesim.analysis.deadlocks import describe_deadlocks
from xesim.analysis.faults import findings_in
from xesim.analysis.probes import printed_text
from xesim.engine.assembly.expand import Options
from xesim.engine.execute import Interrupted, execute
from xesim.engine.grid import Grid
from xesim.engine.log import Log
from xesim.engine.memory import HostMemory
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import Array
from xesim.hardware.findings import Finding
from xesim.hardware.rules import RULES
from xesim.ir.program import Program
from xesim.lang.usm import Mirror, mirror_of
from xesim.runtime.arguments import Arguments
from xesim.runtime.options import Checks
from xesim.runtime.run import KernelError, Run, raise_on_errors, read_only_error


@attrs.frozen(eq=False, slots=False)
class Job:
    name: str
    program: Program | None
    """None under `debug=True`."""
    arguments: Arguments
    grid: Grid
    checks: Checks
    options: Options
    workers: int
    started: float
    """When `launch` was called, by `time.perf_counter`."""

    @property
    def memories(self) -> list[HostMemory]:
        return [each.memory for each in self.arguments.arrays]

    @functools.cached_property
    def written(self) -> list[int]:
        """The indices of the array arguments that a message may write."""
        if self.program is None:
            return [index for index, each in enumerate(self.memories) if each.array.flags.writeable]
        buffers = {buffer for op in self.program.messages if op.writes for buffer in op.buffers}
        return sorted(each.index for each in buffers if each.space is MemSpace.global_)

    @property
    def outputs(self) -> list[Array]:
        return [self.memories[index].array for index in self.written]

    def check_outputs(self) -> None:
        for index, array in zip(self.written, self.outputs, strict=True):
            if not array.flags.writeable:
                raise read_only_error(f"argument {self.arguments.arrays[index].name}")

    def fetch_mirrors(self) -> None:
        """Brings the contents of dpnp arguments to the host."""
        for mirror in _mirrors(each.array for each in self.memories):
            mirror.fetch()

    def send_mirrors(self) -> None:
        for mirror in _mirrors(self.outputs):
            mirror.send()

    def simulate(self) -> Run:
        """Runs the program in the host's memory."""
        refusals = self.find_refusals()
        return self.conclude(Log() if refusals else self._execute(), refusals)

    def conclude(self, log: Log, refusals: Sequence[Finding] = ()) -> Run:
        """The run that left this log. It raises as `check` says."""
        checks = self.checks
        findings = list(refusals) or (findings_in(log, checks.allow) if checks.are_on else [])
        run = Run(self.name, self.program, log, findings, time.perf_counter() - self.started, traced=self.options.trace)
        if log.deadlocks and not checks.are_on:
            warnings.warn(f"work-groups were abandoned: {describe_deadlocks(log)[0]}", RuntimeWarning, stacklevel=4)
        if refusals and not checks.are_on:
            raise KernelError(findings, run)
        if checks.check == "raise":
            raise_on_errors(findings, run)
        return run

    def find_refusals(self) -> list[Finding]:
        """Why no GPU of this kind could launch the program, if that is so."""
        program, arch = self.program, self.checks.arch
        if program is None or program.slm_bytes <= arch.slm_bytes or "slm-size" in self.checks.allow:
            return []
        last = program.buffers[-1]
        message = f"the kernel declares {program.slm_bytes:,} bytes of SLM, and {arch} has {arch.slm_bytes:,}"
        return [attrs.evolve(RULES["slm-size"].finding(message), buffer=last.name, file=last.file, line=last.line)]

    def _execute(self) -> Log:
        assert self.program is not None
        parameters = {value: self.arguments.scalars[name][1] for name, value in self.program.parameters.items()}
        try:
            log = execute(self.program, self.memories, parameters, self.grid, self.options, self.workers)
        except Interrupted as interrupt:
            sys.stdout.write(printed_text(interrupt.log))
            raise KeyboardInterrupt(*interrupt.args) from None
        sys.stdout.write(printed_text(log))
        return log


def _mirrors(arrays: Iterable[Array]) -> set[Mirror]:
    return set(filter(None, map(mirror_of, arrays)))


@contextlib.contextmanager
def restoring(arrays: Iterable[Array]) -> Iterator[None]:
    """Whatever happens inside, these arrays hold afterwards what they held before."""
    saved = [(array, array.copy()) for array in arrays]
    try:
        yield
    finally:
        for array, contents in saved:
            array[...] = contents
