"""Runs the command line in this process."""

from typing import NamedTuple

import pytest

from xesim.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def xesim(capsys, monkeypatch, tmp_path):
    """Calls the command in an empty folder. Words are split at spaces, except those in a list."""
    monkeypatch.chdir(tmp_path)

    def call(line, whole_words=()):
        try:
            status = main([*line.split(), *whole_words])
        except SystemExit as leaving:
            status = leaving.code
        return Outcome(status, *capsys.readouterr())

    return call
