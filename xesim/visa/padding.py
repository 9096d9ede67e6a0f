"""Lets a store write anything to the padding of a struct, or to the fourth element of a `float3`."""

from __future__ import annotations

import numpy as np

from xesim.hardware.dtypes import UNSIGNED, bool_, int32, int64, uint8
from xesim.ir import operations as ops
from xesim.ir.values import Region, Value
from xesim.visa.builder import Builder
from xesim.visa.private import offsets_of_units
from xesim.visa.setup import Padding


def excuse_padding(build: Builder, padding: Padding, buffer: Value, offsets: Value, data: Value) -> Value:
    """A store's data, in which the bytes that land in padding count as defined. `offsets` count from the pointer."""
    period, unit = len(padding.pattern), UNSIGNED[data.dtype.itemsize]
    table = build.constant(np.resize(np.frombuffer(padding.pattern, np.uint8), period + data.nbytes), uint8)
    starts = build.convert(build.compute("mod", build.view(offsets, int64), period), int32)
    shifts = offsets_of_units(build, starts, data)
    found = build.emit(ops.Extract(Region.whole(data)), (table, shifts), unit, data.size)
    is_padding = build.compute("and", build.view(found, bool_), build.compute("eq", buffer, padding.buffer))
    plain = build.view(data, uint8)
    return build.view(build.compute("select", is_padding, build.excuse(plain), plain), data.dtype)
