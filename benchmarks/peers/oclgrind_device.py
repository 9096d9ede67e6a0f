"""Oclgrind's OpenCL device, for a process that runs under `oclgrind --data-races`."""

import contextlib
import os
import re
from pathlib import Path

import numpy as np
import pyopencl as cl

(_platform,) = (each for each in cl.get_platforms() if each.name == "Oclgrind")
_context = cl.Context(_platform.get_devices())
_queue = cl.CommandQueue(_context)
VERSION = re.search(r"Oclgrind ([\d.]+)", _platform.version)[1]


def build(source, **macros):
    options = [f"-D{name}={value}" for name, value in macros.items()]
    return cl.Program(_context, source.read_text()).build(options, cache_dir=False)


def launcher(kernel, arrays, scalars, items, group):
    """The kernel works on the arrays in place."""
    buffers = [cl.Buffer(_context, cl.mem_flags.USE_HOST_PTR, hostbuf=each) for each in arrays]
    return lambda: kernel(_queue, items, group, *buffers, *map(np.int32, scalars)).wait()


@contextlib.contextmanager
def finding_no_fault(race):
    """Proves with a kernel that has a race that detection is on, and raises if anything inside is reported."""
    log = Path(os.environ["OCLGRIND_LOG"])
    launcher(race, [np.zeros(1, np.int32)], (), (2,), (1,))()
    planted = log.read_text()
    if "data race" not in planted:
        raise AssertionError("Oclgrind missed a planted race, so its race detection is off")
    yield
    if complaints := log.read_text().removeprefix(planted):
        raise AssertionError(f"Oclgrind finds fault with the kernels:\n{complaints}")
