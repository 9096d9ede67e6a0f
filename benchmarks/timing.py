"""Times rivals in one run, taking turns so that a busy moment falls on all alike."""

import math
import time
from collections.abc import Callable


def best_of(*rivals: Callable[[], object], rounds: int = 15) -> list[float]:
    """The least wall time of each, after a call to warm up."""
    best = [math.inf] * len(rivals)
    for round_ in range(rounds + 1):
        for index, rival in enumerate(rivals):
            started = time.perf_counter()
            rival()
            if round_:
                best[index] = min(best[index], time.perf_counter() - started)
    return best
