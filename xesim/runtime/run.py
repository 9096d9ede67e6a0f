"""What a launch gives back."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from xesim.analysis.messages import Messages
from xesim.analysis.probes import Probe, probes_in
from xesim.engine.log import Log
from xesim.hardware.drawing import Drawable
from xesim.hardware.findings import Finding
from xesim.ir.program import Program

_FINDINGS_SHOWN = 10


class Run(Drawable):
    """One launch of a kernel. Its results are in the arrays that it was given."""

    def __init__(
        self, name: str, program: Program | None, log: Log, findings: list[Finding], seconds: float, *, traced: bool
    ) -> None:
        self._name, self._log = name, log
        self.program = program
        """What each thread ran. `print` it to read it. Under `debug=True` nothing is traced, and it is None."""
        self.findings = findings
        self.messages = Messages(log, traced=traced)
        self.seconds = seconds
        """How long the simulator took on this CPU, tracing included. It says nothing of a GPU."""

    @functools.cached_property
    def probes(self) -> dict[str, list[Probe]]:
        """What `probe` recorded, by name, in the order of group, thread and visit."""
        return probes_in(self._log)

    def __repr__(self) -> str:
        found = f"{len(self.findings) or 'no'} finding{'s' * (len(self.findings) != 1)}"
        head = f"<Run of {self._name}: {len(self.messages):,} messages in {self.seconds:.3g} s, {found}>"
        return "\n".join([head, format_findings(self.findings)]) if self.findings else head


def format_findings(findings: Sequence[Finding]) -> str:
    shown = [str(each) for each in sorted(findings, key=lambda each: each.severity != "error")[:_FINDINGS_SHOWN]]
    return "\n".join(shown + [f"... and {len(findings) - len(shown)} more"] * (len(findings) > len(shown)))


class KernelError(RuntimeError, Drawable):
    """A kernel broke a rule. `findings` has all that was found, and `run` is None in immediate mode."""

    def __init__(self, findings: list[Finding], run: Run | None = None) -> None:
        super().__init__(format_findings(findings))
        self.findings = findings
        self.run = run

    def __reduce__(self) -> tuple[type, tuple[list[Finding]]]:
        return type(self), (self.findings,)


def raise_on_errors(findings: list[Finding], run: Run | None = None) -> None:
    if any(each.severity == "error" for each in findings):
        raise KernelError(findings, run)


def read_only_error(name: str) -> ValueError:
    return ValueError(f"{name} is a read-only array, and the kernel stores to it; pass a writable one")
