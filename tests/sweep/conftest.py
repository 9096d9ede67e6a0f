"""Sweeps here show no progress bar unless they ask for one."""

import functools

import pytest

import xesim as xe


@pytest.fixture
def sweep():
    return functools.partial(xe.sweep, progress=False)
