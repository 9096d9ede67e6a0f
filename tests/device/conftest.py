"""The device under test: XESIM_TEST_DEVICE, or Intel's OpenCL CPU device. If it is absent, every test fails."""

import inspect
import os

import attrs
import pytest

import xesim as xe
from xesim.device.cuda.dialect import NvvmDialect
from xesim.device.discovery import find_device
from xesim.device.lowering.lower import lower
from xesim.device.sycl import spirv
from xesim.device.sycl.discovery import find_queue

DEVICE = os.environ.get("XESIM_TEST_DEVICE", "opencl:cpu")
IS_CUDA = DEVICE.startswith("cuda")

collect_ignore = ["native", "test_sycl.py"] if IS_CUDA else ["test_cuda.py"]


def pytest_addoption(parser):
    parser.addoption("--all-recordings", action="store_true", help="replay every defined load and store on the device")
    parser.addoption("--whole-library", action="store_true", help="run every library kernel's native lowering")
    parser.addoption("--programs", type=int, default=4, help="how many random programs of each kind to try")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("--programs")))


@pytest.fixture(scope="session")
def queue():
    return find_queue(DEVICE, {})


@pytest.fixture(scope="session")
def backend():
    """The object behind the device."""
    return find_device(DEVICE, {})


@pytest.fixture(scope="session")
def device(backend):
    return DEVICE


@pytest.fixture
def never_runs(backend, monkeypatch):
    monkeypatch.setattr(type(backend), "run", lambda *_: pytest.fail("it reached the device"))


@pytest.fixture
def shrink(backend, monkeypatch):
    """Makes the device say that it has less than it has."""
    module = inspect.getmodule(backend)
    return lambda **less: monkeypatch.setattr(module, "describe", lambda _: attrs.evolve(backend.info, **less))


@pytest.fixture(scope="session")
def uses_fp64(backend):
    """Whether a program does, as the device's compiler is given it."""

    def check(program):
        if IS_CUDA:
            return "double" in lower(program, NvvmDialect(threads=1)).source
        return spirv.uses_fp64(backend.build(program, threads=1).spirv)

    return check


@pytest.fixture(scope="session")
def needs_fp64(backend):
    if not backend.info.has_fp64:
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
