"""Runs one thread until it has to stop."""

from __future__ import annotations

from xesim.engine.vm import barriers, state, steps
from xesim.engine.vm.compilation import compiled, inlined
from xesim.engine.vm.messages import send
from xesim.engine.vm.plain import is_all_zero, send_blocks, send_run
from xesim.engine.vm.primitives import WORD, call, copy, fill, read8, read32, read64
from xesim.engine.vm.state import Group, Machine, Thread
from xesim.hardware.dtypes import POISON


@compiled
def run_thread(machine: Machine, group: Group, thread: Thread) -> int:
    pc, frame, status = thread.pc, thread.frame, state.GO_ON
    while status == state.GO_ON:
        opcode, following = steps.step_at(pc).opcode, pc + steps.step_at(pc).length
        if opcode == steps.EVALUATE:
            step = steps.evaluate_at(pc)
            call(step.body, frame + step.result, frame, pc + steps.EVALUATE_BYTES, 0, step.count)
        elif opcode == steps.COMPUTE:
            op = steps.compute_at(pc)
            call(op.body, frame + op.result, frame + op.a, frame + op.b, frame + op.c, op.count)
        elif opcode == steps.MOVE:
            move = steps.move_at(pc)
            copy(frame + move.target, frame + move.source, move.nbytes)
        elif opcode == steps.JUMP_UNLESS:
            if not read8(frame + steps.jump_at(pc).condition):
                following = pc + steps.jump_at(pc).distance
        elif opcode == steps.JUMP:
            following = pc + steps.jump_at(pc).distance
            thread.fuel -= steps.jump_at(pc).fuel
            if thread.fuel <= 0:
                status = state.OUT_OF_FUEL
        elif opcode <= steps.WRITE_WINDOW:
            _move_registers(frame, pc)
        elif opcode <= steps.LANES:
            if steps.send_at(pc).mode == steps.SCAN:
                sent: int = is_all_zero(frame + steps.send_at(pc).data, steps.send_at(pc).data_bytes)
            elif opcode == steps.BLOCK_2D:
                sent = send_blocks(machine, group, thread, pc)
            else:
                sent = send_run(machine, group, thread, pc)
            if sent:
                following = pc + sent * steps.step_at(pc).length
            elif not send(machine, group, thread, pc):
                following, status = pc, state.LEDGER_FULL
        elif opcode == steps.COUNT:
            state.count_visit(group, machine.tallies + steps.sync_at(pc).tallies)
        elif opcode == steps.REPORT:
            if read8(frame + steps.note_at(pc).condition):
                _report(machine, group, frame, pc)
        elif opcode == steps.RECORD:
            if not _record(machine, group, frame, pc):
                following, status = pc, state.LOG_FULL
        elif opcode <= steps.FENCE:
            if barriers.synchronise(machine, group, thread, steps.sync_at(pc)):
                following, status = pc if opcode == steps.WAIT else following, state.YIELDED
        elif opcode == steps.YIELD:
            status = state.YIELDED
        elif opcode == steps.EXIT:
            thread.fuel -= steps.jump_at(pc).fuel
            status = state.FINISHED
        else:
            following, status = pc, state.HOST_TURN
        pc = following
    thread.pc = pc
    return status


@compiled
def _move_registers(frame: int, pc: int) -> None:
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
    start = step.start + read32(frame + step.shift)
    window, value = frame + step.whole + start, frame + step.value
    reading = step.opcode == steps.READ_WINDOW
    if 0 <= start <= step.whole_bytes - step.nbytes:
        copy(value if reading else window, window if reading else value, step.nbytes)
    elif reading:
        fill(value, POISON, step.nbytes)


@inlined
def _copy_values(target: int, frame: int, pc: int) -> None:
    """Lays a note's values out from `target`, each on a word boundary."""
    for index in range(steps.note_at(pc).count):
        row = pc + steps.NOTE_BYTES + 2 * WORD * index
        copy(target, frame + read64(row), read64(row + WORD))
        target += (read64(row + WORD) + WORD - 1) & -WORD


@compiled
def _report(machine: Machine, group: Group, frame: int, pc: int) -> None:
    values = state.count_fault(group, machine.tallies + steps.note_at(pc).tallies)
    if values:
        _copy_values(values, frame, pc)


@compiled
def _record(machine: Machine, group: Group, frame: int, pc: int) -> bool:
    """Adds an entry to the log, unless the log needs more room first."""
    step = steps.note_at(pc)
    tally = state.tally_at(machine.tallies + step.tallies)
    if tally.count < step.limit and not machine.log_closed:
        if machine.log_cursor + step.entry_bytes > machine.log_end:
            return False
        entry = state.entry_at(machine.log_cursor)
        entry.size, entry.site, entry.group, entry.thread = step.entry_bytes, step.site, group.id, group.cursor
        entry.order = group.events
        group.events += 1
        _copy_values(machine.log_cursor + state.ENTRY_BYTES, frame, pc)
        machine.log_cursor += step.entry_bytes
    tally.count += 1
    return True
