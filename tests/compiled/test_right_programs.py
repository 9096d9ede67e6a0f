"""Right programs give numpy's results and no finding.

Each runs on one of the targets, to spare the compiler's time. With XESIM_EVERY_TARGET=1 each runs on all.
"""

import functools
import itertools
import os

import pytest

import xesim as xe
from tests.compiled.right import PROGRAMS, atomics, collectives, extensions, layouts, pointers, unwritten  # noqa: F401

TARGETS = list(itertools.product(("pvc", "bmg", "dg2", "ptl", "cri"), ("", "-cl-opt-disable")))
CASES = [
    (program, target)
    for turn, target in enumerate(TARGETS)
    for at, program in enumerate(PROGRAMS)
    if os.environ.get("XESIM_EVERY_TARGET") or at % len(TARGETS) == turn
]


@functools.cache
def build(target):
    source = "\n".join(program.source for program, other in CASES if other == target)
    return xe.Module.from_opencl(source, arch=target[0], options=f"-cl-std=CL3.0 {target[1]}")


@pytest.mark.parametrize(("program", "target"), CASES, ids=[f"{each.name}-{''.join(on)}" for each, on in CASES])
def test_a_right_program_is_right_and_clean(program, target):
    def run(*arguments, size, local=None):
        sizes = {"global_size": size, "local_size": local or size}
        done = xe.launch(build(target)[program.name], *arguments, **sizes, check="report")
        assert not done.findings, str(done)

    program.check(run)
