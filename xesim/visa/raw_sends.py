"""Messages that a kernel has encoded itself, as XeTLA does. Each is decoded into the instruction that it stands for."""

from __future__ import annotations

from typing import NamedTuple

import attrs

from xesim.hardware.cache_hints import CacheHints
from xesim.hardware.choices import FenceOp, FenceScope
from xesim.hardware.dtypes import int32, uint32
from xesim.visa import lanes, named_barriers, sync
from xesim.visa.blocks import send_block
from xesim.visa.step import Step
from xesim.visa.syntax import Address, BlockData, Data, Direct, Null, Operand, SurfacePayload

_GATEWAY = 3
_LSC_UNITS = {1: "ugml", 14: "slm", 15: "ugm"}
_UNIT_BITS = 0xF
"""Of the extended descriptor."""

_SIGNAL_BARRIER = 4
_BARRIER_DWORD = 2
_BARRIER_FIELDS = (0, 8), (14, 2), (16, 8), (24, 8)
"""The first bit and the width of the id, the role, the producers and the consumers."""

_ATOMICS = "iinc idec load store iadd isub smin smax umin umax icas fadd fsub fmin fmax fcas and or xor"
_OPCODES = {
    0x00: "lsc_load",
    0x03: "lsc_load_block2d",
    0x04: "lsc_store",
    0x07: "lsc_store_block2d",
    **{code: f"lsc_atomic_{name}" for code, name in enumerate(_ATOMICS.split(), 0x08)},
    0x1C: "lsc_store_uncompressed",
    0x1F: "lsc_fence",
}
_DATA_SIZES = (1, 1), (2, 2), (4, 4), (8, 8), (1, 4), (2, 4), (2, 4)
"""By their codes, the bytes of a unit in memory and in a register. The last lies in the upper half of its dword."""
_VECTOR_SIZES = 1, 2, 3, 4, 8, 16, 32, 64
_MOST_STATED_REGISTERS = 31
"""A 2D load that fills 32 registers states this many."""


class _Message(NamedTuple):
    unit: int
    descriptor: int
    payload: Direct
    """Its addresses, or whatever else comes first."""
    data: Direct | Null
    data_registers: int
    result: Direct | Null
    result_registers: int

    def field(self, first: int, width: int) -> int:
        return self.descriptor >> first & (1 << width) - 1


def _raw_send(step: Step) -> None:
    message = _read_message(step)
    if message.unit == _GATEWAY and message.field(0, 3) == _SIGNAL_BARRIER:
        _signal(step, message.payload)
        return
    opcode = _OPCODES.get(message.field(0, 6))
    if message.unit not in _LSC_UNITS or opcode is None:
        step.refuse(f"xesim does not model the message {message.descriptor:#x} to unit {message.unit}")
    if opcode == "lsc_fence":
        _fence(step, message)
    elif message.field(29, 2):
        step.refuse("xesim does not model surfaces")
    elif message.field(9, 3) >= (4 if opcode.endswith("block2d") else len(_DATA_SIZES)):
        step.refuse("no message has such a size of data")
    elif opcode.endswith("block2d"):
        _block(step, message, opcode)
    else:
        _lanes(step, message, opcode)


def _read_message(step: Step) -> _Message:
    """`raw_send` has its unit in the extended descriptor, and no second source."""
    match step.statement.suffixes, step.statement.operands:
        case counts, (
            extended,
            descriptor,
            Direct() as payload,
            Direct() | Null() as data,
            Direct() | Null() as result,
        ):
            if len(counts) != 4 or not all(map(str.isdecimal, counts)):
                step.refuse("it needs a unit and three counts of registers")
            unit, _, data_registers, result_registers = map(int, counts)
        case (), (extended, _, received, descriptor, Direct() as payload, Direct() | Null() as result):
            unit, result_registers = _known(step, extended) & _UNIT_BITS, _known(step, received)
            data, data_registers = Null(), 0
        case _:
            step.refuse("xesim does not model such operands")
    if unit in _LSC_UNITS and _known(step, extended) >> 12:
        step.refuse("xesim does not model an offset or a surface in an extended descriptor")
    data, result = (each if count else Null() for each, count in ((data, data_registers), (result, result_registers)))
    return _Message(unit, _known(step, descriptor), payload, data, data_registers, result, result_registers)


def _known(step: Step, operand: Operand) -> int:
    number = step.read(operand, 1).integer
    if number is None:
        step.refuse("xesim does not model a message whose descriptor is worked out at run time")
    return uint32.wrap(number)


def _signal(step: Step, payload: Direct) -> None:
    build = step.build
    with step.when_enabled():
        word = step.read_raw(attrs.evolve(payload, start=payload.start + _BARRIER_DWORD * int32.itemsize), int32, 1)
        fields = (build.compute("and", build.compute("shr", word, at), (1 << bits) - 1) for at, bits in _BARRIER_FIELDS)
        named_barriers.signal(step, *fields)


def _as_instruction(step: Step, opcode: str, suffixes: tuple[str, ...], *operands: Operand) -> Step:
    """It keeps the text that findings and errors show."""
    return Step(step.thread, attrs.evolve(step.statement, opcode=opcode, suffixes=suffixes, operands=operands))


def _suffixes(message: _Message, opcode: str) -> tuple[str, ...]:
    hints = CacheHints.decode(message.field(17, 3), writes=not opcode.startswith("lsc_load"))
    return _LSC_UNITS[message.unit], *lanes.spell_hints(hints)


def _fence(step: Step, message: _Message) -> None:
    scope, op = message.field(9, 3), message.field(12, 3)
    if scope >= len(FenceScope) or op >= len(FenceOp):
        step.refuse("xesim does not model such a fence")
    suffixes = _LSC_UNITS[message.unit], list(FenceOp)[op].value, list(FenceScope)[scope].value
    sync.HANDLERS["lsc_fence"](_as_instruction(step, "lsc_fence", suffixes))


def _block(step: Step, message: _Message, opcode: str) -> None:
    is_store = "store" in opcode
    registers = message.data if is_store else message.result
    count = message.data_registers if is_store else message.result_registers
    data = BlockData(
        registers, 1 << message.field(9, 3), 0, 0, 0, bool(message.field(15, 1)), bool(message.field(7, 1))
    )
    nbytes = (count + (count == _MOST_STATED_REGISTERS)) * step.arch.register_bytes
    decoded = _as_instruction(step, opcode, _suffixes(message, opcode))
    send_block(decoded, SurfacePayload(message.payload), data, is_store=is_store, nbytes=nbytes)


def _lanes(step: Step, message: _Message, opcode: str) -> None:
    if not message.field(7, 2):
        step.refuse("no message has such a size of address")
    if isinstance(message.data, Null) and not opcode.endswith(("load", "inc", "dec")):
        step.refuse("xesim does not model data that is not a source of its own")
    size, registers = message.field(9, 3), message.data if opcode.startswith("lsc_store") else message.result
    address = Address("flat", message.payload, 8 << message.field(7, 2))
    vector, is_high = _VECTOR_SIZES[message.field(12, 3)], size == len(_DATA_SIZES) - 1
    data = Data(registers, *_DATA_SIZES[size], vector, bool(message.field(15, 1)), is_high)
    second: Direct | Null = Null()
    if opcode.endswith("cas") and isinstance(message.data, Direct):
        start = message.data.start + message.data_registers // 2 * step.arch.register_bytes
        second = attrs.evolve(message.data, start=start)
    lanes.HANDLERS[opcode](
        _as_instruction(step, opcode, _suffixes(message, opcode), address, data, message.data, second)
    )


HANDLERS = dict.fromkeys(("raw_send", "raw_sends"), _raw_send)
