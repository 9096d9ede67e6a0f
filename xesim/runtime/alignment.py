"""What a host function may promise about an array when it picks its messages."""

from __future__ import annotations

import math
from typing import Any

from xesim.engine.memory import virtual_address
from xesim.hardware.arch import CACHE_LINE_BYTES
from xesim.lang.arrays import asarray


def alignment_of(array: Any) -> int:
    """The alignment of an array's first element as kernels see it, in bytes, up to 64.

    A numpy allocation counts as aligned, whatever numpy did, and a view keeps its offset in it. For a tensor from
    elsewhere, the real address stands.
    """
    return math.gcd(virtual_address(asarray(array)), CACHE_LINE_BYTES)
