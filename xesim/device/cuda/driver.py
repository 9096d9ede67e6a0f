"""Reaches CUDA's driver through numba-cuda, finds its GPUs, and says what is missing when there is none."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
from collections.abc import Iterator
from typing import Any

from xesim.device.errors import DeviceError
from xesim.device.info import DeviceInfo
from xesim.device.lowering.dialect import LANES

_LEAST_CAPABILITY = 7, 5
"""Turing, the oldest that CUDA 13 compiles for."""
_KERNEL_FAULTS = (700, 714, 715, 716, 717, 718, 719)  # from CUDA_ERROR_ILLEGAL_ADDRESS to CUDA_ERROR_LAUNCH_FAILED
_AFTER_A_FAULT = (
    ". A kernel faulted, so CUDA refuses all work until this process ends; run it with checks on to see why"
)


def import_cuda() -> Any:
    """numba-cuda's `numba.cuda`. Without it, numba has an older module of that name."""
    if importlib.util.find_spec("numba_cuda") is None:
        raise DeviceError('NVIDIA GPUs need the cuda extra: run pip install ".[cuda]" in xesim\'s folder')
    return importlib.import_module("numba.cuda")


def devices() -> list[DeviceInfo]:
    """Raises `DeviceError`, with advice, rather than give none."""
    cuda = import_cuda()
    try:
        return [describe(ordinal) for ordinal in range(cuda.cudadrv.driver.driver.get_device_count())]
    except cuda.CudaSupportError as error:
        reason = " ".join(str(error).split()).split(". ")[0]
        raise DeviceError(
            f"no NVIDIA GPU can be used ({reason}). One needs the system's driver, which pip cannot install; "
            "nvidia-smi shows whether that works"
        ) from None


@functools.cache
def describe(ordinal: int) -> DeviceInfo:
    cuda = import_cuda()
    gpu = cuda.gpus[ordinal]
    return DeviceInfo(
        selector=f"cuda:{ordinal}",
        name=gpu.name,
        kind="gpu",
        driver="CUDA {}.{}".format(*cuda.cudadrv.driver.get_version()),
        slm_bytes=gpu.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        max_threads=gpu.MAX_THREADS_PER_BLOCK // LANES,
        has_fp64=True,
    )


def capability_of(ordinal: int) -> tuple[int, int]:
    major, minor = import_cuda().gpus[ordinal].compute_capability
    if (major, minor) < _LEAST_CAPABILITY:
        least = "{}.{}".format(*_LEAST_CAPABILITY)
        raise DeviceError(f"{describe(ordinal)} has compute capability {major}.{minor}, and xesim needs {least}")
    return major, minor


@contextlib.contextmanager
def calling(ordinal: int, purpose: str) -> Iterator[Any]:
    """The driver's functions, in the GPU's primary context, which PyTorch and CuPy use too."""
    cuda = import_cuda()
    try:
        context = cuda.gpus[ordinal].get_primary_context()
        context.push()
        try:
            yield cuda.cudadrv.driver.driver
        finally:
            context.pop()
    except cuda.cudadrv.driver.CudaAPIError as error:
        advice = _AFTER_A_FAULT * (error.code in _KERNEL_FAULTS)
        raise DeviceError(f"{describe(ordinal)} could not {purpose}: {error.code.name}{advice}") from None
