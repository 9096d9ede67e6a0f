"""Each GPU that the driver presents."""

import os

import pytest

from tests.apps.running import simulate
from tests.driver.running import python
from xesim.device.sycl import ocloc
from xesim.driver.gpus import PRODUCTS
from xesim.hardware.arch import ARCHS

TRIED = ARCHS if os.environ.get("XESIM_EVERY_TARGET") else ["cri"]


@pytest.mark.parametrize("arch", ARCHS)
def test_its_ip_version_is_the_compilers(arch):
    version = PRODUCTS[arch].ip_version
    assert ".".join(map(str, version)) in ocloc.run(ocloc.find(), "ids", arch).said.split()
    assert version[:2] in ARCHS[arch].ip_versions


@pytest.mark.parametrize("arch", TRIED)
def test_it_is_recognised_through_sycl(arch):
    outcome = simulate(*python("identity"), arch=arch)
    assert outcome.output.split() == [arch, ".".join(map(str, PRODUCTS[arch].ip_version))], str(outcome)


@pytest.mark.parametrize("arch", TRIED)
def test_right_programs_run_on_it(arch):
    outcome = simulate(*python("faults", "mended"), arch=arch, seconds=300)
    assert (outcome.status, outcome.rules) == (0, set()), str(outcome)
    assert outcome.report["launches"]
