"""Moves pure instructions earlier: out of the loops that do not change them, and next to other short ones."""

from __future__ import annotations

from xesim.engine.bodies.stretch import is_short
from xesim.ir import operations as ops
from xesim.ir.program import Block, Body, Instruction, Loop, Node, bodies, instructions, variables
from xesim.ir.values import Value


def hoist(body: Body) -> None:
    """In place."""
    mutable = variables(body)
    _leave_loops(body, mutable)
    _gather_short(body, mutable)


def _can_move(node: Node, mutable: set[Value]) -> bool:
    """No pure op can trap, so it may run where it is not needed."""
    return isinstance(node, Instruction) and node.op.pure and node.result not in mutable


def _leave_loops(body: Body, mutable: set[Value]) -> None:
    result: Body = []
    for node in body:
        for inner in bodies(node):
            _leave_loops(inner, mutable)
        if isinstance(node, Loop):
            result += _take_invariants(node.body, {each.written for each in instructions(node.body)}, mutable)
        result.append(node)
    body[:] = result


def _take_invariants(body: Body, changing: set[Value | None], mutable: set[Value]) -> Body:
    """What stands under a condition stays, since it may seldom run."""
    taken, left = Body(), Body()
    for node in body:
        if isinstance(node, Block):
            taken += _take_invariants(node.body, changing, mutable)
        if isinstance(node, Instruction) and _can_move(node, mutable) and changing.isdisjoint(node.operands):
            changing.discard(node.result)
            taken.append(node)
        else:
            left.append(node)
    body[:] = left
    return taken


def _gather_short(body: Body, mutable: set[Value]) -> None:
    """Short instructions in a row can be compiled as one stretch."""
    result, waiting, changed = Body(), Body(), set[Value | None]()
    for node in body:
        for inner in bodies(node):
            _gather_short(inner, mutable)
        if not isinstance(node, Instruction):
            result += *waiting, node
            waiting, changed = [], set()
        elif not (_can_move(node, mutable) and _is_short(node)):
            waiting.append(node)
            changed.add(node.written)
        elif changed.isdisjoint(node.operands):
            result.append(node)
        else:
            result += *waiting, node
            waiting, changed = [], set()
    body[:] = result + waiting


def _is_short(instruction: Instruction) -> bool:
    result = instruction.result
    return isinstance(instruction.op, ops.Arithmetic) and result is not None and is_short(result.size)
