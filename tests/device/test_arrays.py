"""numpy arrays go to the device and back as they lie."""

import numpy as np
import pytest

import xesim as xe
from tests.device.simple import GRID, ramp, scale
from xesim import kernels
from xesim.engine.memory import HostMemory
from xesim.runtime.placement import Placement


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


def test_copies_keep_the_alignment_that_kernels_see(backend):
    views = [np.zeros(256, np.uint8)[start:] for start in (0, 3, 32, 65)]
    placement = Placement(backend, [HostMemory(each) for each in views], in_place=True)
    assert [address % 64 for address in placement.addresses] == [0, 3, 32, 1]


def test_empty_and_read_only_arrays(device):
    source, target = ramp(), np.zeros((8, 16), np.float32)
    source.flags.writeable = False
    xe.launch(scale, source, target, 1, device=device, **GRID)
    np.testing.assert_array_equal(target, source)
    with pytest.raises(ValueError, match="target is a read-only array"):
        xe.launch(scale, target, source, 1, device=device, check="off", **GRID)
    assert not kernels.copy(np.zeros((0, 4), np.float32), np.zeros((0, 4), np.float32), device=device).findings
