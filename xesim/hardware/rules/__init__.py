"""The rule table: every id that a finding can carry."""

from __future__ import annotations

import difflib
from typing import Any

from xesim.hardware.arch import Arch
from xesim.hardware.findings import Finding
from xesim.hardware.rules import allocations, barriers, block_2d, dpas, execution, messages, xetla
from xesim.hardware.rules.rule import Breach, Rule

__all__ = ["RULES", "SECTIONS", "Breach", "Rule", "findings_on", "get_rule"]

SECTIONS: dict[str, tuple[Rule, ...]] = {
    "Bounds, undefined values and registers": execution.RULES,
    "Races, barriers and progress": barriers.RULES,
    "2D block messages": block_2d.RULES,
    "1D block, lane and atomic messages": messages.RULES,
    "DPAS": dpas.RULES,
    "A whole program, under `xesim exec`": allocations.RULES,
    "Where XeTLA departs from the plain meaning": xetla.RULES,
}
RULES: dict[str, Rule] = {rule.id: rule for section in SECTIONS.values() for rule in section}


def get_rule(rule_id: str) -> Rule:
    """The rule with this id."""
    if rule_id not in RULES:
        close = difflib.get_close_matches(str(rule_id), RULES, n=1)
        raise ValueError(f"there is no rule {rule_id!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    return RULES[rule_id]


def findings_on(arch: Arch, breaches: list[Breach], **where: Any) -> list[Finding]:
    """The findings for those breaches whose rules hold on this GPU."""
    return [RULES[each.rule].finding(*each[1:], **where) for each in breaches if arch.name in RULES[each.rule].archs]
