"""Compiles the machine, or loads it from numba's cache."""

from __future__ import annotations

import functools
import hashlib
import pathlib
import sys
import threading
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

from xesim.engine.vm.primitives import OPTIONS
from xesim.engine.vm.races import find_races, sweep_at
from xesim.engine.vm.scheduler import advance
from xesim.engine.vm.state import machine_at

RUN, SWEEP = range(2)

_lock = threading.Lock()


def get_resume() -> Callable[[int, int], int]:
    """The one entry point. It runs the `Machine` at an address and gives a status, or with SWEEP runs a `Sweep`."""
    with _lock:
        return _load()


@functools.cache
def _load() -> Callable[[int, int], int]:
    sources = _hash_sources()

    def resume(address: int, command: int) -> int:
        # numba watches only this file for changes, but it keys its cache on what a closure holds.
        if command == SWEEP or not sources:
            find_races(sweep_at(address))
            return 0
        return advance(machine_at(address))

    with event.install_listener("numba:compile", _Announcer()):
        return cast(Callable[[int, int], int], numba.njit("int64(int64, int64)", cache=True, **OPTIONS)(resume))


def _hash_sources() -> int:
    package = pathlib.Path(__file__).parents[2]
    files = sorted(file for folder in ("engine/vm", "hardware") for file in (package / folder).rglob("*.py"))
    return int.from_bytes(hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()[:7]) + 1


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            print("xesim: compiling the engine. This happens once, and takes some seconds.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass
