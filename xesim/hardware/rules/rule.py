"""One row of the rule table."""

from __future__ import annotations

from typing import Any, NamedTuple

import attrs

from xesim.hardware.arch import ARCHS
from xesim.hardware.findings import Finding, Severity


@attrs.frozen
class Rule:
    """Something that a kernel must not do."""

    id: str
    condition: str
    """What must hold."""
    hint: str
    """What to do when it does not."""
    source: str
    severity: Severity = "error"
    archs: tuple[str, ...] = tuple(ARCHS)
    """Where it can be broken."""
    mendable: bool = False
    """Whether `mend=` can repair this defect of XeTLA."""
    refused: bool = False
    """Whether breaking it is a `ConfigError`, because XeTLA would not compile it, and not a finding."""
    explains: tuple[str, ...] = ()
    """Rules whose findings at the same line are only consequences of this one's."""
    compiled_hint: str = ""
    """What to do in OpenCL C, SYCL or ESIMD, if `hint` is only for Python."""

    def finding(self, message: str, hint: str = "", severity: Severity | None = None, **where: Any) -> Finding:
        """A finding of this rule, with the rule's own hint unless a more exact one is given."""
        return Finding(
            rule=self.id, severity=severity or self.severity, message=message, hint=hint or self.hint, **where
        )


class Breach(NamedTuple):
    """How one message breaks a rule, before it is known where."""

    rule: str
    message: str
    hint: str = ""
    severity: Severity | None = None
