"""What all op bodies share: a signature, and loops and loads over raw addresses."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterator

from llvmlite import ir

from xesim.engine.bodies.dialect import CpuDialect
from xesim.ir.emitter import I32, I64, Llvm

LANES = 16
"""Loops use explicit vectors of this width. They assume that operands are identical or disjoint."""


class Body(abc.ABC):
    """Describes a function of (result, a, b, c, count), the first four being addresses."""

    @abc.abstractmethod
    def build(self, code: Code, result: Llvm, a: Llvm, b: Llvm, c: Llvm, count: Llvm) -> None: ...


class Code:
    """A function that is being written."""

    def __init__(self, builder: Llvm, dialect: CpuDialect) -> None:
        self.ir = builder
        self.dialect = dialect

    def element(self, base: Llvm, index: Llvm | int, elem_bytes: int) -> Llvm:
        """The address of element `index`."""
        return self.ir.add(base, self.ir.mul(I64(index) if isinstance(index, int) else index, I64(elem_bytes)))

    def load(self, address: Llvm, element: Llvm, lanes: int = 1) -> Llvm:
        kind = element if lanes == 1 else ir.VectorType(element, lanes)
        return self.ir.load(self.ir.inttoptr(address, kind.as_pointer()), align=1)

    def store(self, address: Llvm, value: Llvm) -> None:
        self.ir.store(value, self.ir.inttoptr(address, value.type.as_pointer()), align=1)

    def shuffle(self, vector: Llvm, lanes: list[int]) -> Llvm:
        """The lanes of a vector in another order. A negative lane is zero."""
        picks = [I32(vector.type.count if lane < 0 else lane) for lane in lanes]
        mask = ir.Constant(ir.VectorType(I32, len(lanes)), picks)
        return self.ir.shuffle_vector(vector, ir.Constant(vector.type, None), mask)

    def spread(self, scalar: Llvm, lanes: int) -> Llvm:
        if lanes == 1:
            return scalar
        empty = ir.Constant(ir.VectorType(scalar.type, lanes), None)
        return self.shuffle(self.ir.insert_element(empty, scalar, I32(0)), [0] * lanes)

    @contextlib.contextmanager
    def loop(self, start: Llvm, stop: Llvm, step: int, carried: list[Llvm] | None = None) -> Iterator[Llvm]:
        """Gives the index. The body reads and replaces the items of `carried`, which then hold the results."""
        builder, carried = self.ir, carried or []
        before = builder.block
        head, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(head)
        builder.position_at_end(head)
        phis = []
        for first in (start, *carried):
            phis.append(builder.phi(first.type))
            phis[-1].add_incoming(first, before)
        builder.cbranch(builder.icmp_signed("<", phis[0], stop), body, after)
        builder.position_at_end(body)
        carried[:] = phis[1:]
        yield phis[0]
        for phi, following in zip(phis, (builder.add(phis[0], I64(step)), *carried), strict=True):
            phi.add_incoming(following, builder.block)
        builder.branch(head)
        builder.position_at_end(after)
        carried[:] = phis[1:]
