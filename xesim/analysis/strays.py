"""Words for an access of a compiled kernel that the engine could put down to no one array."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from xesim.analysis.places import Place
from xesim.engine.log import Log
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import int32, int64
from xesim.hardware.findings import Finding, Party
from xesim.hardware.rules import RULES
from xesim.ir import operations as ops
from xesim.ir.values import Buffer

_MOST_LISTED = 8
_NEAR_NULL_BYTES = 1 << 30
"""No allocation lies this low."""
SKIPPED = "xesim skipped those bytes, where a GPU would reach other data or take a page fault."
_NULL_HINT = f"{SKIPPED} Give the pointer a buffer, or test it before it is used."


def describe_stray(op: ops.Send, address: int, party: Party, log: Log) -> Finding:
    action, rule = _action(op, party), RULES["global-out-of-bounds"]
    if op.space is MemSpace.local:
        message = f"{action} byte {int32.wrap(address):,} of local memory, which is in no array; {_local_arrays(log)}"
        return RULES["slm-out-of-range"].finding(message, address=address, **party.fields)
    if op.writes and (place := element_at(address, log)):  # an array is hidden from the stores that it must not take
        message = f"{action} {place}, which is read-only"
        return RULES["read-only-store"].finding(message, **place.fields, **party.fields)
    if _is_near_null(address):
        message = f"{action} address {int64.wrap(address):#x}, through what seems to be a null pointer"
        hint = _NULL_HINT
    else:
        message = f"{action} address {address:#x}, which is in no buffer{' that it may write' * op.writes}"
        hint = f"{SKIPPED} Check where the pointer comes from."
    return rule.finding(message, hint, address=address, **party.fields)


def describe_miss_of_variables(op: ops.Send, whole: Buffer, offset: int, party: Party) -> Finding:
    """The code counts from the start of them all, so it does not say which of a module's variables was meant."""
    where = f"byte {offset:,} of the module's variables, which is in none of them; {_spans(whole.members)}"
    return RULES["global-out-of-bounds"].finding(f"{_action(op, party)} {where}", **party.fields)


def name_null_arguments(finding: Finding, names: Sequence[str]) -> Finding:
    """Adds the pointers that the launch passed as null, to a finding that one of them would explain."""
    if not names or finding.hint != _NULL_HINT:
        return finding
    arguments = f"argument {names[0]} is" if len(names) == 1 else f"arguments {', '.join(names)} are"
    return attrs.evolve(finding, message=f"{finding.message}; the {arguments} null")


def _is_near_null(address: int) -> bool:
    return abs(int64.wrap(address)) < _NEAR_NULL_BYTES


def _local_arrays(log: Log) -> str:
    buffers = (each.buffer for each in log.bindings.values() if each.buffer.space is MemSpace.local)
    arrays = [array for each in buffers for array in each.members or (each,) if array.nbytes]
    return _spans(arrays) or "the kernel has none"


def _spans(arrays: Sequence[Buffer]) -> str:
    spans = [f"{each.name} has bytes {each.address}:{each.address + each.nbytes}" for each in arrays]
    return ", ".join(spans[:_MOST_LISTED] + ["..."] * (len(spans) > _MOST_LISTED))


def _action(op: ops.Send, party: Party) -> str:
    return f"{party.name} {'writes' if op.writes else 'reads'}"


def local_element_at(address: int, log: Log) -> Place | None:
    arrays = (each for each in log.bindings.values() if each.buffer.space is MemSpace.local)
    holders = (each for each in arrays if 0 <= address - each.address < each.memory.size)
    return next((Place.of(each, address - each.address) for each in holders), None)


def element_at(address: int, log: Log) -> Place | None:
    """A compiled kernel's parameter `offsets` turns an address into an offset, for each global buffer."""
    assert log.launch
    offsets = dict(zip(log.launch.program.parameters, log.launch.parameters, strict=True))["offsets"]
    for index, offset in enumerate(offsets.tolist()):
        if 0 <= address + offset < log.bindings[index].memory.size:
            return Place.of(log.bindings[index], address + offset)
    return None
