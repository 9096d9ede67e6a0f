"""The steps that poison registers, or move them in pieces or by a run-time distance."""

from __future__ import annotations

from xesim.engine.vm import steps
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.primitives import WORD, copy, fill, read32, read64
from xesim.hardware.dtypes import POISON


@compiled
def move_registers(frame: int, pc: int) -> None:
    step, table = steps.move_at(pc), pc + steps.MOVE_BYTES
    target, source = frame + step.target, frame + step.source
    if step.opcode == steps.FILL:
        fill(target, POISON, step.nbytes)
    elif step.opcode == steps.PICK:
        for piece in range(step.count):
            offset = read64(table + WORD * piece)
            if offset < 0:
                fill(target + piece * step.nbytes, 0, step.nbytes)
            else:
                copy(target + piece * step.nbytes, source + offset, step.nbytes)
    elif step.opcode == steps.PLACE:
        for piece in range(step.count):
            copy(target + read64(table + WORD * piece), source + piece * step.nbytes, step.nbytes)
    else:
        _move_window(frame, steps.window_at(pc))


@inlined
def _move_window(frame: int, step: steps.Window) -> None:
    whole, shifts, first, nbytes = frame + step.whole, frame + step.shift, step.start, step.nbytes
    value, last, reading = frame + step.value, step.whole_bytes - nbytes, step.opcode == steps.READ_WINDOW
    for piece in range(step.count):
        start = first + read32(shifts + 4 * piece)
        if 0 <= start <= last:
            copy(value if reading else whole + start, whole + start if reading else value, nbytes)
        elif reading:
            fill(value, POISON, nbytes)
        value += nbytes
