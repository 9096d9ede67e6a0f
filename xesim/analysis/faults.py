"""Puts what went wrong in a run into words."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import attrs

from xesim.analysis.deadlocks import describe_deadlocks
from xesim.engine.log import Fault, Log, unpack
from xesim.engine.vm.state import IN_GAP
from xesim.hardware.choices import MemSpace
from xesim.hardware.findings import Finding
from xesim.hardware.rules import RULES
from xesim.ir import operations as ops


def findings_in(log: Log, allow: frozenset[str]) -> list[Finding]:
    """In the order of the groups, and within a group of time."""
    faults = sorted(log.faults, key=lambda fault: (fault.group, fault.order))
    findings = [*(_describe(fault, log) for fault in faults), *describe_deadlocks(log)]
    return fold(each for each in findings if each.rule not in allow)


def fold(findings: Iterable[Finding]) -> list[Finding]:
    """Keeps the first of each rule, line and buffer, with the count of them all."""
    folded: dict[Hashable, Finding] = {}
    for finding in findings:
        key = finding.rule, finding.file, finding.line, finding.buffer
        first = folded.get(key)
        folded[key] = finding if first is None else attrs.evolve(first, count=first.count + finding.count)
    return list(folded.values())


def _describe(fault: Fault, log: Log) -> Finding:
    op, origin = fault.instruction.op, fault.instruction.origin
    if isinstance(op, ops.Report):
        values = (each[0].item() for each in unpack(fault.values, fault.instruction.operands[1:]))
        finding = RULES[op.rule].finding(op.message.format(*values), op.hint)
    elif isinstance(op, ops.Send):
        finding = _describe_miss(op, fault, log)
    else:
        finding = RULES["nbarrier-id-range"].finding(f"there is no named barrier {fault.values[0]}")
    where = {"file": origin.file, "line": origin.line, "thread": fault.thread, "group": fault.group}
    return attrs.evolve(finding, count=fault.count, **where)  # type: ignore[arg-type]


def _describe_miss(op: ops.Send, fault: Fault, log: Log) -> Finding:
    which, offset, nbytes = fault.values[:3].tolist()
    buffer, memory = log.bindings[which].buffer, log.bindings[which].memory
    index = memory.index_at(offset)
    if fault.kind == IN_GAP:
        rule, where = "view-out-of-bounds", "between the elements"
    else:
        rule = "slm-out-of-range" if buffer.space is MemSpace.local else "global-out-of-bounds"
        where = "before the start" if offset < 0 else "past the end"
    message = (
        f"{op.kind} {'writes' if op.writes else 'reads'} {nbytes} bytes {where} of {buffer.name}, "
        f"from {buffer.name}{list(index)}; its shape is {memory.array.shape}"
    )
    return RULES[rule].finding(message, buffer=buffer.name, index=index)
