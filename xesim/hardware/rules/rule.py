"""One row of the rule table."""

from __future__ import annotations

from typing import Any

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
    mendable: bool = False
    """Whether `mend=` can repair this defect of XeTLA."""

    def finding(self, message: str, hint: str = "", **where: Any) -> Finding:
        """A finding of this rule, with the rule's own hint unless a more exact one is given."""
        return Finding(rule=self.id, severity=self.severity, message=message, hint=hint or self.hint, **where)
