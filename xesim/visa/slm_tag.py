"""The bit that the compiler sets in an SLM address, so that a pointer to the first byte is not null.

The hardware ignores it. The compiler leaves it out where it can, and a kernel without it has its addresses as they are.
"""

from __future__ import annotations

from collections.abc import Iterable

from xesim.hardware.dtypes import uint32
from xesim.ir.values import Value
from xesim.visa.builder import Builder
from xesim.visa.flow import Segment
from xesim.visa.syntax import Immediate

_TAG = 1 << 28
_REACH = 1 << 20
"""A constant this near to the tag may be an address in SLM, with an offset folded into it."""


def may_have_tag(segments: Iterable[Segment]) -> bool:
    operands = (each for segment in segments for line in segment.lines for each in line.statement.operands)
    return any(isinstance(each, Immediate) and abs(uint32.wrap(each.bits[0]) - _TAG) < _REACH for each in operands)


def without_tag(build: Builder, addresses: Value) -> Value:
    """An address just below the tag becomes negative, so it is reported as lying before its array."""
    raised = build.compute("add", addresses, _TAG // 2)
    return build.compute("sub", build.compute("and", raised, _TAG - 1), _TAG // 2)
