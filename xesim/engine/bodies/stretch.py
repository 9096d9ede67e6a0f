"""Several short steps in a row, as one body with no loop and no table."""

from __future__ import annotations

from typing import NamedTuple

import attrs

from xesim.engine.bodies.arithmetic import Expression, Input, evaluator
from xesim.engine.bodies.body import Body, Code
from xesim.ir.emitter import I64, Llvm


def is_short(elements: int) -> bool:
    """Whether a step on this many costs more to reach than to do."""
    return elements in (1, 2, 4, 8, 16, 32)


class Assignment(NamedTuple):
    """`elements` of an expression. The result and the inputs are offsets in the frame."""

    result: int
    expression: Expression | Input
    inputs: tuple[int, ...]
    elements: int


@attrs.frozen(cache_hash=True)
class Stretch(Body):
    """`a` is the frame."""

    assignments: tuple[Assignment, ...]

    def build(self, code: Code, result: Llvm, a: Llvm, b: Llvm, c: Llvm, count: Llvm) -> None:
        for each in self.assignments:
            places = [code.ir.add(a, I64(offset)) for offset in each.inputs]
            value = evaluator(code, each.expression, places.__getitem__, each.elements)(I64(0))
            code.store(code.ir.add(a, I64(each.result)), value)
