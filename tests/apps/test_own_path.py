"""xesim's own path to an Intel GPU, from numba-dpex's native lowering to Intel's compiler, on the simulated GPU."""

import re
import sys

import pytest

from tests.apps.running import STORES, assert_fails, assert_passes, python, simulate
from tests.kernels.catalog import CASES

ARCHS = "pvc", "bmg"
SELFTEST = sys.executable, "-m", "xesim", "selftest", "--device", "gpu"
SOME_CHECKS = "2D load d16 2x16 vnni", "2D store d32 1x16", "DPAS bf16", "atomics int32 SLM", "named barrier"
ONLY_SOME = [word for each in SOME_CHECKS for word in ("--only", each)]
SOME_KERNELS = "copy", "gemm-fp16", "layer-norm"


def assert_all_agree(outcome, count):
    assert (outcome.status, outcome.rules) == (0, set()), str(outcome)
    assert re.search(rf"^({count}) of \1 checks agree", outcome.output, re.MULTILINE), outcome.output


@pytest.mark.parametrize("arch", ARCHS)
def test_the_selftest_agrees_and_never_passes_for_hardware(arch):
    outcome = simulate(*SELFTEST, *ONLY_SOME, arch=arch)
    assert_all_agree(outcome, len(SOME_CHECKS))
    assert f"lowering  native, with the messages that are legal on {arch}" in outcome.output
    assert "This GPU is simulated, so the results say nothing of Intel's hardware" in outcome.output
    assert "test the model of the hardware" not in outcome.output


def test_the_selftest_fails_where_an_instruction_is_broken():
    outcome = simulate(*SELFTEST, *ONLY_SOME, broken="dpas|lsc_load_block2d")
    assert outcome.status == 1
    assert re.findall(r"^WRONG: (.*)", outcome.output, re.MULTILINE) == ["2D load d16 2x16 vnni", "DPAS bf16 x bf16"]


@pytest.mark.parametrize("arch", ARCHS)
def test_library_kernels_run_on_dpnp_arrays(arch):
    assert_passes(simulate(*python("library", *SOME_KERNELS), arch=arch), SOME_KERNELS)


def test_library_kernels_fail_when_stores_are_broken():
    assert_fails(simulate(*python("library", *SOME_KERNELS), broken=STORES), SOME_KERNELS)


def test_no_time_on_the_simulated_gpu_is_shown():
    outcome = simulate(*python("timing"))
    assert outcome.status == 0, str(outcome)
    assert "The GPU of `xesim exec` is simulated" in outcome.output
    assert "(simulated by xesim) (opencl:gpu:0), native lowering: the GPU is simulated, so its times" in outcome.output
    assert "It ran on Intel" in outcome.output
    assert not re.search(r"\d (ms|GB/s)", outcome.output.partition("It ran")[2])


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHS)
def test_the_whole_selftest(arch):
    assert_all_agree(simulate(*SELFTEST, arch=arch), r"1\d\d")


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHS)
def test_the_whole_library(arch):
    assert_passes(simulate(*python("library"), arch=arch), [each.name for each in CASES])
