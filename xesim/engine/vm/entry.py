"""The machine's one entry point."""

from __future__ import annotations

import functools
from collections.abc import Callable

from xesim.engine.forking import compiler_lock
from xesim.engine.vm import compilation
from xesim.engine.vm.painting import canvas_at, paint
from xesim.engine.vm.races import find_races, sweep_at
from xesim.engine.vm.scheduler import advance
from xesim.engine.vm.state import machine_at

RUN, SWEEP, PAINT = range(3)


def _resume(address: int, command: int) -> int:
    if command == SWEEP:
        find_races(sweep_at(address))
        return 0
    if command == PAINT:
        paint(canvas_at(address))
        return 0
    return advance(machine_at(address))


@functools.cache
def get_resume() -> Callable[[int, int], int]:
    """It takes an address, and runs the `Machine` there for a status, searches the `Sweep` or paints the `Canvas`."""
    with compiler_lock:
        return _load()


@functools.cache  # again, for the threads that came while the first was compiling
def _load() -> Callable[[int, int], int]:
    return compilation.load(_resume)
