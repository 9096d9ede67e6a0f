"""The examples in the wheel of sycl-tla, Intel's CUTLASS, as they are."""

import functools
import re

import attrs
import pytest

from tests.apps.running import STORES, simulate

EXTENSIONS = "split_barrier", "2d_block_io", "subgroup_matrix_multiply_accumulate"
FLAGS = (
    *("-std=c++17", "-O2", "-Xarch_host", "-O0", "-w", "-fp-model=precise", "-fno-sycl-instrument-device-code"),
    *("-DNDEBUG", "-DCUTLASS_ENABLE_SYCL", "-DSYCL_INTEL_TARGET"),
    *("-Xspirv-translator", "-spirv-ext=" + ",".join(f"+SPV_INTEL_{each}" for each in EXTENSIONS)),
)
RAGGED = "--m=72 --n=80 --k=96"


@attrs.frozen
class Example:
    name: str
    """Of its source file."""
    arguments: str = RAGGED
    needs: str = "dpas"
    """The opcodes without which its check must fail."""

    def __str__(self):
        return self.name


EXAMPLES = [
    Example("00_bmg_gemm"),
    Example("00_bmg_gemm_padded", "--m=72 --n=80 --k=94"),
    Example("01_bmg_gemm_with_collective_builder"),
    Example("02_bmg_gemm_bf16_s8_bf16", "--m=72 --n=128 --k=256"),
    # It shares out tiles only if there are more than the GPU's 20 cores.
    Example("03_bmg_gemm_streamk", "--m=32 --n=32 --k=512 --l=23"),
    Example("03_bmg_gemm_streamk", "--m=528 --n=32 --k=256 --splitk --splits=2"),
    Example("04_bmg_grouped_gemm", f"{RAGGED} --groups=3"),
    Example("05_bmg_gemm_with_epilogue_gelu"),
    Example("05_bmg_gemm_with_epilogue_lincombdeeltact"),
    Example("08_bmg_gemm_f8"),
    Example("08_bmg_gemm_f8_scaling", "--m=72 --n=128 --k=256"),
    Example("09_bmg_grouped_gemm_f8", f"{RAGGED} --groups=3"),
    Example("13_bmg_gemm_bias"),
    Example("tiled_copy_sycl", "", STORES),
    Example("tiled_copy_if_sycl", "", STORES),
    Example("xe_gemm_slm", "--m=128 --n=128 --k=128"),
    Example("xe_gemm_subgroup_specialization_slm", "--m=128 --n=128 --k=128"),
    Example("xe_two_gemm_fusion", "--m=64 --n=64 --k=32"),
]
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=str)


@pytest.fixture(scope="module")
def run(icpx, sycl_tla_wheels):
    root = sycl_tla_wheels / "cutlass_library/source"
    folders = root / "include", root / "tools/util/include", root / "examples/common", sycl_tla_wheels / "include"

    @functools.cache
    def run(example, broken=None):
        (source,) = (each for each in root.glob(f"examples/**/{example.name}.cpp") if each.parent.name != "legacy")
        program = icpx(source, *FLAGS, *(f"-I{each}" for each in folders))
        return simulate(program, *example.arguments.split(), "--iterations=0", arch="bmg", broken=broken)

    return run


def verdicts(outcome):
    """Whether its own checks passed."""
    words = re.findall(r"\b(passed|success|failed|aborting)\b", (outcome.output + outcome.errors).lower())
    return {each in ("passed", "success") for each in words}


@each_example
def test_it_passes_its_own_check_with_no_finding(example, run):
    outcome = run(example)
    assert (verdicts(outcome), outcome.status, outcome.rules) == ({True}, 0, set()), outcome


@each_example
def test_it_fails_its_own_check_when_an_instruction_is_broken(example, run):
    outcome = run(example, example.needs)
    assert (verdicts(outcome), outcome.report["not_run"]) == ({False}, []), outcome


@pytest.mark.parametrize("example", [each for each in EXAMPLES if "streamk" in each.name], ids=str)
def test_stream_k_hands_sums_over_between_work_groups(example, run):
    (launch,) = (each for each in run(example).report["launches"] if "GemmUniversal" in each["kernel"])
    assert launch["global_size"][0] > launch["local_size"][0]
    assert launch["messages"]["atomic_iadd"]


def test_the_reference_of_the_fused_gemms_overruns_a_matrix_that_is_not_square(run):
    """It reads n rows of A, which has m."""
    outcome = run(Example("xe_two_gemm_fusion", "--m=40 --n=64 --k=32"))
    (finding,) = outcome.report["findings"]
    assert finding["rule"] == "global-out-of-bounds"
    assert "Verify" in finding["kernels"][0]


@pytest.mark.parametrize("name", ["sgemm_1_sycl", "sgemm_2_sycl"])
def test_a_tutorial_with_no_check_of_its_own_has_no_finding(name, run):
    outcome = run(Example(name, "128 128 16 N T"))
    assert (outcome.status, outcome.rules) == (0, set()), outcome


def test_the_split_epilogue_fetches_an_output_that_it_never_wrote(run):
    outcome = run(Example("05_bmg_gemm_with_epilogue_splitk", "--m=64 --n=192 --k=64 --num-head=1"))
    assert (verdicts(outcome), outcome.rules) == ({True}, {"copy-uninitialized"})


def test_the_top_k_example_has_rows_too_short_for_2d_blocks(run):
    outcome = run(Example("05_bmg_gemm_with_topk_and_softmax", ""))
    assert (verdicts(outcome), outcome.rules) == ({True}, {"block2d-width-min", "block2d-pitch-min"})


def test_the_padded_example_compares_padding_that_nothing_wrote(run):
    (finding,) = run(Example("00_bmg_gemm_padded", "--m=71 --n=80 --k=94")).report["findings"]
    assert finding["rule"] == "global-uninitialized-read"
    assert "BlockCompareEqual" in finding["kernels"][0]


def test_the_random_fill_of_one_scale_launches_no_work_group(run):
    outcome = run(Example("02_bmg_gemm_f16_s8_f16_tensorwise", "--m=72 --n=128 --k=256"))
    assert outcome.rules == {"global-uninitialized-read", "copy-uninitialized"}


def test_the_softmax_epilogue_reuses_slm_with_no_barrier(run):
    outcome = run(Example("05_bmg_gemm_with_epilogue_softmax", "--m=64 --n=512 --k=64"))
    assert (outcome.rules, outcome.report["not_run"]) == ({"slm-race"}, []), outcome


def test_the_random_fill_of_int4_has_two_work_items_update_each_byte(run):
    outcome = run(Example("02_bmg_gemm_f16_u4_f16", "--m=32 --n=64 --k=1024"))
    assert (verdicts(outcome), outcome.rules) == ({True}, {"scatter-duplicate-address", "global-uninitialized-read"})
    assert all("RandomUniformFunc" in kernel for each in outcome.report["findings"] for kernel in each["kernels"])
