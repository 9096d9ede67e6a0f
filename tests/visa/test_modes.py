"""The rounding mode follows the kernel's branches, not the order of its text."""

import numpy as np
import pytest

import xesim as xe
from tests.visa.running import declare, run

UPWARD = "xor (M1_NM, 1) %cr0(0,0)<1> %cr0(0,0)<0;1,0> 0x10:ud"
CONVERT = """
mov (M1_NM, 1) X(0,0)<1> 0x1000001:ud
mov (M1_NM, 1) F(0,0)<1> X(0,0)<0;1,0>
lsc_store.ugm (M1_NM, 1) flat[OUT]:a64 F:d32t"""


def converted(body):
    out = np.zeros(1, np.float32)
    start = "cmp.eq (M1_NM, 16) P ID(0,0)<0;1,0> 0:uw\n(P) goto (M1, 1) other\n"
    run(declare(X="ud1", F="f16", P="p16"), start + body, {"OUT": out})
    return int(out[0])


def test_a_mode_that_another_arm_sets_does_not_apply():
    assert converted(f"{UPWARD}\n{CONVERT}\nret (M1, 1)\nother:\n{CONVERT}") == 0x1000000
    assert converted(f"{CONVERT}\nret (M1, 1)\nother:\n{UPWARD}\n{CONVERT}") == 0x1000002


def test_paths_that_meet_with_different_modes_are_refused():
    with pytest.raises(xe.NotModelledError, match="depends on the path"):
        converted(f"{UPWARD}\nother:\n{CONVERT}")
