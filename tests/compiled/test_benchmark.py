"""The kernels that are timed against Oclgrind are right and clean, and a wrong result is not timed."""

import pytest

from benchmarks import opencl
from benchmarks.opencl import problems

SMALL = [
    problems.copy(1024),
    problems.layer_norm(3, 700),
    problems.gemm(48),
    problems.reduction(1024),
    problems.histogram(5000, 3),
]


@pytest.fixture(scope="module")
def module():
    return opencl.build()


@pytest.mark.parametrize("problem", SMALL, ids=lambda each: each.name)
def test_only_a_launch_that_agrees_with_numpy_is_timed(module, problem):
    assert len(opencl.time_launches(module, problem, 0)) == 2
    wrong = problem.expected.copy()
    wrong.flat[-1] += 1
    with pytest.raises(AssertionError, match="does not agree with numpy"):
        opencl.time_launches(module, problem._replace(expected=wrong), 0)
