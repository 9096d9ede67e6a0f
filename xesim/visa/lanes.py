"""LSC's loads, stores and atomics, with an address for each channel or one for a block."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from xesim.hardware.cache_hints import CacheHints
from xesim.hardware.choices import AtomicOp, CacheHint, MemSpace
from xesim.hardware.dtypes import ORDINARY, UNSIGNED, DType, bf16, int32, tf32, uint8, uint16, uint32, uint64
from xesim.hardware.layouts import round_up
from xesim.ir import operations as ops
from xesim.ir.values import Value
from xesim.visa import private
from xesim.visa.setup import IMPLICIT_ARGUMENTS
from xesim.visa.step import Step
from xesim.visa.syntax import Address, Data, Direct, Null, Operand

NO_SURFACES = (
    "xesim does not model messages to a surface; give the kernel pointers, or build ESIMD's accessors with "
    "-fsycl-esimd-force-stateless-mem"
)

_HINTS = {
    "df": CacheHint.none,
    "uc": CacheHint.uncached,
    "ca": CacheHint.cached,
    "cc": CacheHint.cached,  # as a constant
    "wb": CacheHint.write_back,
    "wt": CacheHint.write_through,
    "st": CacheHint.streaming,
    "ri": CacheHint.read_invalidate,
}
_OVERFETCH = "ov"
"""Lets a cache of Xe3p fetch more than was asked for, which the kernel cannot see."""
_SPELLINGS = {
    AtomicOp.cmpxchg: "icas",
    AtomicOp.fcmpxchg: "fcas",
    AtomicOp.bit_and: "and",
    AtomicOp.bit_or: "or",
    AtomicOp.bit_xor: "xor",
}
_ATOMICS = {f"lsc_atomic_{_SPELLINGS.get(each, each)}": each for each in AtomicOp}
_TYPES = {(str(each.kind), each.itemsize): each for each in ORDINARY if each is not bf16 and each is not tf32}


def message_fields(step: Step, unit: int) -> dict[str, Any]:
    """The fields that every message has, from the suffixes of an LSC instruction."""
    kind, *hints = [each for each in step.statement.suffixes if each != _OVERFETCH] or [""]
    if kind not in ("ugm", "ugml", "slm") or not _HINTS.keys() >= set(hints):
        step.refuse("xesim does not model such a message")
    # Xe3p has a third cache. Of the two outer hints, one that keeps the data stands for both.
    outer = sorted(hints[1:], key=lambda each: each == "uc")
    pair = CacheHints(*(_HINTS[each] for each in hints[:1] + outer[:1]))
    return fields_for(MemSpace.local if kind == "slm" else MemSpace.global_, unit, pair)


def fields_for(space: MemSpace, unit: int, hints: CacheHints) -> dict[str, Any]:
    return {"buffers": frozenset(), "space": space, "elem_bytes": unit, "hints": hints}


def spell_hints(hints: CacheHints) -> list[str]:
    """The suffixes that ask for them."""
    return [next(name for name in _HINTS if _HINTS[name] is each) for each in (hints.l1, hints.l2)]


def _operands(step: Step) -> tuple[Address, Data]:
    match step.statement.operands[:2]:
        case (Address() as address, Data() as data) | (Data() as data, Address() as address):
            return address, data
        case _:
            step.refuse("xesim does not model such operands")


def _addresses(step: Step, address: Address, data: Data) -> Value:
    """Of each channel, as uint64."""
    build = step.build
    if address.model not in ("flat", "ss", "arg"):
        step.refuse(NO_SURFACES)
    is_strided, dtype = step.statement.opcode.endswith("_strided"), UNSIGNED[address.bits // 8]
    base = Direct(address.base.variable, dtype, address.base.start, vertical=not is_strided)
    found = step.read(base) if dtype is not uint16 else build.convert(step.read(base), uint32)
    if address.extension and "slm" not in step.statement.suffixes:
        found = build.convert(build.view(found, int32) if address.extension == "s" else found, uint64)
    found = build.compute("add", build.compute("mul", found, address.scale), address.offset)
    if is_strided:
        packed = build.constant(data.unit * data.vector, found.dtype)
        pitch = build.convert(step.read(address.pitch), found.dtype) if address.pitch else packed
        channels = build.constant(np.arange(step.statement.size), found.dtype)
        found = build.compute("add", found, build.compute("mul", pitch, channels))
    found = build.convert(found, uint64)
    if address.model == "ss":
        found = private.scratch_addresses(build, step.thread.setup, found)
    elif address.model == "flat" and address.surface is not None:
        found = build.compute("add", found, build.convert(step.read(address.surface), uint64))
    elif address.model == "arg":
        found = build.compute("add", found, step.symbol(IMPLICIT_ARGUMENTS))
    return build.spread(found, step.statement.size)


def _pitch_bytes(step: Step, data: Data) -> int:
    """Each unit of a vector starts a register."""
    return round_up(step.statement.size * data.register_bytes, step.arch.register_bytes)


def _registers_of(step: Step, data: Data, registers: Direct, dtype: DType) -> Direct:
    """A narrow unit lies in one end of its channel's dword."""
    size, apart = step.statement.size, data.register_bytes // dtype.itemsize
    pitch = _pitch_bytes(step, data) // dtype.itemsize
    start = registers.start + data.is_high * (data.register_bytes - dtype.itemsize)
    return Direct(registers.variable, dtype, start, pitch, size, apart)


def _read_data(step: Step, data: Data, registers: Direct, dtype: DType) -> Value:
    count = step.statement.size * data.vector
    return step.build.spread(step.read(_registers_of(step, data, registers, dtype), count), count)


def _write_data(step: Step, data: Data, found: Value) -> None:
    if isinstance(data.registers, Direct):
        build, dtype = step.build, UNSIGNED[data.register_bytes]
        found = build.convert(build.view(found, UNSIGNED[data.unit]), dtype)
        found = build.compute("shl", found, 16 * data.is_high)
        step.write(_registers_of(step, data, data.registers, dtype), found, count=found.size)


def _transfer(step: Step) -> None:
    address, data = _operands(step)
    fields, where = message_fields(step, data.unit), _addresses(step, address, data)
    transfer(step, fields, where, data, is_store="store" in step.statement.opcode)


def transfer(step: Step, fields: dict[str, Any], where: Value, data: Data, *, is_store: bool) -> None:
    """A load, a store or a prefetch, at the address that each channel has in `where`."""
    if is_store and isinstance(data.registers, Null):
        step.refuse("a store has no data")
    fields = {**fields, "action": "store" if is_store else "prefetch" if isinstance(data.registers, Null) else "load"}
    if data.is_transposed:
        _block(step, ops.SendBlock1d(**fields, count=data.vector), where, data.registers)
        return
    for first, part in _runs(step, data):
        op = ops.SendLanes(**fields, lanes=step.statement.size, vector=part.vector)
        _lanes(step, op, step.build.compute("add", where, first * data.unit), part)


def _runs(step: Step, data: Data) -> Iterator[tuple[int, Data]]:
    """The units of a lane that follow each other in memory: the first of each run, and the run's data."""
    for skipped, pairs in itertools.groupby(enumerate(data.units), lambda pair: pair[1] - pair[0]):
        positions, registers = [position for position, _ in pairs], data.registers
        if isinstance(registers, Direct):
            registers = attrs.evolve(registers, start=registers.start + positions[0] * _pitch_bytes(step, data))
        yield positions[0] + skipped, attrs.evolve(data, registers=registers, vector=len(positions), chosen=())


def _lanes(step: Step, op: ops.SendLanes, where: Value, data: Data) -> None:
    dtype, enabled = UNSIGNED[data.unit], step.build.spread(step.enabled, op.lanes)
    if isinstance(data.registers, Null):
        step.send(op, where, enabled)
    elif op.writes:
        step.send(op, where, enabled, _read_data(step, data, data.registers, dtype))
    else:
        step.send(op, where, enabled, result=(found := Value(dtype, op.lanes * op.vector)))
        _write_data(step, data, found)


def _block(step: Step, op: ops.SendBlock1d, address: Value, registers: Direct | Null) -> None:
    dtype, address = UNSIGNED[op.elem_bytes], step.build.pick(address, [0])
    with step.when_enabled():
        if isinstance(registers, Null):
            step.send(op, address)
        elif op.writes:
            step.send(op, address, step.read_raw(registers, dtype, op.count))
        else:
            step.send(op, address, result=(found := Value(dtype, op.count)))
            step.write_raw(registers, found)


def atomic_type(op: AtomicOp, unit: int) -> DType:
    """The type in which an op sees memory."""
    kind = "float" if op.startswith("f") else "signed" if op in (AtomicOp.smin, AtomicOp.smax) else "unsigned"
    return _TYPES.get((kind, unit), uint8)


def _atomic(step: Step) -> None:
    address, data = _operands(step)
    fields, where = message_fields(step, data.unit), _addresses(step, address, data)
    given = step.statement.operands[:1:-1]  # a comparison's first operand is what it expects
    atomic(step, _ATOMICS[step.statement.opcode], fields, where, data, given)


def atomic(
    step: Step, op: AtomicOp, fields: dict[str, Any], where: Value, data: Data, given: Sequence[Operand]
) -> None:
    """`given` has the op's value and then what it expects, as far as it takes them. `data` gets what it found."""
    build, lanes, dtype = step.build, step.statement.size, atomic_type(op, data.unit)
    if dtype is uint8 or data.vector > 1:
        step.refuse("xesim does not model an atomic of such a size")
    values = [_read_data(step, data, each, dtype) for each in given if isinstance(each, Direct)]
    one = build.spread(build.constant(1, dtype), lanes)
    value, expected = (*values, one, one)[:2]
    send, enabled = ops.SendAtomic(**fields, op=op, lanes=lanes), build.spread(step.enabled, lanes)
    step.send(send, where, enabled, value, expected, result=(found := Value(dtype, lanes)))
    _write_data(step, data, found)


HANDLERS = {
    **dict.fromkeys(("lsc_load", "lsc_load_quad", "lsc_load_strided"), _transfer),
    **dict.fromkeys(("lsc_store", "lsc_store_quad", "lsc_store_strided", "lsc_store_uncompressed"), _transfer),
    **dict.fromkeys(_ATOMICS, _atomic),
}
