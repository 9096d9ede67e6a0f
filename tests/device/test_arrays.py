"""numpy arrays go to the device and back as they lie, and dpnp arrays are used in place."""

import numpy as np
import pytest

import xesim as xe
from tests.device.simple import GRID, ramp, scale
from xesim import kernels
from xesim.device.sycl.device import Allocation, SyclDevice
from xesim.engine.memory import HostMemory
from xesim.lang.usm import Mirror
from xesim.runtime.placement import Placement


@pytest.fixture
def dpnp(queue):
    import dpnp

    return dpnp


def test_interleaved_views_of_one_array(device):
    whole, expected = ramp((17, 40)), ramp((17, 40))
    xe.launch(scale, whole[1::2, 3:35:2], whole[:16:2, 4:36:2], 2, device=device, **GRID)
    expected[:16:2, 4:36:2] = 2 * expected[1::2, 3:35:2]
    np.testing.assert_array_equal(whole, expected)


@xe.kernel
def through_an_alias(item, first, second, out):
    xe.store_block(first + 4, xe.arange(4) + 100)
    xe.store_block(out, xe.load_block(second, 4))


def test_arguments_that_alias_do_so_on_the_device(device):
    whole, out = np.arange(16, dtype=np.int32), np.zeros(4, np.int32)
    xe.launch(through_an_alias, whole[:8], whole[6:], out, device=device)
    assert out.tolist() == [102, 103, 8, 9]


def test_the_checked_run_leaves_no_trace(device):
    data = ramp()
    run = xe.launch(scale, data, data, 3, device=device, **GRID)
    np.testing.assert_array_equal(data, 3 * ramp())
    assert run.who_wrote(data, 5, 0).group == 1
    assert run.device.name in repr(run)
    assert (run.lowering, run.device_seconds > 0) == ("portable", True)


def test_copies_keep_the_alignment_that_kernels_see(queue):
    views = [np.zeros(256, np.uint8)[start:] for start in (0, 3, 32, 65)]
    placement = Placement(SyclDevice(queue), [HostMemory(each) for each in views], in_place=True)
    assert [address % 64 for address in placement.addresses] == [0, 3, 32, 1]


def test_empty_and_read_only_arrays(device):
    source, target = ramp(), np.zeros((8, 16), np.float32)
    source.flags.writeable = False
    xe.launch(scale, source, target, 1, device=device, **GRID)
    np.testing.assert_array_equal(target, source)
    with pytest.raises(ValueError, match="target is a read-only array"):
        xe.launch(scale, target, source, 1, device=device, check="off", **GRID)
    assert not kernels.copy(np.zeros((0, 4), np.float32), np.zeros((0, 4), np.float32), device=device).findings


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
@pytest.mark.parametrize("where", ["device", "sim", "debug"])
def test_dpnp_views(usm_type, where, dpnp, queue, device):
    whole, expected = dpnp.asarray(ramp((16, 32)), sycl_queue=queue, usm_type=usm_type), ramp((16, 32))
    options = {"device": {"device": device}, "sim": {}, "debug": {"debug": True}}[where]
    xe.launch(scale, whole[:8, 1::2], whole[8:, 5:21], 2, **options, **GRID)
    expected[8:, 5:21] = 2 * expected[:8, 1::2]
    np.testing.assert_array_equal(dpnp.asnumpy(whole), expected)


def test_dpnp_arrays_stay_on_the_device_and_on_their_queue(dpnp, queue, device, monkeypatch):
    own = type(queue)(queue.sycl_context, queue.sycl_device)
    source, target = dpnp.asarray(ramp(), sycl_queue=own), dpnp.zeros((8, 16), dtype="f4", sycl_queue=own)
    sizes, write = [], Allocation.write
    monkeypatch.setattr(Mirror, "fetch", lambda _: pytest.fail("an array was copied to the host"))
    monkeypatch.setattr(Allocation, "write", lambda self, data: (sizes.append(data.nbytes), write(self, data)))
    run = xe.launch(scale, source, target, 2, device=device, check="off", **GRID)
    np.testing.assert_array_equal(dpnp.asnumpy(target), 2 * ramp())
    assert len(sizes) == 1  # the table of arguments
    assert run.device_seconds is None  # since that queue keeps no time


def test_host_functions_take_dpnp_arrays_beside_numpy_ones(dpnp, queue, device):
    matrix = ramp((20, 72)).astype(np.float16)
    source, target = dpnp.asarray(matrix, sycl_queue=queue), np.zeros_like(matrix)
    kernels.copy(source, target, device=device)
    np.testing.assert_array_equal(target, matrix)
    blank = dpnp.zeros_like(source)
    assert xe.cross_check(kernels.copy, source, blank, device=device).outputs[0].actual.tolist() == matrix.tolist()
    assert not dpnp.asnumpy(blank).any()
    kernels.copy(source, blank, device=device)
    np.testing.assert_array_equal(dpnp.asnumpy(blank), matrix)


def test_a_snapshot_refuses_writes_that_would_be_lost(dpnp, queue):
    snapshot = xe.asarray(dpnp.asarray(ramp(), sycl_queue=queue))
    np.testing.assert_array_equal(snapshot, ramp())
    with pytest.raises(ValueError, match="read-only"):
        snapshot[0] = 0


def test_an_array_of_another_context_is_refused(dpnp, queue):
    other = type(queue)(type(queue.sycl_context)([queue.sycl_device]), queue.sycl_device)
    with pytest.raises(xe.DeviceError, match=r"argument source is on .* give its sycl_queue"):
        xe.launch(scale, dpnp.asarray(ramp(), sycl_queue=other), ramp(), 2, device=queue, **GRID)
