"""What each memory message does."""

from __future__ import annotations

from xesim.engine.vm import steps
from xesim.engine.vm.bounds import FAR, clamp, is_inside, move, move_what_fits, owns, transfer
from xesim.engine.vm.primitives import WORD, call, compiled, fill, inlined, read8, read32, read64, write64
from xesim.engine.vm.state import (
    MEMORY_BYTES,
    TALLY_BYTES,
    Group,
    Machine,
    Memory,
    count_fault,
    memory_at,
    tally_at,
)
from xesim.hardware import block2d
from xesim.hardware.dtypes import POISON

_surface_field = inlined(block2d.surface_field)


@compiled
def send(machine: Machine, group: Group, frame: int, pc: int) -> None:
    step = steps.send_at(pc)
    tally_at(machine.tallies + step.tallies).count += 1
    if step.action == steps.PREFETCH:  # there are no caches
        return
    index = read32(frame + step.buffer)
    memory = memory_at(machine.buffers + index * MEMORY_BYTES)
    host = memory.host + (group.slm if memory.in_slm else 0)
    offset = _wrapped(clamp(read64(frame + step.offset), -FAR, FAR), step.wraps)
    if step.opcode == steps.BLOCK_1D:
        nbytes = steps.block_1d_at(pc).nbytes
        move(machine, memory, host, offset, frame + step.data, nbytes, step.action == steps.STORE)
    elif step.opcode == steps.BLOCK_2D:
        _block_2d(machine, memory, host, offset, frame, steps.block_2d_at(pc))
    else:
        _lanes(machine, memory, host, offset, frame, steps.lanes_at(pc))
    if machine.missed:
        values = count_fault(group, machine.tallies + step.tallies + machine.missed * TALLY_BYTES)
        machine.missed = 0
        if values:
            write64(values, index)
            write64(values + WORD, machine.missed_offset)
            write64(values + 2 * WORD, machine.missed_bytes)


@inlined
def _wrapped(offset: int, wraps: int) -> int:
    return ((offset + (1 << 31)) & 0xFFFFFFFF) - (1 << 31) if wraps else offset


@inlined
def _block_2d(machine: Machine, memory: Memory, host: int, base: int, frame: int, step: steps.Block2d) -> None:
    """Clips to the surface unit by unit. What is clipped loads as zero."""
    storing = step.action == steps.STORE
    columns = _surface_field(read32(frame + step.width)) // step.unit
    pitch = _surface_field(read32(frame + step.pitch))
    y = read32(frame + step.y)
    top = clamp(-y, 0, step.block_height)
    rows = clamp(_surface_field(read32(frame + step.height)) - y, top, step.block_height) - top
    row_bytes = step.block_width * step.unit
    for block in range(step.array_len):
        registers = frame + step.data + block * step.block_height * row_bytes
        x = read32(frame + step.x) + block * step.block_width
        left = clamp(-x, 0, step.block_width)
        nbytes = (clamp(columns - x, left, step.block_width) - left) * step.unit
        if not storing and (nbytes < row_bytes or rows < step.block_height):
            fill(registers, 0, step.block_height * row_bytes)
        if nbytes == 0:
            continue
        registers += top * row_bytes + left * step.unit
        offset = base + (y + top) * pitch + (x + left) * step.unit
        if memory.gap_axes == 0 and is_inside(memory, offset, (rows - 1) * pitch + nbytes):
            for row in range(rows):
                transfer(registers + row * row_bytes, host + offset + row * pitch, nbytes, storing)
        else:
            for row in range(rows):
                move(machine, memory, host, offset + row * pitch, registers + row * row_bytes, nbytes, storing)


@inlined
def _lanes(machine: Machine, memory: Memory, host: int, base: int, frame: int, step: steps.Lanes) -> None:
    """Lanes act in rising order. A disabled lane's register is left undefined."""
    storing, unit = step.action == steps.STORE, step.unit
    if not storing:
        fill(frame + step.data, POISON, step.lanes * step.vector * unit)
    for lane in range(step.lanes):
        if not read8(frame + step.predicates + lane):
            continue
        offset = _wrapped(base + clamp(read64(frame + step.offsets + WORD * lane), -FAR, FAR), step.wraps)
        registers = frame + step.data + lane * unit
        if step.action != steps.ATOMIC:
            for item in range(step.vector):
                move(machine, memory, host, offset + item * unit, registers + item * step.lanes * unit, unit, storing)
        elif owns(memory, offset, unit):
            value, expected = frame + step.value + lane * unit, frame + step.expected + lane * unit
            call(step.body, registers, host + offset, value, expected, 1)
        else:
            move_what_fits(machine, memory, host, offset, registers, unit, storing)
