"""The steps that poison registers, or move them in pieces or by a run-time distance."""

from __future__ import annotations

from xesim.engine.vm import steps
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.primitives import WORD, copy, copy_listed, fill, read32, read64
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
    value, writing, last = frame + step.value, step.opcode == steps.WRITE_WINDOW, step.whole_bytes - step.nbytes
    whole, shifts, least = frame + step.whole + step.start, frame + step.shift, -step.start
    if not writing and not (step.count == 1 and 0 <= read32(shifts) - least <= last):
        fill(value, POISON, step.count * step.nbytes)
    if last >= 0:
        move_listed(value, whole, shifts, step.count, step.nbytes, least, least + last, writing)


@compiled
def move_listed(pieces: int, whole: int, table: int, count: int, nbytes: int, least: int, most: int, out: bool) -> None:
    """Copies pieces in a row `out` to their places in `whole`, or in from them. A table of int32 gives the places.

    Those whose places are not from `least` to `most` are left.
    """
    copy_listed(pieces, whole, table, count, nbytes, least, most, out)
