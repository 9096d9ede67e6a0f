"""What is said when there is no NVIDIA GPU, or no numba-cuda."""

import os
import subprocess
import sys

import numpy as np
import pytest

import xesim as xe

LAUNCH = "import numpy, xesim; xesim.kernels.copy(numpy.ones(4), numpy.ones(4), device='cuda')"


def with_no_gpu(*arguments):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run([sys.executable, *arguments], env=hidden, capture_output=True, text=True)


def test_a_launch_names_the_driver():
    last_line = with_no_gpu("-c", LAUNCH).stderr.splitlines()[-1]
    assert all(each in last_line for each in ("DeviceError: no NVIDIA GPU can be used", "nvidia-smi"))


def test_the_command_says_what_is_missing():
    listing = with_no_gpu("-m", "xesim", "devices")
    assert listing.returncode == 0
    assert "No NVIDIA GPU can be used" in listing.stdout


class OnTheGpu:
    __cuda_array_interface__ = None


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    target = np.zeros(4, np.float32)
    with pytest.raises(xe.DeviceError, match=r'pip install "\.\[cuda\]"'):
        xe.kernels.copy(np.ones(4, np.float32), target, device="cuda")
    assert not target.any()
    with pytest.raises(ValueError, match=r'src is on an NVIDIA GPU; .* "\.\[cuda\]"'):
        xe.kernels.copy(OnTheGpu(), target)
