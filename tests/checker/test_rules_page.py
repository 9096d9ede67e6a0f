import pathlib

from xesim.hardware.rules import RULES
from xesim.hardware.rules.page import page


def test_the_page_is_made_from_the_table():
    assert (pathlib.Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8") == page()


def test_rules_explain_only_rules():
    assert {other for rule in RULES.values() for other in rule.explains} <= RULES.keys()
