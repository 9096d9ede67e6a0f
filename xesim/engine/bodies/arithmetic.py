"""The op table's rows as loops: element by element, as reductions, and as atomics."""

from __future__ import annotations

import attrs
import numpy as np
from llvmlite import ir

from xesim.engine.bodies.body import LANES, Body, Code
from xesim.hardware.choices import AtomicOp
from xesim.hardware.dtypes import DType
from xesim.ir.emitter import I32, I64, Emitter, Llvm, stored_type
from xesim.ir.op_table import OPS, atomic_update, identity


@attrs.frozen(cache_hash=True)
class Elementwise(Body):
    name: str
    dtypes: tuple[DType, ...]
    result: DType
    varying: tuple[bool, ...]
    """For each operand, whether it has an element for each of the result's, rather than one for all."""
    widths: tuple[int, ...]
    """The loops that the length needs: whole vectors, single elements, or both."""

    def build(self, code: Code, result: Llvm, a: Llvm, b: Llvm, c: Llvm, count: Llvm) -> None:
        start = I64(0)
        for lanes in self.widths:
            stop = code.ir.and_(count, I64(-lanes))
            operands = list(zip((a, b, c), self.dtypes, self.varying, strict=False))
            shared = [
                None if varies else code.spread(code.load(address, stored_type(dtype)), lanes)
                for address, dtype, varies in operands
            ]
            with code.loop(start, stop, lanes) as index:
                values = [
                    code.load(code.element(address, index, dtype.itemsize), stored_type(dtype), lanes)
                    if varies
                    else one
                    for (address, dtype, varies), one in zip(operands, shared, strict=True)
                ]
                value = OPS[self.name].emit(code.ir, code.dialect, values, self.dtypes, self.result)
                code.store(code.element(result, index, self.result.itemsize), value)
            start = stop


@attrs.frozen(cache_hash=True)
class Reduction(Body):
    """Folds `count` runs of `length` elements."""

    name: str
    dtype: DType
    length: int

    def build(self, code: Code, result: Llvm, a: Llvm, b: Llvm, c: Llvm, count: Llvm) -> None:
        element, size = stored_type(self.dtype), self.dtype.itemsize
        whole = self.length & -LANES

        def combine(left: Llvm, right: Llvm) -> Llvm:
            return OPS[self.name].emit(code.ir, code.dialect, (left, right), (self.dtype,) * 2, self.dtype)

        with code.loop(I64(0), count, 1) as run:
            source = code.element(a, run, self.length * size)
            total, rest = [self._identity(code)], self._identity(code)
            with code.loop(I64(0), I64(whole), LANES, total) as index:
                total[0] = combine(total[0], code.load(code.element(source, index, size), element, LANES))
            for index in range(whole, self.length):
                item = code.load(code.element(source, index, size), element)
                rest = code.ir.insert_element(rest, item, I32(index - whole))
            lanes = combine(total[0], rest) if whole < self.length else total[0]
            for half in (8, 4, 2, 1):
                lanes = combine(lanes, code.shuffle(lanes, [lane ^ half for lane in range(LANES)]))
            code.store(code.element(result, run, size), code.ir.extract_element(lanes, I32(0)))

    def _identity(self, code: Code) -> Llvm:
        bits = int.from_bytes(np.array(identity(self.name, self.dtype), self.dtype.dtype).tobytes(), "little")
        return code.spread(code.ir.bitcast(ir.IntType(self.dtype.bits)(bits), stored_type(self.dtype)), LANES)


@attrs.frozen(cache_hash=True)
class Atomic(Body):
    """One lane: `a` is the place in memory, `b` the value and `c` what a comparison expects."""

    op: AtomicOp
    dtype: DType

    def build(self, code: Code, result: Llvm, a: Llvm, b: Llvm, c: Llvm, count: Llvm) -> None:
        found, value, expected = (code.load(address, stored_type(self.dtype)) for address in (a, b, c))
        if self.op is not AtomicOp.load:  # which may be reading read-only memory
            emitter = Emitter(code.ir, code.dialect, self.dtype, self.dtype)
            code.store(a, atomic_update(emitter, self.op, found, value, expected))
        code.store(result, found)
