"""The machine's one entry point."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from numba.core import event

from xesim.engine.vm import compilation
from xesim.engine.vm.races import find_races, sweep_at
from xesim.engine.vm.scheduler import advance
from xesim.engine.vm.state import machine_at

RUN, SWEEP = range(2)

_lock = threading.Lock()


def _resume(address: int, command: int) -> int:
    if command == SWEEP:
        find_races(sweep_at(address))
        return 0
    return advance(machine_at(address))


def get_resume() -> Callable[[int, int], int]:
    """It runs the `Machine` at an address and gives a status, or with SWEEP searches a `Sweep` for races."""
    with _lock:
        return _load()


@functools.cache
def _load() -> Callable[[int, int], int]:
    with event.install_listener("numba:run_pass", _Announcer()):
        return compilation.load(_resume)


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            print("xesim: compiling the engine. This happens once, and takes some seconds.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass
