"""The rule table: every id that a finding can carry."""

from __future__ import annotations

import difflib

from xesim.hardware.rules import execution, xetla
from xesim.hardware.rules.rule import Rule

__all__ = ["RULES", "Rule", "get_rule"]

RULES: dict[str, Rule] = {rule.id: rule for section in (execution, xetla) for rule in section.RULES}


def get_rule(rule_id: str) -> Rule:
    """The rule with this id."""
    if rule_id not in RULES:
        close = difflib.get_close_matches(str(rule_id), RULES, n=1)
        raise ValueError(f"there is no rule {rule_id!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    return RULES[rule_id]
