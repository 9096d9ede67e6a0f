"""Moves bytes between registers and a buffer, and never any that are not the buffer's."""

from __future__ import annotations

from xesim.engine.vm.primitives import WORD, compiled, copy, fill, inlined, read64
from xesim.engine.vm.state import IN_GAP, OUTSIDE, Machine, Memory
from xesim.hardware.dtypes import POISON

# Offsets are held to this, so that no sum of a few of them overflows into range.
FAR = 1 << 60


@inlined
def clamp(number: int, least: int, most: int) -> int:
    return min(max(number, least), most)


@inlined
def is_inside(memory: Memory, offset: int, nbytes: int) -> bool:
    """Whether the bytes lie between the buffer's first and last."""
    return offset >= 0 and offset + nbytes <= memory.size


@compiled
def room_at(memory: Memory, offset: int) -> int:
    """How many bytes of the view follow on from an offset inside it. In a gap, none."""
    for axis in range(memory.gap_axes):
        stride, count = read64(memory.axes + 2 * WORD * axis), read64(memory.axes + 2 * WORD * axis + WORD)
        offset -= min(offset // stride, count - 1) * stride
    return max(memory.run_bytes - offset, 0)


@inlined
def owns(memory: Memory, offset: int, nbytes: int) -> bool:
    return is_inside(memory, offset, nbytes) and (memory.gap_axes == 0 or room_at(memory, offset) >= nbytes)


@inlined
def transfer(registers: int, host: int, nbytes: int, storing: bool) -> None:
    copy(host if storing else registers, registers if storing else host, nbytes)


@inlined
def _miss(machine: Machine, kind: int, offset: int, nbytes: int) -> None:
    if machine.missed == 0:
        machine.missed, machine.missed_offset, machine.missed_bytes = kind, offset, 0
    machine.missed_bytes += nbytes


@compiled
def move_what_fits(
    machine: Machine, memory: Memory, host: int, offset: int, registers: int, nbytes: int, storing: bool
) -> None:
    """Moves the bytes that the buffer owns, and notes the others. A load leaves those undefined."""
    first = clamp(-offset, 0, nbytes)
    last = clamp(memory.size - offset, first, nbytes)
    if not storing:
        fill(registers, POISON, nbytes)
    if last - first < nbytes:
        _miss(machine, OUTSIDE, offset if first > 0 else offset + last, nbytes - (last - first))
    while first < last:
        run = min(room_at(memory, offset + first), last - first)
        if run == 0:
            _miss(machine, IN_GAP, offset + first, 1)
        transfer(registers + first, host + offset + first, run, storing)
        first += max(run, 1)


@inlined
def move(machine: Machine, memory: Memory, host: int, offset: int, registers: int, nbytes: int, storing: bool) -> None:
    if owns(memory, offset, nbytes):
        transfer(registers, host + offset, nbytes, storing)
    else:
        move_what_fits(machine, memory, host, offset, registers, nbytes, storing)
