"""The pages on the library say what is so."""

import operator
import pathlib
import re

import xesim as xe

DOCS = pathlib.Path(__file__).parents[2] / "docs"


def test_every_name_that_xetlas_leads_to_exists():
    names = re.findall(r"`(?:xe\.|(?=kernels\.))(\w[\w.]*)", (DOCS / "xetla.md").read_text(encoding="utf-8"))
    assert all(operator.attrgetter(*names)(xe))
