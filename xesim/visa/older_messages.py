"""The loads, stores and atomics from before LSC, which dg2 still has and much ESIMD still uses.

Each is modelled as the LSC message that moves the same bytes, which is what the compiler makes of it for later GPUs.
"""

from __future__ import annotations

from typing import Any

import attrs

from xesim.hardware.cache_hints import CacheHints
from xesim.hardware.choices import AtomicOp, MemSpace
from xesim.hardware.dtypes import uint32, uint64
from xesim.ir.values import Value
from xesim.visa import lanes
from xesim.visa.parse_names import PREDEFINED
from xesim.visa.step import Step
from xesim.visa.syntax import Data, Direct, Null, Operand

_DWORD, _OWORD = 4, 16
_IN_OWORDS = ("oword_ld", "oword_st")
_SIZES = {str(each): each for each in (1, 2, 4, 8)}
_ATOMICS = {
    "add": AtomicOp.iadd,
    "sub": AtomicOp.isub,
    "inc": AtomicOp.iinc,
    "dec": AtomicOp.idec,
    "min": AtomicOp.umin,
    "max": AtomicOp.umax,
    "minsint": AtomicOp.smin,
    "maxsint": AtomicOp.smax,
    "xchg": AtomicOp.store,
    "cmpxchg": AtomicOp.cmpxchg,
    "and": AtomicOp.bit_and,
    "or": AtomicOp.bit_or,
    "xor": AtomicOp.bit_xor,
    "fadd": AtomicOp.fadd,
    "fsub": AtomicOp.fsub,
    "fmin": AtomicOp.fmin,
    "fmax": AtomicOp.fmax,
    "fcmpwr": AtomicOp.fcmpxchg,
}
_ATOMIC_BYTES: dict[tuple[str, ...], int] = {(): 4, ("16",): 2, ("64",): 8}


class _Message:
    """One whose name starts with `svm` goes to global memory. The others name a surface first, which must be SLM."""

    def __init__(self, step: Step) -> None:
        self._step, self.operands = step, step.statement.operands
        self._space = MemSpace.global_ if step.statement.opcode.startswith("svm") else MemSpace.local
        if self._space is MemSpace.local:
            surface, self.operands = self.operands[0], self.operands[1:]
            if not isinstance(surface, Direct) or surface.variable is not PREDEFINED["%slm"]:
                step.refuse(lanes.NO_SURFACES)

    def fields(self, unit: int) -> dict[str, Any]:
        return lanes.fields_for(self._space, unit, CacheHints())

    def addresses(self, parts: tuple[Operand, ...], scale: int = 1) -> Value:
        """Of each channel: the sum of some operands, in units of `scale` bytes."""
        build, dtype = self._step.build, uint64 if self._space is MemSpace.global_ else uint32
        total = build.constant(0, dtype)
        for part in parts:
            total = build.compute("add", build.convert(self._step.read(part), dtype), total)
        found = build.convert(build.compute("mul", total, scale), uint64)
        return build.spread(found, self._step.statement.size)

    def data(self, operand: Operand, unit: int, **form: Any) -> Data:
        assert isinstance(operand, Direct | Null)
        return Data(operand, unit, max(unit, _DWORD), **form)

    def transfer(self, where: Value, unit: int, **form: Any) -> None:
        opcode = self._step.statement.opcode
        is_store = "scatter" in opcode or opcode.endswith("_st")
        data = self.data(self.operands[-1], unit, **form)
        lanes.transfer(self._step, self.fields(unit), where, data, is_store=is_store)


def _sizes(step: Step, count: int) -> list[int]:
    sizes = [_SIZES[each] for each in step.statement.suffixes if each in _SIZES]
    if len(sizes) != count:
        step.refuse("xesim does not model a message of such a size")
    return sizes


def _block(step: Step) -> None:
    """Its size counts 16-byte words, and so does the offset of an aligned one in SLM."""
    dwords, scale = step.statement.size * _OWORD // _DWORD, _OWORD if step.statement.opcode in _IN_OWORDS else 1
    step = Step(step.thread, attrs.evolve(step.statement, size=1, ignores_mask=True))
    message = _Message(step)
    message.transfer(message.addresses(message.operands[:1], scale), _DWORD, vector=dwords, is_transposed=True)


def _global_lanes(step: Step) -> None:
    """A channel's bytes stay together. Its dwords or qwords go to a register each."""
    message, (unit, count) = _Message(step), _sizes(step, 2)
    where = message.addresses(message.operands[:1])
    unit, count = (count, 1) if unit == 1 else (unit, count)
    message.transfer(where, unit, vector=count)


def _local_lanes(step: Step) -> None:
    message, (size,), opcode = _Message(step), _sizes(step, 1), step.statement.opcode
    where = message.addresses(message.operands[:-1], size if opcode in ("gather", "scatter") else 1)
    unit, count = (uint64.itemsize, size) if opcode.startswith("qw") else (size, 1)
    message.transfer(where, unit, vector=count)


def _colours(step: Step) -> None:
    message, letters = _Message(step), "".join(step.statement.suffixes)
    if not (chosen := tuple(at for at, letter in enumerate("rgba") if letter in letters)):
        step.refuse("the message has none of the channels R, G, B and A")
    message.transfer(message.addresses(message.operands[:-1]), _DWORD, vector=len(chosen), chosen=chosen)


def _atomic(step: Step) -> None:
    message, suffixes = _Message(step), step.statement.suffixes
    op, unit = _ATOMICS.get("".join(suffixes[:1])), _ATOMIC_BYTES.get(suffixes[1:])
    if op is None or unit is None:
        step.refuse("xesim does not model such an atomic")
    address, *given = message.operands
    found = given.pop(0 if step.statement.opcode == "svm_atomic" else -1)
    if op is AtomicOp.fcmpxchg:  # unlike the one for integers, it takes first what it expects
        given.reverse()
    lanes.atomic(step, op, message.fields(unit), message.addresses((address,)), message.data(found, unit), given)


HANDLERS = {
    **dict.fromkeys(("svm_block_ld", "svm_block_st", "oword_ld_unaligned", *_IN_OWORDS), _block),
    **dict.fromkeys(("svm_gather", "svm_scatter"), _global_lanes),
    **dict.fromkeys(("gather", "scatter", "gather_scaled", "scatter_scaled", "qw_gather", "qw_scatter"), _local_lanes),
    **dict.fromkeys(("svm_gather4scaled", "svm_scatter4scaled", "gather4_scaled", "scatter4_scaled"), _colours),
    **dict.fromkeys(("svm_atomic", "dword_atomic"), _atomic),
}
