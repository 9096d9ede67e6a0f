"""Times rivals in one run, taking turns so that a busy moment falls on all alike."""

import math
import time
from collections.abc import Callable

_LEAST_ROUNDS = 5
_SECONDS = 4


def best_of(*rivals: Callable[[], object]) -> list[float]:
    """The least wall time of each, over some seconds."""
    best, rounds, end = [math.inf] * len(rivals), 0, time.perf_counter() + _SECONDS
    while rounds < _LEAST_ROUNDS or time.perf_counter() < end:
        rounds += 1
        for index, rival in enumerate(rivals):
            started = time.perf_counter()
            rival()
            best[index] = min(best[index], time.perf_counter() - started)
    return best
