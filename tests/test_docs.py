"""Every ```python block of the README and the docs runs, in order, with one namespace for each page."""

import importlib.util
import pathlib
import re

import pytest

from tests.sources import execute

ROOT = pathlib.Path(__file__).parent.parent


def examples(page):
    return re.findall(r"^( *)```python\n(.*?)^\1```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if examples(page)]


@pytest.mark.filterwarnings("ignore::xesim.FindingWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if page.name == "devices.md" and not importlib.util.find_spec("numba_dpex"):
        pytest.skip("these examples need the dpex extra")
    monkeypatch.chdir(tmp_path)
    namespace = None
    for _, text in examples(page):
        namespace = execute(tmp_path, text, namespace)
