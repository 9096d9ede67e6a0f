"""The native lowering of narrow products, compiled by ocloc and run as vISA, against numpy."""

import pytest

import xesim as xe
from tests.device.native.test_library_compiled import CompilingDevice
from tests.lang.narrow import PRODUCTS, Problem, gemm
from xesim.runtime import on_device

pytestmark = pytest.mark.usefixtures("needs_ocloc")

SAMPLE = [(xe.int4, xe.uint8, False), (xe.e4m3, xe.e5m2, False), (xe.e2m1, xe.e2m1, True)]
"""Those that run without `--whole-library`."""


def pytest_generate_tests(metafunc):
    if "is_scaled" in metafunc.fixturenames:
        is_all = metafunc.config.getoption("--whole-library")
        metafunc.parametrize(("a", "b", "is_scaled"), PRODUCTS if is_all else SAMPLE, ids=str)


def product_routes(arch, a, b, is_scaled, monkeypatch):
    device, problem = CompilingDevice(arch), Problem(a, b, is_scaled)
    monkeypatch.setattr(on_device, "find_device", lambda *_, **__: device)
    kernel, *arguments = gemm(a, b, is_scaled, problem)
    xe.launch(kernel, *arguments, device="gpu", arch="cri", lowering="native")
    assert (arguments[-1] == problem.expected).all()
    assert not device.runs[0].findings
    return [each for each in device.builds[0].routes if each.message.startswith("mma")], device.builds[0].kernel.visa


def test_each_is_a_builtin(a, b, is_scaled, monkeypatch):
    [route], visa = product_routes("cri" if a.is_float else "bmg", a, b, is_scaled, monkeypatch)
    assert visa.count(" bdpas." if is_scaled else " dpas.") == len(route.builtins) > 0
