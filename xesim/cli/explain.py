"""`xesim explain`: what a rule asks, and where that is written."""

from __future__ import annotations

import argparse
import re
import textwrap

from xesim.cli.options import AddParser, Status
from xesim.hardware.rules import RULES, Rule, get_rule

_COLUMNS = 100


def register(add_parser: AddParser) -> None:
    parser = add_parser("explain", help="say what a rule asks, or list the rules")
    parser.add_argument("rule", nargs="?", help="an id such as slm-race, or a part of one such as pitch")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    given = arguments.rule or ""
    pasted = re.search(r"\[([^\]]+)\]", given)  # as a finding begins: error[slm-race]
    wanted = (pasted[1] if pasted else given).strip().lower().replace("_", "-")
    rules = [RULES[wanted]] if wanted in RULES else [rule for rule in RULES.values() if wanted in rule.id]
    if len(rules) > 1:
        width = max(len(rule.id) for rule in rules)
        print("\n".join(f"{rule.id:{width}}  {rule.severity:7}  {rule.condition}" for rule in rules))
    else:
        print(_describe(rules[0] if rules else get_rule(wanted)))
    return Status.ok


def _describe(rule: Rule) -> str:
    rows = {
        "Rule": rule.condition,
        "If broken": rule.hint,
        "If compiled": rule.compiled_hint,
        "GPUs": ", ".join(rule.archs),
        "Source": rule.source,
        "To accept": f'xe.launch(..., allow=["{rule.id}"])',
    }
    if rule.mendable:
        rows["To confirm"] = f'xe.launch(..., mend=["{rule.id}"]) runs as if XeTLA were right'
    paragraphs = (
        textwrap.fill(
            text, _COLUMNS, initial_indent=f"  {label:12}", subsequent_indent=" " * 14, break_on_hyphens=False
        )
        for label, text in rows.items()
        if text
    )
    return "\n".join([f"{rule.severity}[{rule.id}]", *paragraphs])
