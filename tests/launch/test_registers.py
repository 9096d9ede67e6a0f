"""`registers=`, and the budget, the threads and the residency that follow it."""

import numpy as np
import pytest

import xesim as xe

# From calculateNumThreadsPerThreadGroup in compute-runtime, for threads of 16 lanes.
THREADS = {
    "bmg": {128: 64, 256: 32},
    "lnl": {128: 64, 256: 32},
    "ptl": {32: 64, 64: 64, 96: 64, 128: 64, 160: 48, 192: 40, 256: 32},
    "cri": {32: 64, 64: 64, 96: 64, 128: 64, 160: 64, 192: 64, 256: 32, 512: 32},
}


@xe.kernel
def hoard(item, data, registers: xe.Const[int]):
    """Keeps so many registers of 64 bytes live."""
    own = data + item.get_local_id(0) * 16 * registers
    held = [xe.load_block(own + 64 * each, 64) for each in range(registers // 4)]
    for each, vector in enumerate(reversed(held)):
        xe.store_block(own + 64 * each, vector)


def launch(live, **options):
    return xe.launch(hoard, np.zeros(64 * 16 * live, np.float32), live, **options)


def rules(findings):
    return [each.rule for each in findings]


@pytest.mark.parametrize(("arch", "registers"), [(arch, each) for arch in THREADS for each in THREADS[arch]])
def test_the_thread_limit_and_the_budget_follow(arch, registers):
    most = THREADS[arch][registers]
    assert xe.get_arch(arch).register_counts == tuple(THREADS[arch])
    assert launch(4, arch=arch, registers=registers, threads=most).cost.register_budget_bytes == 64 * registers
    with pytest.raises(xe.ConfigError, match=f"the {most} that a work-group has on {arch} with {registers} registers"):
        launch(4, arch=arch, registers=registers, threads=most + 1)


def test_a_kernel_that_needs_more_than_was_chosen_is_warned_of():
    assert not launch(144, arch="ptl", registers=160).findings
    (finding,) = launch(144, arch="ptl", registers=128).findings
    assert finding.rule == "grf-budget"
    assert finding.message.endswith("a thread on ptl with 128 registers has 8,192")


def test_with_no_choice_each_gpu_has_the_registers_that_its_threads_leave():
    verdicts = launch(144, threads=48).portability()
    assert [rules(verdicts[each]) for each in ("bmg", "ptl", "cri")] == [["workgroup-threads"], [], []]
    assert "allows 48 threads to a work-group and not 49" in launch(144, threads=49, arch="ptl").findings[0].message
    assert [rules(launch(300, arch=each).findings) for each in ("ptl", "cri")] == [["grf-budget"], []]


def test_portability_keeps_the_choice_where_it_is_legal():
    verdicts = launch(100, arch="ptl", registers=96).portability()
    assert [rules(verdicts[each]) for each in ("bmg", "ptl", "cri")] == [[], ["grf-budget"], ["grf-budget"]]


@xe.kernel
def wait_for_all(item, count):
    if item.get_local_id(0) == 0:
        xe.atomic("iinc", count)
        while xe.atomic("load", count)[0] < item.get_group_range(0):
            pass
    xe.barrier()


@pytest.mark.parametrize(
    ("arch", "registers", "resident"),
    [("bmg", 256, 4), ("ptl", 96, 10), ("ptl", 192, 5), ("cri", 256, 8), ("cri", 512, 4)],
)
def test_residency_follows(arch, registers, resident):
    """A core has 8 engines, and the driver's calculateAvailableThreadCount gives the threads of each."""
    options = {"arch": arch, "registers": registers, "threads": 8, "cores": 1, "check": "report"}
    runs = [xe.launch(wait_for_all, np.zeros(1, np.int32), groups=resident + more, **options) for more in (0, 1)]
    assert [rules(each.findings) for each in runs] == [[], ["groups-not-resident"]]


@pytest.mark.parametrize("registers", [160, 0, "256", True])
def test_a_count_that_the_gpu_lacks_is_refused(registers):
    with pytest.raises(ValueError, match=f"registers must be 128 or 256 on bmg, not {registers!r}"):
        launch(4, arch="bmg", registers=registers)


def test_the_librarys_gemm_takes_smaller_tiles():
    a, out = np.ones((64, 64), np.float16), np.zeros((64, 64), np.float32)
    run = xe.kernels.gemm(a, a, out, arch="ptl", registers=128)
    assert not run.findings
    assert (out == 64).all()
