"""Choosing a device, what is refused before a launch, and what is built only once."""

import os
import subprocess
import sys

import attrs
import numpy as np
import pytest

import xesim as xe
from tests.device.simple import GRID, ramp, scale
from xesim.device.sycl import device as sycl, discovery


@pytest.fixture
def never_runs(monkeypatch):
    monkeypatch.setattr(sycl.SyclDevice, "run", lambda *_: pytest.fail("it reached the device"))


@pytest.fixture
def shrink(monkeypatch):
    """Makes the device say that it has less than it has."""
    return lambda **less: monkeypatch.setattr(
        sycl, "describe", lambda each: attrs.evolve(discovery.describe(each), **less)
    )


def test_a_string_a_device_or_a_queue(device, queue):
    for wanted in (device, queue.sycl_device, queue):
        target = np.zeros((8, 16), np.float32)
        assert xe.launch(scale, ramp(), target, 2, device=wanted, **GRID).device in xe.devices()
        np.testing.assert_array_equal(target, 2 * ramp())


@pytest.mark.parametrize("selector", ["level_zero:gpu:99", "nonsense", ""])
def test_an_absent_device_is_an_error(selector, queue, never_runs):
    target = np.zeros((8, 16), np.float32)
    with pytest.raises(xe.DeviceError, match="no device matches") as caught:
        xe.launch(scale, ramp(), target, 2, device=selector, **GRID)
    assert queue.sycl_device.name.strip() in str(caught.value)
    assert ("driver" in str(caught.value)) == ("gpu" in selector)
    assert not target.any()


@pytest.mark.parametrize("check", ["raise", "report"])
def test_a_launch_that_leaves_its_arrays_is_refused(check, device, never_runs):
    target = np.zeros((8, 16), np.float32)
    with pytest.raises(xe.KernelError, match="global-out-of-bounds"):
        xe.launch(scale, ramp(), target, 2, groups=3, threads=4, device=device, check=check)
    assert not target.any()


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


def test_fp64_is_refused_where_there_is_none(device, shrink, never_runs):
    shrink(has_fp64=False)
    with pytest.raises(xe.DeviceError, match="computes in fp64"):
        xe.launch(xe.kernel(lambda item, x: xe.store_block(x, xe.load_block(x, 2) * 3)), np.ones(2), device=device)


def test_a_second_launch_compiles_nothing(device, monkeypatch):
    xe.launch(scale, ramp(), ramp(), 2, device=device, **GRID)
    for owner, step in ((sycl.Recipe, "lower"), (sycl, "_build")):
        monkeypatch.setattr(owner, step, lambda *_: pytest.fail("it was compiled again"))
    target = np.zeros((24, 16), np.float32)
    xe.launch(scale, ramp((24, 16)), target, 5, groups=8, threads=3, device=device)
    np.testing.assert_array_equal(target, 5 * ramp((24, 16)))


def test_a_kernel_that_is_defined_again_is_not_built_again(device, monkeypatch):
    xe.launch(scale, ramp(), ramp(), 2, device=device, **GRID)
    monkeypatch.setattr(sycl.spirv, "finish", lambda *_: pytest.fail("it was compiled again"))
    assert xe.cross_check(xe.kernel(scale.__wrapped__), ramp(), ramp(), 2, device=device, **GRID)


def test_the_command_needs_no_environment_variable(queue):
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("OCL_ICD", "CL_CONFIG", "LD_"))}
    listing = subprocess.run(
        [sys.executable, "-m", "xesim", "devices"], env=plain, capture_output=True, text=True, check=True
    )
    assert queue.sycl_device.filter_string in listing.stdout
    assert ("No GPU was found" in listing.stdout) == all(each.kind != "gpu" for each in xe.devices())


def test_the_users_opencl_drivers_are_kept(queue, tmp_path):
    own = str(tmp_path / "driver.so")
    script = "import os, xesim; xesim.devices(); print(os.environ['OCL_ICD_FILENAMES'])"
    drivers = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"OCL_ICD_FILENAMES": own}, text=True
    )
    assert [os.path.basename(each) for each in drivers.strip().split(":")] == ["driver.so", "libintelocl.so"]
