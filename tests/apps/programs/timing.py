"""Prints all that xesim says of a GPU and of its speed."""

import numpy as np

import xesim as xe
from xesim.cli.main import main

x, y = np.ones((20, 72), np.float16), np.zeros((20, 72), np.float16)
main(["devices"])
print(repr(xe.kernels.copy(x, y, device="gpu")))
print(xe.benchmark(xe.kernels.copy, x, y, device="gpu", warmup=0, repeats=2))
