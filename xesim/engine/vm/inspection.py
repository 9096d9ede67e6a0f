"""What the checks ask of each message before it moves anything: the rules on its run-time values, and its cost."""

from __future__ import annotations

from xesim.engine.vm import state, steps
from xesim.engine.vm.bounds import FAR, clamp
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.primitives import WORD, Record, accessor, read8, read32, read64
from xesim.engine.vm.state import TALLY_BYTES, Flight, Group, memory_at, note_fault
from xesim.hardware import block2d, surface_checks
from xesim.hardware.arch import CACHE_LINE_BYTES

surface_field = inlined(block2d.surface_field)
surface_faults = inlined(surface_checks.surface_faults)
_SURFACE_FAULTS = surface_checks.SURFACE_FAULTS
LINE_SHIFT = CACHE_LINE_BYTES.bit_length() - 1


class Traffic(Record):
    """The values of a message's SENT tally."""

    nbytes: int
    lines: int
    whole_lines: int
    last_host: int
    """Where it last went, for prefetching."""


_traffic_at = accessor(Traffic)


@inlined
def traffic_of(tallies: int) -> Traffic:
    return _traffic_at(tallies + state.TALLY_HEADER_BYTES)


@inlined
def lane_offset(step: steps.Lanes, frame: int, base: int, lane: int) -> int:
    return wrapped(base + clamp(read64(frame + step.offsets + WORD * lane), -FAR, FAR), step.wraps)


@inlined
def wrapped(offset: int, wraps: int) -> int:
    return ((offset + (1 << 31)) & 0xFFFFFFFF) - (1 << 31) if wraps else offset


@inlined
def count_rows(tallies: int, address: int, nbytes: int, rows: int, pitch: int) -> None:
    traffic = traffic_of(tallies)
    traffic.nbytes += nbytes * rows
    alike = 1 if pitch & CACHE_LINE_BYTES - 1 else rows
    for row in range((rows if alike == 1 else min(rows, 1)) if nbytes else 0):
        start, end = address + row * pitch, address + row * pitch + nbytes
        traffic.lines += alike * ((end - 1 >> LINE_SHIFT) - (start >> LINE_SHIFT) + 1)
        traffic.whole_lines += alike * max((end >> LINE_SHIFT) - (start + CACHE_LINE_BYTES - 1 >> LINE_SHIFT), 0)


@compiled
def inspect(group: Group, flight: Flight, tallies: int, offset: int, frame: int, pc: int) -> None:
    step, address = steps.send_at(pc), memory_at(flight.memory).address
    if step.opcode == steps.BLOCK_2D:
        _inspect_block_2d(group, flight, tallies, offset, frame, steps.block_2d_at(pc))
    elif step.opcode == steps.LANES:
        _inspect_lanes(group, flight, tallies, offset, frame, steps.lanes_at(pc))
    else:
        count_rows(tallies, address + offset, step.data_bytes, 1, 0)
        if address + offset & step.unit - 1:
            note_fault(group, tallies + state.MISALIGNED * TALLY_BYTES, flight.buffer, offset, 0, 0, 0, 0)


@compiled
def _inspect_block_2d(group: Group, flight: Flight, tallies: int, offset: int, frame: int, step: steps.Block2d) -> None:
    memory, unit = memory_at(flight.memory), step.unit
    width, height, pitch = read32(frame + step.width), read32(frame + step.height), read32(frame + step.pitch)
    x, y = wrapped(read32(frame + step.x) + step.displacement, 1), read32(frame + step.y)
    faults = surface_faults(memory.address + offset, width, height, pitch, x, unit, step.transposed) << state.SURFACE
    columns, rows, stride = surface_field(width), surface_field(height), surface_field(pitch)
    faults |= (offset + (rows - 1) * stride + columns > memory.size) << state.OVERSIZED
    for kind in range(state.SURFACE + _SURFACE_FAULTS if faults else 0):
        if faults >> kind & 1:
            note_fault(group, tallies + kind * TALLY_BYTES, flight.buffer, offset, width, height, pitch, x)
    left, top = clamp(x * unit, 0, columns), clamp(y, 0, rows)
    nbytes = clamp((x + step.block_width * step.array_len) * unit, 0, columns) - left
    corner = memory.address + offset + top * stride + left
    count_rows(tallies, corner, nbytes, clamp(y + step.block_height, 0, rows) - top, stride)


@compiled
def _differ(step: steps.Lanes, frame: int, lane: int, other: int, ahead: int) -> bool:
    """Whether two lanes of a scatter, the first so far `ahead` of the other, write different values to some byte."""
    nbytes, bits = step.unit * step.vector, 0
    for byte in range(max(-ahead, 0), min(nbytes - ahead, nbytes)):
        bits |= _byte_of(step, frame, lane, byte) ^ _byte_of(step, frame, other, byte + ahead)
    return bits != 0


@inlined
def _byte_of(step: steps.Lanes, frame: int, lane: int, byte: int) -> int:
    return read8(frame + step.data + (byte // step.unit * step.lanes + lane) * step.unit + byte % step.unit)


@compiled
def _inspect_lanes(group: Group, flight: Flight, tallies: int, base: int, frame: int, step: steps.Lanes) -> None:
    """Lanes that follow on from each other count as one run. Only lanes out of order are compared in pairs."""
    address, nbytes = memory_at(flight.memory).address, step.unit * step.vector
    traffic = traffic_of(tallies)
    mask = step.unit - 1 if step.vector > 1 or steps.is_atomic(step.action) else 0
    start = end = highest = -2 * FAR
    misaligned = duplicate = twin = -1
    for lane in range(step.lanes):
        if not read8(frame + step.predicates + lane):
            continue
        at = address + lane_offset(step, frame, base, lane)
        misaligned = lane if misaligned < 0 and at & mask else misaligned
        if at != end or at < highest:
            count_rows(tallies, start, end - start, 1, 0)
            shares_line = at >= highest and at >> LINE_SHIFT == highest - 1 >> LINE_SHIFT
            for other in range(lane if at < highest else 0):
                if read8(frame + step.predicates + other):
                    there = address + lane_offset(step, frame, base, other)
                    shares_line |= there >> LINE_SHIFT == at >> LINE_SHIFT
                    is_overlap = abs(there - at) < nbytes and duplicate < 0 and step.action == steps.STORE
                    if is_overlap and (not step.is_compiled or _differ(step, frame, lane, other, at - there)):
                        duplicate, twin = lane, other
            traffic.lines -= shares_line
            start = at
        end = at + nbytes
        highest = max(highest, end)
    count_rows(tallies, start, end - start, 1, 0)
    for kind, lane in ((state.MISALIGNED, misaligned), (state.DUPLICATE, duplicate)):
        if lane >= 0:
            offset = lane_offset(step, frame, base, lane)
            note_fault(group, tallies + kind * TALLY_BYTES, flight.buffer, offset, lane, twin, 0, 0)
