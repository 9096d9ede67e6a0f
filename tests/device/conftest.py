"""The device under test: XESIM_TEST_DEVICE, or Intel's OpenCL CPU device. If it is absent, every test fails."""

import os

import pytest

import xesim as xe
from xesim.device.sycl.discovery import find_queue

DEVICE = os.environ.get("XESIM_TEST_DEVICE", "opencl:cpu")


def pytest_addoption(parser):
    parser.addoption("--all-recordings", action="store_true", help="replay every defined load and store on the device")
    parser.addoption("--programs", type=int, default=4, help="how many random programs of each kind to try")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("--programs")))


@pytest.fixture(scope="session")
def queue():
    return find_queue(DEVICE, {})


@pytest.fixture(scope="session")
def device(queue):
    return DEVICE


@pytest.fixture(scope="session")
def needs_fp64(queue):
    if not queue.sycl_device.has_aspect_fp64:
        pytest.skip("the device has no fp64")


@pytest.fixture
def exact(device):
    """Asserts that the device gives the simulator's bits, and that there were some to compare."""

    def check(kernel, *args, **options):
        result = xe.cross_check(kernel, *args, device=device, **options)
        assert result.is_exact, result
        assert any(each.identical for each in result.outputs), result
        return result

    return check
