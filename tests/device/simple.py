"""One small kernel for many tests, which therefore build it once."""

import numpy as np

import xesim as xe


@xe.kernel
def scale(item, source, target, factor: float):
    """A thread takes a row of 16, at any strides."""
    row, column = item.get_group(0) * item.get_local_range(0) + item.get_local_id(0), xe.arange(16)
    values = xe.gather(source, byte_offsets=(row * source.strides[0] + column * source.strides[1]) * 4)
    xe.scatter(target, values * factor, byte_offsets=(row * target.strides[0] + column * target.strides[1]) * 4)


GRID = {"groups": 2, "threads": 4}


def ramp(shape=(8, 16)):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)
