"""The short way for messages that are one whole, legal rectangle inside their buffer, as most are."""

from __future__ import annotations

from xesim.engine.vm import state, steps
from xesim.engine.vm.bounds import transfer
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.inspection import count_rows, surface_faults, traffic_of
from xesim.engine.vm.ledger import enter, has_room, ledger_at
from xesim.engine.vm.primitives import WORD, address_of, prefetch, read8, read32, read64
from xesim.engine.vm.state import Group, Machine, Thread, flight_at, memory_at, tally_at
from xesim.hardware.arch import CACHE_LINE_BYTES
from xesim.hardware.block2d import SURFACE_LIMIT

_CACHED_BYTES = 1 << 20
"""A buffer up to this size stays near the core without being prefetched."""


@compiled
def send_plainly(machine: Machine, group: Group, thread: Thread, pc: int) -> int:
    """Sends a burst, and gives how many it sent. It leaves any other message to `send`, and the first visit too."""
    step, frame = steps.block_2d_at(pc), thread.frame
    buffer, offset = read32(frame + step.buffer), read64(frame + step.offset)
    memory, tallies = memory_at(machine.buffers + buffer * state.MEMORY_BYTES), machine.tallies + step.tallies
    if step.mode | memory.gap_axes | machine.watching or tally_at(tallies).count == 0 or not 0 <= offset < memory.size:
        return 0
    nbytes, rows, pitch, blocks = step.data_bytes * step.burst, 1, 0, 1
    if step.opcode == steps.BLOCK_2D:
        nbytes, rows, blocks = step.block_width * step.unit, step.block_height, step.array_len * step.burst
        width, height, pitch = read32(frame + step.width), read32(frame + step.height), read32(frame + step.pitch)
        x, y = read32(frame + step.x) + step.displacement, read32(frame + step.y)
        is_whole = (x | y | width - x * step.unit - blocks * nbytes | height - y - rows) >= 0
        if not is_whole or (width - 1 | height - 1 | pitch - 1) & -SURFACE_LIMIT:
            return 0
        is_legal = not machine.checking or (
            offset + (height - 1) * pitch + width <= memory.size
            and not surface_faults(memory.address + offset, width, height, pitch, x, step.unit, step.transposed)
            and not nbytes & 3
        )
        offset += y * pitch + x * step.unit
    elif step.opcode == steps.BLOCK_1D:
        offset += step.displacement
        is_legal = offset >= 0 and not memory.address + offset & step.unit - 1
    else:
        lanes = steps.lanes_at(pc)
        first, nbytes = read64(frame + lanes.offsets), lanes.lanes * lanes.unit
        is_legal = -offset <= first < memory.size and _is_one_run(lanes, frame)
        offset += first
    span = blocks * nbytes
    if not is_legal or offset + (rows - 1) * pitch + span > memory.size:
        return 0
    if machine.checking and not _account(machine, group, thread, pc, buffer, offset, span, rows, pitch):
        return 0
    for member in range(step.burst):
        tally_at(machine.tallies + steps.send_at(pc + member * step.length).tallies).count += 1
    if step.action == steps.PREFETCH:  # there are no caches
        return step.burst
    host, data = memory.host + (group.slm if memory.in_slm else 0) + offset, frame + step.data
    # Memory is walked along its rows if there are enough blocks side by side, and otherwise down each block.
    is_wide, storing = blocks > 2, step.action == steps.STORE
    outer, host_step, data_step = (rows, pitch, nbytes) if is_wide else (blocks, nbytes, rows * nbytes)
    inner, host_pitch, data_pitch = (blocks, nbytes, rows * nbytes) if is_wide else (rows, pitch, nbytes)
    for at in range(outer):
        transfer(host + at * host_step, host_pitch, data + at * data_step, data_pitch, nbytes, inner, storing)
    if memory.size > _CACHED_BYTES:
        _look_ahead(tallies, host, span, rows, pitch)
    return step.burst


@inlined
def _is_one_run(step: steps.Lanes, frame: int) -> bool:
    """Whether every lane is enabled, and goes on from the one before."""
    first, differences = read64(frame + step.offsets), (step.vector - 1) | (step.action >= steps.ATOMIC)
    for lane in range(step.lanes):
        differences |= read64(frame + step.offsets + WORD * lane) - first - lane * step.unit
        differences |= read8(frame + step.predicates + lane) == 0
    return differences == 0


@inlined
def _look_ahead(tallies: int, host: int, span: int, rows: int, pitch: int) -> None:
    """An instruction mostly moves on by as much as it last did, in jumps that the CPU's prefetcher cannot follow."""
    traffic = traffic_of(tallies)
    ahead, traffic.last_host = 2 * host - traffic.last_host, host
    for row in range(rows):
        for line in range(span // CACHE_LINE_BYTES + 1):
            prefetch(ahead + row * pitch + line * CACHE_LINE_BYTES)


@inlined
def _account(
    machine: Machine, group: Group, thread: Thread, pc: int, buffer: int, offset: int, span: int, rows: int, pitch: int
) -> bool:
    """Counts and records the messages of a burst, unless a ledger needs more room."""
    step, memory = steps.block_2d_at(pc), memory_at(machine.buffers + buffer * state.MEMORY_BYTES)
    blocks, nbytes = 1, step.data_bytes if step.opcode == steps.BLOCK_1D else span
    if step.opcode == steps.BLOCK_2D:
        blocks, nbytes = step.array_len, step.block_width * step.unit
    if memory.domain and step.action != steps.PREFETCH:
        if not has_room(machine, ledger_at(group.ledger if memory.in_slm else machine.ledger), blocks * step.burst):
            return False
        flight = flight_at(machine.flight)
        flight.buffer, flight.memory, flight.site = buffer, address_of(memory), step.site
        if memory.in_slm or span == nbytes:
            for member in range(step.burst):
                flight.site = step.site + member
                for block in range(blocks):
                    start, register = offset + (member * blocks + block) * nbytes, block * rows * nbytes
                    enter(machine, group, thread, flight, step.action, start, register, nbytes, rows, pitch, nbytes)
        else:
            flight.blocks = blocks
            enter(machine, group, thread, flight, step.action, offset, 0, span, rows, pitch, nbytes)
            flight.blocks = 0
    for member in range(step.burst):
        tallies = machine.tallies + steps.send_at(pc + member * step.length).tallies
        count_rows(tallies, memory.address + offset + member * blocks * nbytes, blocks * nbytes, rows, pitch)
    thread.last_site, thread.last_buffer, thread.last_offset = step.site, buffer, offset
    return True
