"""How soon a new process gives its first answer."""

import os
import subprocess
import sys
import tempfile
import time

_FIRST_LAUNCH = "import numpy as np, xesim as xe; a = np.ones((64, 64), np.float16); xe.kernels.copy(a, a.copy())"


def process_seconds() -> tuple[float, float]:
    """From starting Python to a first result: with an empty cache, and again."""
    times = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(3):
            started = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", _FIRST_LAUNCH], env=environment, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    return times[0], min(times[1:])
