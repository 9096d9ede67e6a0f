"""What each memory message does: it is cut into rectangles, which `bounds` moves."""

from __future__ import annotations

from xesim.engine.vm import state, steps
from xesim.engine.vm.bounds import FAR, clamp, move, note_change, owns, transfer
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.inspection import count_rows, inspect, lane_offset, surface_faults, surface_field, wrapped
from xesim.engine.vm.ledger import enter, has_room, ledger_at
from xesim.engine.vm.primitives import WORD, call, fill, read8, read32, read64
from xesim.engine.vm.state import Flight, Group, Machine, Thread, flight_at, memory_at, note_fault, tally_at
from xesim.hardware.block2d import SURFACE_LIMIT
from xesim.hardware.dtypes import POISON


@compiled
def send_plainly(machine: Machine, group: Group, thread: Thread, pc: int) -> int:
    """Sends a burst of block messages that are whole, legal and inside their buffer, as most are.

    Gives how many it sent. It leaves any other message to `send`, and so the first visit to each too.
    """
    step, frame = steps.block_2d_at(pc), thread.frame
    buffer, offset = read32(frame + step.buffer), read64(frame + step.offset)
    memory = memory_at(machine.buffers + buffer * state.MEMORY_BYTES)
    is_new = tally_at(machine.tallies + step.tallies).count == 0
    if step.mode | memory.gap_axes | machine.watching or is_new or not 0 <= offset < memory.size:
        return 0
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
    else:
        nbytes, rows, pitch, blocks, offset = step.data_bytes * step.burst, 1, 0, 1, offset + step.displacement
        is_legal = offset >= 0 and not memory.address + offset & step.unit - 1
    if not is_legal or offset + (rows - 1) * pitch + blocks * nbytes > memory.size:
        return 0
    if machine.checking and not _account(machine, group, thread, pc, buffer, offset, blocks * nbytes, rows, pitch):
        return 0
    for member in range(step.burst):
        tally_at(machine.tallies + steps.send_at(pc + member * step.length).tallies).count += 1
    host, data = memory.host + (group.slm if memory.in_slm else 0) + offset, frame + step.data
    # Memory is walked along its rows if there are enough blocks side by side, and otherwise down each block.
    is_wide = blocks > 2
    outer, host_step, data_step = (rows, pitch, nbytes) if is_wide else (blocks, nbytes, rows * nbytes)
    inner, host_pitch, data_pitch = (blocks, nbytes, rows * nbytes) if is_wide else (rows, pitch, nbytes)
    for at in range(outer if step.action != steps.PREFETCH else 0):
        transfer(
            host + at * host_step,
            host_pitch,
            data + at * data_step,
            data_pitch,
            nbytes,
            inner,
            step.action == steps.STORE,
        )
    return step.burst


@compiled
def _account(
    machine: Machine, group: Group, thread: Thread, pc: int, buffer: int, offset: int, span: int, rows: int, pitch: int
) -> bool:
    """Counts and records each message of a plain burst, unless a ledger needs more room."""
    step, flight = steps.block_2d_at(pc), flight_at(machine.flight)
    flight.buffer, flight.memory = buffer, machine.buffers + buffer * state.MEMORY_BYTES
    memory, blocks = memory_at(flight.memory), step.array_len if step.opcode == steps.BLOCK_2D else 1
    is_kept = memory.domain != 0 and step.action != steps.PREFETCH
    if is_kept and not has_room(
        machine, ledger_at(group.ledger if memory.in_slm else machine.ledger), blocks * step.burst
    ):
        return False
    span //= step.burst
    nbytes = span // blocks
    for member in range(step.burst):
        own, start = steps.send_at(pc + member * step.length), offset + member * span
        count_rows(machine.tallies + own.tallies, memory.address + start, span, rows, pitch)
        flight.site = own.site
        for block in range(blocks if is_kept else 0):
            enter(
                machine,
                group,
                thread,
                flight,
                step.action,
                start + block * nbytes,
                block * rows * nbytes,
                nbytes,
                rows,
                pitch,
                nbytes,
            )
    thread.last_site, thread.last_buffer, thread.last_offset = step.site, buffer, offset
    return True


@compiled
def send(machine: Machine, group: Group, thread: Thread, pc: int) -> bool:
    """Sends a message, unless a ledger needs more room first."""
    step, flight, frame = steps.send_at(pc), flight_at(machine.flight), thread.frame
    if step.mode == steps.SCAN and _is_all_zero(frame + step.data, step.data_bytes):
        return True
    flight.buffer = read32(frame + step.buffer)
    flight.memory = machine.buffers + flight.buffer * state.MEMORY_BYTES
    memory, tallies = memory_at(flight.memory), machine.tallies + step.tallies
    if memory.domain and not has_room(
        machine, ledger_at(group.ledger if memory.in_slm else machine.ledger), step.records
    ):
        return False
    flight.host = (
        memory.host + (group.slm if memory.in_slm else 0) + (memory.shadow if step.mode == steps.MIRROR else 0)
    )
    flight.data, flight.action, flight.mode, flight.site = frame + step.data, step.action, step.mode, step.site
    flight.missed = flight.undefined = 0
    offset = clamp(read64(frame + step.offset), -FAR, FAR) + step.displacement * (step.opcode == steps.BLOCK_1D)
    offset = wrapped(offset, step.wraps)
    if step.mode == steps.REAL:
        state.count_visit(group, tallies)
        if machine.checking:
            inspect(group, flight, tallies, offset, frame, pc)
    if step.action == steps.PREFETCH:  # there are no caches
        return True
    if step.opcode == steps.BLOCK_1D:
        move(machine, group, thread, flight, offset, 0, step.data_bytes, 1, 0, 0)
    elif step.opcode == steps.BLOCK_2D:
        _block_2d(machine, group, thread, flight, offset, steps.block_2d_at(pc))
    else:
        _lanes(machine, group, thread, flight, offset, steps.lanes_at(pc))
    if flight.missed and step.mode == steps.REAL:
        tally = tallies + flight.missed * state.TALLY_BYTES
        note_fault(group, tally, flight.buffer, flight.missed_offset, flight.missed_bytes, 0, 0, 0)
    if flight.undefined:
        note_fault(
            group, tallies, flight.undefined, flight.buffer, flight.undefined_offset, flight.undefined_bytes, 0, 0
        )
    return True


@inlined
def _is_all_zero(address: int, nbytes: int) -> bool:
    bits = 0
    for word in range(nbytes // WORD):
        bits |= read64(address + word * WORD)
    for byte in range(nbytes & -WORD, nbytes):
        bits |= read8(address + byte)
    return bits == 0


@compiled
def _block_2d(machine: Machine, group: Group, thread: Thread, flight: Flight, base: int, step: steps.Block2d) -> None:
    """Clips to the surface unit by unit. What is clipped loads as zero."""
    frame, unit = thread.frame, step.unit
    width, pitch = surface_field(read32(frame + step.width)) & -unit, surface_field(read32(frame + step.pitch))
    y, row_bytes = read32(frame + step.y), step.block_width * unit
    top = clamp(-y, 0, step.block_height)
    rows = clamp(surface_field(read32(frame + step.height)) - y, top, step.block_height) - top
    for block in range(step.array_len):
        register, x = (
            block * step.block_height * row_bytes,
            wrapped(read32(frame + step.x) + step.displacement, 1) * unit + block * row_bytes,
        )
        left = clamp(-x, 0, row_bytes)
        nbytes = clamp(width - x, left, row_bytes) - left
        if step.action == steps.LOAD and (nbytes < row_bytes or rows < step.block_height):
            fill(flight.data + register, 0, step.block_height * row_bytes)
        if nbytes and rows:
            offset, register = base + (y + top) * pitch + x + left, register + top * row_bytes + left
            move(machine, group, thread, flight, offset, register, nbytes, rows, pitch, row_bytes)


@compiled
def _lanes(machine: Machine, group: Group, thread: Thread, flight: Flight, base: int, step: steps.Lanes) -> None:
    """Lanes act in rising order, and a disabled lane's register is left undefined.

    Enabled lanes that are evenly spaced, without overlapping, move together.
    """
    frame, unit, lane = thread.frame, step.unit, 0
    if step.mode != steps.SCAN and step.action != steps.STORE:
        fill(flight.data, POISON, step.data_bytes)
        if step.action >= steps.ATOMIC:
            _update(machine, flight, frame, base, step)
    while lane < step.lanes:
        first, offset, pitch = lane, lane_offset(step, frame, base, lane), 0
        lane += 1
        if not read8(frame + step.predicates + first):
            continue
        if lane < step.lanes:
            pitch = lane_offset(step, frame, base, lane) - offset
        while (
            unit * step.vector <= pitch < 1 << 32
            and lane < step.lanes
            and read8(frame + step.predicates + lane)
            and lane_offset(step, frame, base, lane) == offset + (lane - first) * pitch
        ):
            lane += 1
        nbytes, rows = (unit * (lane - first), 1) if pitch == unit else (unit, lane - first)
        for item in range(step.vector):
            register = (item * step.lanes + first) * unit
            move(machine, group, thread, flight, offset + item * unit, register, nbytes, rows, pitch * (rows > 1), unit)


@compiled
def _update(machine: Machine, flight: Flight, frame: int, base: int, step: steps.Lanes) -> None:
    for lane in range(step.lanes):
        offset, register = lane_offset(step, frame, base, lane), lane * step.unit
        if read8(frame + step.predicates + lane) and owns(memory_at(flight.memory), offset, step.unit, 1, 0):
            value, expected = frame + step.value + register, frame + step.expected + register
            call(step.body, flight.data + register, flight.host + offset, value, expected, 1)
            note_change(machine, flight.data + register, flight.host + offset, step.unit)
