"""Matrix products: the operands are widened once, and multiplied with accumulators held in CPU registers."""

from __future__ import annotations

import itertools

import attrs
from llvmlite import ir

from xesim.engine.bodies.body import Body, Code
from xesim.hardware.dtypes import DType
from xesim.ir import operations as ops
from xesim.ir.conversions import widen_for_mma
from xesim.ir.emitter import I32, I64, Emitter, Llvm, splat, stored_type

_WIDE_BYTES = 4


@attrs.frozen(cache_hash=True)
class Widening(Body):
    """Takes `packed` interleaved rows of `columns` at a time, and lays them out one after another."""

    source: DType
    target: DType
    columns: int
    packed: int

    def build(self, code: Code, result: Llvm, a: Llvm, b: Llvm, c: Llvm, count: Llvm) -> None:
        emitter, element = Emitter(code.ir, code.dialect, self.source, self.target), stored_type(self.source)
        with code.loop(I64(0), count, self.columns * self.packed) as index:
            group = code.load(
                code.element(a, index, self.source.itemsize), I32 if self.packed > 1 else element, self.columns
            )
            for row in range(self.packed):
                stored = group
                if self.packed > 1:
                    shifted = code.ir.lshr(group, splat(row * 8 * self.source.itemsize, group))
                    stored = code.ir.trunc(shifted, ir.VectorType(element, self.columns))
                place = code.element(result, code.ir.add(index, I64(row * self.columns)), _WIDE_BYTES)
                code.store(place, widen_for_mma(emitter, stored))


@attrs.frozen(cache_hash=True)
class Multiplication(Body):
    """An Mma whose operands are widened and unpacked. `a` is the accumulator, and `b` and `c` the factors."""

    op: ops.Mma
    dtype: DType

    def build(self, code: Code, result: Llvm, a: Llvm, b: Llvm, c: Llvm, count: Llvm) -> None:
        op = self.op
        # Half of the CPU's registers hold sums: some rows of one or two blocks side by side.
        vectors = max(code.dialect.register_file_bytes // 2 // (op.columns * _WIDE_BYTES), 1)
        across = 2 if vectors >= 16 and op.n_blocks % 2 == 0 else 1
        rows = next(each for each in range(min(vectors // across, op.rows), 0, -1) if op.rows % each == 0)
        with (
            code.loop(I64(0), I64(op.n_blocks), across) as n,
            code.loop(I64(0), I64(op.m_blocks), 1) as m,
            code.loop(I64(0), I64(op.rows), rows) as row,
        ):
            block = op.rows * op.columns
            corner = _sum(code, (m, op.n_blocks * block), (n, block), (row, op.columns))
            cells = [j * block + i * op.columns for i, j in itertools.product(range(rows), range(across))]
            source, target = (code.element(base, corner, _WIDE_BYTES) for base in (a, result))
            sums = [self._vector(code, source, cell) for cell in cells]
            left = code.element(b, _sum(code, (m, op.k_blocks * op.rows * op.depth), (row, op.depth)), _WIDE_BYTES)
            right = code.element(c, n, op.depth * op.columns * _WIDE_BYTES)
            with code.loop(I64(0), I64(op.k_blocks), 1, sums) as k:
                left_block = code.element(left, k, op.rows * op.depth * _WIDE_BYTES)
                right_block = code.element(right, k, op.n_blocks * op.depth * op.columns * _WIDE_BYTES)
                self._add_products(code, sums, left_block, right_block, across)
            for cell, total in zip(cells, sums, strict=True):
                code.store(code.element(target, cell, _WIDE_BYTES), total)

    def _vector(self, code: Code, base: Llvm, index: int) -> Llvm:
        return code.load(code.element(base, index, _WIDE_BYTES), stored_type(self.dtype), self.op.columns)

    def _add_products(self, code: Code, sums: list[Llvm], left: Llvm, right: Llvm, across: int) -> None:
        op = self.op
        with code.loop(I64(0), I64(op.depth), 1, sums) as k:
            column, row = code.element(left, k, _WIDE_BYTES), code.element(right, k, op.columns * _WIDE_BYTES)
            factors = [self._vector(code, row, j * op.depth * op.columns) for j in range(across)]
            for i in range(len(sums) // across):
                scalar = code.load(code.element(column, i * op.depth, _WIDE_BYTES), stored_type(self.dtype))
                spread = code.spread(scalar, op.columns)
                for at, factor in enumerate(factors, i * across):
                    if self.dtype.is_float:
                        sums[at] = code.dialect.math(code.ir, "fma", spread, factor, sums[at])
                    else:
                        sums[at] = code.ir.add(sums[at], code.ir.mul(spread, factor))


def _sum(code: Code, *terms: tuple[Llvm, int]) -> Llvm:
    total = I64(0)
    for index, stride in terms:
        total = code.element(total, index, stride)
    return total
