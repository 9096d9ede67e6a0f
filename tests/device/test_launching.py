"""What is refused before a launch, and what is built only once."""

import inspect

import numpy as np
import pytest

import xesim as xe
from tests.device.simple import GRID, ramp, scale
from tests.launch.test_pointer_tables import doubled, problem
from xesim.device.lowering import lower


@pytest.mark.parametrize("check", ["raise", "report"])
def test_a_launch_that_leaves_its_arrays_is_refused(check, device, never_runs):
    target = np.zeros((8, 16), np.float32)
    with pytest.raises(xe.KernelError, match="global-out-of-bounds"):
        xe.launch(scale, ramp(), target, 2, groups=3, threads=4, device=device, check=check)
    assert not target.any()


@xe.kernel
def astride(item, cells):
    xe.atomic("iinc", cells.add_bytes(2))


def test_a_misaligned_atomic_is_refused(device, never_runs):
    with pytest.raises(xe.KernelError, match="scatter-address-align"):
        xe.launch(astride, np.zeros(4, np.int32), device=device, check="report")


@xe.kernel
def complains(item, out):
    xe.store_block(out, xe.arange(4))
    print("thread", item.get_local_id(0))
    assert item.get_local_id(0) == 1


def test_other_errors_refuse_it_unless_check_says_otherwise(device):
    out = np.zeros(4, np.int32)
    with pytest.raises(xe.KernelError, match="assertion-failed"):
        xe.launch(complains, out, device=device)
    assert not out.any()
    assert xe.launch(complains, out, device=device, check="report").findings
    assert out.tolist() == [0, 1, 2, 3]


def test_check_off_skips_the_simulator(device, monkeypatch):
    monkeypatch.setattr("xesim.runtime.job.Job.simulate", lambda _: pytest.fail("it was simulated"))
    out = np.zeros(4, np.int32)
    with pytest.warns(RuntimeWarning, match="print and probe work only on the simulator") as caught:
        run = xe.launch(complains, out, device=device, check="off")
    assert (out.tolist(), run.findings, caught[-1].filename) == ([0, 1, 2, 3], [], __file__)
    assert "not checked" in repr(run)


@xe.kernel
def large_slm(item, nbytes: xe.Const[int]):
    xe.store_block(xe.local_memory(nbytes // 4, xe.int32), xe.arange(4))
    xe.NamedBarrier(0, 1, 1).arrive_wait()


def test_too_much_slm_or_too_many_threads(device, shrink, never_runs):
    shrink(slm_bytes=32 << 10, max_threads=2)
    with pytest.raises(xe.DeviceError, match=r"needs 32,904 bytes of SLM, of which its barriers take 136, .* 32,768"):
        xe.launch(large_slm, 32 << 10, device=device)
    with pytest.raises(xe.DeviceError, match=r"has 4 threads in a work-group, and .* takes 2"):
        xe.launch(scale, ramp(), ramp(), 2, device=device, check="off", **GRID)
    with pytest.raises(xe.KernelError, match="slm-size"):
        xe.launch(large_slm, 1 << 20, device=device, check="report")


def test_a_second_launch_compiles_nothing(device, backend, monkeypatch):
    xe.launch(scale, ramp(), ramp(), 2, device=device, **GRID)
    for owner, step in ((lower, "_Thread"), (inspect.getmodule(backend), "_build")):
        monkeypatch.setattr(owner, step, lambda *_: pytest.fail("it was compiled again"))
    target = np.zeros((24, 16), np.float32)
    xe.launch(scale, ramp((24, 16)), target, 5, groups=8, threads=3, device=device)
    np.testing.assert_array_equal(target, 5 * ramp((24, 16)))


def test_a_kernel_that_is_defined_again_is_not_built_again(device, backend):
    xe.launch(scale, ramp(), ramp(), 2, device=device, **GRID)
    builds = inspect.getmodule(backend)._build.cache_info
    before = builds()
    assert xe.cross_check(xe.kernel(scale.__wrapped__), ramp(), ramp(), 2, device=device, **GRID)
    assert (builds().hits, builds().misses) == (before.hits + 1, before.misses)


def test_pointers_from_a_table(exact):
    exact(doubled, *problem(), groups=4)
