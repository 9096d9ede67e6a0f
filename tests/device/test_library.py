"""Every library kernel and fused kind agrees with the simulator, and has no fp64 in it."""

import pytest

import xesim as xe
from tests.kernels.catalog import CASES


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_the_simulator(case, device, uses_fp64):
    call = case.make()
    result = xe.cross_check(call.function, *call.args, device=device, **call.kwargs)
    assert result, result
    assert sum(each.identical + each.rounded for each in result.outputs) >= sum(
        each.size for each in call.outputs.values()
    )
    # The portable DPAS adds in the simulator's order, so it needs none of the tolerance that it is given.
    assert result.lowering == "native" or all(
        not each.rounded for each in result.outputs if each.causes == ("DPAS",)
    ), result
    for run in result.runs:
        assert not uses_fp64(run.program)


@pytest.mark.parametrize("name", ["gemm-fp16", "gemm-slm"])
def test_programs_for_dg2_have_dpas_of_eight_columns(name, exact):
    call = next(case for case in CASES if case.name == name).make()
    exact(call.function, *call.args, arch="dg2", **call.kwargs)


def test_scaled_dpas_of_fp4_agrees_with_the_simulator(device):
    call = next(case for case in CASES if case.name == "gemm-mx").make()
    result = xe.cross_check(call.function, *call.args, device=device, arch="cri")
    assert result, result
    assert sum(each.identical + each.rounded for each in result.outputs) == call.outputs["out"].size
