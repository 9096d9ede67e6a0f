"""These tests run programs under `xesim exec`, which needs Intel's offline compiler."""

import pytest

from tests.compiled.conftest import real_ocloc  # noqa: F401 (every test uses it)
from tests.driver.running import python
from tests.tools.conftest import Outcome
from xesim.cli.main import main


@pytest.fixture
def execute(capfd, monkeypatch, tmp_path):
    """Runs `xesim exec` in this process, in an empty folder. The program is among the words, or plays the scenes."""
    monkeypatch.chdir(tmp_path)

    def call(*words, scenes=None):
        program = [] if scenes is None else ["--", *python("scenes", *scenes.split())]
        try:
            status = main(["exec", *words, *program])
        except SystemExit as leaving:
            status = leaving.code
        return Outcome(status, *capfd.readouterr())

    return call
