"""Notices that a race in local memory may be an overrun from one of a compiled kernel's arrays into another.

The compiled code has only one block for them all, so the sole sign is that a line names the one and reaches the other.
"""

from __future__ import annotations

import linecache
import re
from collections.abc import Sequence

from xesim.analysis.places import Place, is_shared_slm
from xesim.engine.log import Log
from xesim.hardware.findings import Party


def suspect_overrun(place: Place, parties: Sequence[Party], log: Log) -> str:
    """What goes before the race's own advice, if anything."""
    arrays = {each.name for whole in log.bindings.values() if is_shared_slm(whole) for each in whole.buffer.members}
    arguments = {each.buffer.name for each in log.bindings.values()} - arrays
    for party in parties if place.name in arrays else ():
        text = linecache.getline(party.file, party.line)
        indexed = [each for each in re.findall(r"(\w+)\s*\[", text) if each not in arguments]
        if indexed and arrays.issuperset(indexed) and place.name not in re.findall(r"\w+", text):
            return (
                f"Line {party.line} names {indexed[0]} and not {place.name}, which shares local memory with it, "
                f"so first check that its index stays inside {indexed[0]}."
            )
    return ""
