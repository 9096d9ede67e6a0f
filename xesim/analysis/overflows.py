"""Words for an offset that overflowed: at which operation, and at which message it came to matter."""

from __future__ import annotations

from collections.abc import Iterator

from xesim.analysis.parties import party_at
from xesim.engine.assembly.overflow import CULPRITS, Culprit, Overflowed
from xesim.engine.log import Log
from xesim.hardware.dtypes import int32, int64, uint32
from xesim.hardware.findings import Finding
from xesim.hardware.rules import RULES

_NOUNS = {"add": "sum", "sub": "difference", "mul": "product", "shl": "shift", "neg": "negation", "abs": "magnitude"}
_NARROW_FIELDS = {
    "coordinate": (int32, "A coordinate has 32 bits. Compute the distance in int64, and add it to the base pointer."),
    "pitch": (uint32, "A pitch has 32 bits and no sign. Give each row its own base pointer, computed in int64."),
    "SLM offset": (int32, "No SLM reaches that far, so a wider type would not help."),
}
"""The numbers that a message cannot take in 64 bits: their type, and what to do if the meant one does not fit it."""


def describe_overflows(log: Log) -> Iterator[Finding]:
    """Each is at the line that overflowed, and its `other` is the message."""
    for fault in sorted(log.faults, key=lambda each: (each.group, each.order)):
        op, origin = fault.instruction.op, fault.instruction.origin
        meant, actual, number = fault.values[:3].tolist()
        # With no culprit it came from a selection out of range, which has a finding of its own.
        if isinstance(op, Overflowed) and (culprit := CULPRITS.get(number)):
            yield RULES["offset-overflow"].finding(
                f"{_event(culprit)}, so {'an' if op.what[0] == 'S' else 'a'} {op.what} is {actual:,} and not {meant:,}",
                _advice(culprit, op.what, meant),
                file=culprit.file,
                line=culprit.line,
                count=fault.count,
                thread=fault.thread,
                group=fault.group,
                other=party_at(origin, log, fault.thread, fault.group),
            )


def _event(culprit: Culprit) -> str:
    if culprit.name == "convert":
        return f"a number overflows as it is converted to {culprit.dtype}"
    return f"a {_NOUNS.get(culprit.name, 'result')} overflows {culprit.dtype}"


def _advice(culprit: Culprit, what: str, meant: int) -> str:
    dtype, otherwise = _NARROW_FIELDS.get(what, (int64, ""))
    if dtype.wrap(meant) != meant:
        return otherwise
    mend = "Convert an operand to int64 first, as in xe.int64(a), and keep the result in int64."
    if culprit.name == "convert":
        mend = "Keep it in int64."
    if culprit.dtype.kind == "unsigned":
        mend += f" If it is meant to wrap, say so with & {(1 << culprit.dtype.bits) - 1:#x}."
    return mend
