"""Runs a program under `xesim exec`, and reads what both of them said."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import attrs

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs")
STORES = r"lsc_(store|atomic).*|svm_(scatter|block_st|atomic).*|oword_st|scatter.*|dword_atomic"
"""The opcodes of all that writes memory."""


@attrs.frozen
class Outcome:
    status: int
    """Of `xesim exec`. The program's own is in the report."""
    output: str
    """What the program printed."""
    errors: str = attrs.field(repr=False)
    """xesim's report as text, and the program's standard error."""
    report: dict = attrs.field(repr=False)
    """As `--json` gives it."""

    @property
    def rules(self):
        return {each["rule"] for each in self.report["findings"]}

    @property
    def verdicts(self):
        """Whether each check of one of `PROGRAMS` passed, by its name."""
        return {name: word == "ok" for word, name in re.findall(r"(ok|WRONG) (\S+)$", self.output, re.MULTILINE)}

    def __str__(self):
        return f"status {self.status}\n{self.output}\n{self.errors}"


def python(program, *checks):
    """The command for one of `PROGRAMS`."""
    return sys.executable, "-m", f"tests.apps.programs.{program}", *checks


def assert_passes(outcome, checks=()):
    """With no finding, not even a warning. If `checks` are given, they are all that ran."""
    assert (outcome.status, outcome.rules) == (0, set()), str(outcome)
    assert set(outcome.verdicts.values()) == {True}, str(outcome)
    assert not checks or set(outcome.verdicts) == set(checks)


def assert_fails(outcome, checks):
    """Each by its own comparison, and not because xesim could not run it."""
    assert outcome.verdicts == dict.fromkeys(checks, False), str(outcome)
    assert (outcome.report["program_status"], outcome.report["not_run"]) == (1, []), str(outcome)


def simulate(*command, arch="pvc", options=(), broken=None, seconds=1800):
    """`broken` is a regular expression for the opcodes that are to give wrong results."""
    xesim = ["-m", "tests.apps.breaking", broken] if broken else ["-m", "xesim"]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        arguments = [sys.executable, *xesim, "exec", "--arch", arch, "--json", report, *options, "--", *command]
        # `timeout` sends SIGTERM, on which xesim ends the program and still reports.
        done = subprocess.run(
            ["timeout", str(seconds), *map(str, arguments)],
            cwd=ROOT,
            capture_output=True,
            errors="replace",
            check=False,
        )
        assert report.exists(), done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr, json.loads(report.read_text()))
