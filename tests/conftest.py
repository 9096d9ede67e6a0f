"""What every test folder shares: repeatable Hypothesis, and both ways to run a kernel."""

import functools

import hypothesis
import pytest

import xesim as xe

hypothesis.settings.register_profile(
    "xesim", derandomize=True, deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("xesim")


@pytest.fixture(params=[False, True], ids=["traced", "debug"])
def launch(request):
    """`xe.launch`, once traced and once under `debug=True`."""
    return functools.partial(xe.launch, debug=request.param)
