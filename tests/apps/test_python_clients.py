"""Others' Python libraries on the simulated GPU, against numpy."""

import pytest

from tests.apps.running import STORES, assert_fails, assert_passes, python, simulate

DPNP = "element_wise", "reductions", "sorts"
PYOPENCL = "arrays", "reductions", "scans"


def assert_passes_but_for_the_scans_race(outcome):
    """pyopencl's scan reads what another work-item stored, after a barrier that fences only local memory."""
    assert set(outcome.verdicts.values()) == {True}, str(outcome)
    found = {(each["rule"], each["buffer"], *each["kernels"]) for each in outcome.report["findings"]}
    assert found == {("global-race", "psc_partial_scan_buffer", "scan_lev1")}, outcome.errors


def test_dpnp():
    assert_passes(simulate(*python("with_dpnp", *DPNP), arch="bmg"), DPNP)
    assert_fails(simulate(*python("with_dpnp", *DPNP), arch="bmg", broken=STORES), DPNP)


def test_pyopencl():
    outcome = simulate(*python("with_pyopencl", *PYOPENCL))
    assert_passes_but_for_the_scans_race(outcome)
    assert "reads psc_partial_scan_buffer[4999]" in outcome.errors
    assert "Add CLK_GLOBAL_MEM_FENCE" in outcome.errors
    assert_fails(simulate(*python("with_pyopencl", *PYOPENCL), broken=STORES), PYOPENCL)


@pytest.mark.slow
def test_more_of_dpnp():
    assert_passes(simulate(*python("with_dpnp"), arch="bmg"))


@pytest.mark.slow
def test_more_of_pyopencl():
    assert_passes_but_for_the_scans_race(simulate(*python("with_pyopencl")))


@pytest.mark.slow
def test_numba_dpex():
    checks = "kernels", "parallel_loops"
    assert_passes(simulate(*python("with_numba_dpex")), checks)
    assert_fails(simulate(*python("with_numba_dpex"), broken=STORES), checks)
