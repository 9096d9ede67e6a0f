"""OpenCL's calls, as pyopencl makes them. One run of `programs/calls.py` makes all the checks."""

import re

import pytest

from tests.apps.running import simulate
from tests.driver.running import functions_in, python
from xesim.driver.api.calls import is_answered
from xesim.driver.api.entry_points import ENTRY_POINTS


@pytest.fixture(scope="module")
def outcome():
    return simulate(*python("calls"), seconds=300)


@pytest.mark.parametrize("check", functions_in("calls", "check_"))
def test_the_check_passes(outcome, check):
    assert outcome.verdicts.get(check), outcome.output.partition(f"WRONG {check}")[2] or str(outcome)


def test_right_calls_give_no_finding(outcome):
    assert (outcome.status, outcome.report["findings"], outcome.report["not_run"]) == (0, [], [])


def test_printf_comes_in_its_place_in_the_programs_output(outcome):
    assert "hello 42\nok check_a_kernel_prints" in outcome.output


def test_a_refusal_is_named_once(outcome):
    assert outcome.errors.count("returned CL_INVALID_OPERATION: xesim does not model images") == 1
    assert "increment was given groups of 48, which do not divide its 64 work-items" in outcome.errors
    assert "no answer to query" not in outcome.errors


def test_the_summary_disowns_the_programs_timings(outcome):
    assert "simulated, so any times or rates that the program printed mean nothing" in outcome.errors.splitlines()[-1]


def test_every_entry_point_but_those_of_windows_is_answered():
    assert [each for each in ENTRY_POINTS if not (is_answered(each) or re.search("D3D|DX9", each))] == []
