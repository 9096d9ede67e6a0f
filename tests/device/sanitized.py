"""What runs under compute-sanitizer: cases of the catalog, or a fault that it must find."""

import contextlib
import sys

import numpy as np

import xesim as xe
from tests.kernels.catalog import CASES


@xe.kernel
def outside(item, out):
    xe.store_block(out + 8, xe.arange(16))


@xe.kernel
def race(item, out):
    slm = xe.local_memory(16, xe.int32)
    if item.get_local_id(0) == 0:
        xe.store_block(slm, xe.arange(16))
    if item.get_local_id(0) == 3:
        xe.store_block(out, xe.load_block(slm, 16))


def main(name):
    if fault := {"outside": outside, "race": race}.get(name):
        with contextlib.suppress(xe.DeviceError):
            xe.launch(fault, np.zeros(16, np.int32), threads=4, device="cuda", check="off")
    else:
        call = next(case for case in CASES if case.name == name).make()
        print(name, "agrees" if xe.cross_check(call.function, *call.args, device="cuda", **call.kwargs) else "differs")


if __name__ == "__main__":
    main(*sys.argv[1:])
