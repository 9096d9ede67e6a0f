"""What holds for every library kernel."""

import pathlib
import re

import numpy as np
import pytest

import xesim as xe
from tests.kernels.catalog import CASES
from tests.kernels.data import assert_clean
from xesim import kernels


def outputs_of(case, **options):
    call = case.make()
    assert_clean(call(**options))
    return {name: array.tobytes() for name, array in call.outputs.items()}


@pytest.mark.parametrize(("case", "arch"), [(case, arch) for case in CASES for arch in case.archs], ids=str)
def test_it_writes_all_its_outputs_without_a_finding(case, arch):
    call = case.make()
    run = call(arch=arch)
    assert_clean(run)
    if arch == "bmg":  # the later GPUs get the same messages, but for cri's products of fp8 and fp4
        assert not any(run.portability()[each] for each in ("lnl", "ptl", "cri"))
    assert all(np.isfinite(array.astype(float)).all() for array in call.outputs.values())


@pytest.mark.parametrize("case", CASES, ids=str)
def test_debug_and_other_schedules_give_the_same_bits(case):
    expected = outputs_of(case)
    assert outputs_of(case, debug=True) == expected
    if case.name != "gemm-split-k":  # the order of float atomics is the schedule's
        assert outputs_of(case, schedule=3) == expected


def test_every_host_function_has_a_case_and_a_reference():
    referenced = {name.removesuffix("_reference") for name in kernels.__all__ if name.endswith("_reference")}
    assert {case.make().function.__name__ for case in CASES} == referenced | {"copy"}


def test_the_library_uses_only_public_names():
    source = "\n".join(path.read_text(encoding="utf-8") for path in pathlib.Path(kernels.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"^ *((?:from|import) xesim.*)", source, re.M)) == {"import xesim as xe"}
    assert set(re.findall(r"\bxe\.(\w+)", source)) <= set(xe.__all__)
